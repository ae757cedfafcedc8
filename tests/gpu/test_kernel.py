"""The CUDA source, with no GPU: compiled by NVRTC, and run on the CPU under AddressSanitizer."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cupdisc import DeviceError
from cupdisc.bundle import open_bundle
from cupdisc.cuda.kernel import SOURCE, FrameStruct, compile_kernel, describe_view
from cupdisc.geometry.orientation import AXES, UPRIGHT, unstretched
from cupdisc.geometry.sampling import Frame, View, as_input, sample
from cupdisc.geometry.shapes import Circle
from support.reference import reference_view

PAPER = View(401, 2.2, angles=401)
VIEWS = [
    *map(open_bundle().view, open_bundle().networks),
    View(7, 1.2, angles=13, wrap=2),
    View(9, 0.7),
]


@pytest.mark.parametrize("architecture", ["sm_87", "sm_90", "sm_110"])
def test_nvrtc_compiles(architecture):
    cubin = compile_kernel(architecture)
    assert cubin.startswith(b"\x7fELF")
    assert b"sample_view" in cubin


def test_a_failed_compilation_names_its_cause():
    with pytest.raises(DeviceError, match=r"sm_1: .*gpu-architecture"):
        compile_kernel("sm_1")


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("g++ is not installed")
    program = tmp_path_factory.mktemp("kernel") / "run_kernel"
    source = Path(__file__).parents[1] / "support" / "run_kernel.cpp"
    sanitise = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    subprocess.run(
        ["g++", "-O1", *sanitise, "-I", SOURCE.parent, source, "-o", program], check=True
    )

    def run(
        pixels,
        view,
        finds,
        block_spacing,
        padding=0,
        bgr=False,
        channels=3,
        axes=UPRIGHT,
        guess=(0, 0, 0),
    ):
        rows, columns, _ = pixels.shape
        pitch = channels * columns + padding
        memory = np.full(pitch * (rows - 1) + channels * (columns - 1) + 3, 77, np.uint8)
        stored = np.ndarray(pixels.shape, np.uint8, memory, strides=(pitch, channels, 1))
        stored[:] = pixels[..., ::-1] if bgr else pixels
        whole = Frame(pixels, axes=axes).surround
        circles = (whole.x, whole.y, whole.radius), guess
        frame = FrameStruct(
            2 * bgr,
            pitch,
            channels,
            -1 if bgr else 1,
            rows,
            columns,
            (*axes[0], *axes[1]),
            *circles,
        )
        look = describe_view(view, block_spacing, 0, [1] * len(finds), 0)
        padded = np.array([*finds, [0] * 4, [0] * 4][:2], np.float32)
        message = b"".join(
            map(bytes, (frame, look, padded.data, np.int64(memory.size).data, memory.data))
        )
        done = subprocess.run([program], input=message, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return 255 * np.frombuffer(done.stdout, np.float32).reshape(3, view.rows, view.columns)

    return run


def placed(pixels, finds):
    rows, columns, _ = pixels.shape
    x, y, radius = (columns - 1) / 2, (rows - 1) / 2, max(rows, columns) / 2
    for _, dx, dy, growth in np.float32(finds).reshape(-1, 4).tolist():
        x, y, radius = x + dx * radius, y + dy * radius, radius * growth
    return x, y, radius


finds = st.tuples(st.just(1.0), st.floats(-1.6, 1.6), st.floats(-1.6, 1.6), st.floats(0.05, 1.9))


@given(
    size=st.tuples(st.integers(1, 301), st.integers(1, 301)),
    view=st.sampled_from(VIEWS),
    finds=st.lists(finds, max_size=2),
    block_spacing=st.sampled_from([0, 0.0234, 0.11]),
    padding=st.integers(0, 67),
    bgr=st.booleans(),
    channels=st.sampled_from([3, 4]),
)
def test_matches_float64_on_noise_at_and_past_the_edge(
    kernel, size, view, finds, block_spacing, padding, bgr, channels
):
    pixels = np.random.default_rng(size).integers(0, 256, (*size, 3), np.uint8)
    found = kernel(pixels, view, finds, block_spacing, padding, bgr, channels)
    expected = reference_view(pixels, view, *placed(pixels, finds), block_spacing)
    assert np.nanmax(abs(found - expected), initial=0) < 0.5


@pytest.mark.parametrize("view", [*VIEWS[:4], PAPER])
def test_matches_float64_on_a_camera_sized_photo(kernel, retina, view):
    pixels = retina.repeat(2, 0).repeat(2, 1)[:2049, :2821]
    finds = [(1, -0.68, 0.16, 0.13), (1, 0.05, -0.02, 1.1)]
    expected = reference_view(pixels, view, *placed(pixels, finds), view.spacing)
    assert abs(kernel(pixels, view, finds, view.spacing, padding=5) - expected).max() < 0.5


@pytest.mark.parametrize("wild", [np.nan, np.inf, -np.inf, 1e30, 0])
def test_stays_in_the_frame_whatever_the_locator_says(kernel, wild):
    found = kernel(np.full((50, 61, 3), 9, np.uint8), VIEWS[2], [(wild,) * 4] * 2, 0.02)
    assert np.allclose(found, 9, atol=1e-3)


@pytest.mark.parametrize("orientation", AXES)
@pytest.mark.parametrize("guess", [(0, 0, 0), (230.3, 640.7, 110.0)])
def test_samples_as_the_cpu_does_through_any_axes(kernel, retina, orientation, guess):
    axes, finds = unstretched(AXES[orientation], 1.3), [(1, -0.2, 0.1, 0.15), (1, 0.1, -0.3, 0.9)]
    frame = Frame(retina, axes=axes)
    rough = Circle(*guess, axes) if guess[2] else frame.surround.inner(*finds[0][1:])
    for view, passes, around in (
        (VIEWS[0], 0, frame.surround),
        (VIEWS[2], 2, rough.inner(*finds[1][1:])),
    ):
        found = kernel(retina, view, finds[:passes], 0, axes=axes, guess=guess)
        assert abs(found - 255 * as_input(sample(frame, view, around.placement))).mean() < 0.5
