"""The GPU back end, on a GPU: `pytest -m gpu`. test_simulated.py runs these with none."""

import gc
import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from cuda.bindings import driver as cu

from cupdisc import DeviceError, Screener
from cupdisc.bundle import PRECISIONS, open_bundle
from cupdisc.cuda import engines, kernel, start
from cupdisc.cuda.driver import call, find_gpu
from cupdisc.cuda.memory import DeviceBuffer, pinned_array
from cupdisc.inputs.photo import SAMPLE
from cupdisc.video import Watcher
from support.gpu_photos import gpu_photos

pytestmark = pytest.mark.gpu

ROOT = Path(__file__).parents[2]
RUNS = sorted(path.parent for path in ROOT.glob("train/checkpoints/*/run.json"))
GIVEN_CACHE = os.environ.get("CUPDISC_CACHE")


@pytest.fixture(scope="module", autouse=True)
def given_cache():
    """A Jetson builds engines slowly, so a cache that was named for this run is used."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUPDISC_CACHE", GIVEN_CACHE or os.environ["CUPDISC_CACHE"])
        yield


@pytest.fixture(scope="module")
def gpu():
    try:
        return find_gpu()
    except DeviceError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def has_tensorrt(gpu):
    try:
        with gpu.current():
            return bool(engines.find_tensorrt(gpu))
    except DeviceError:
        return False


@pytest.fixture
def tensorrt(has_tensorrt):
    if not has_tensorrt:
        pytest.skip("TensorRT is not installed")


@pytest.fixture(scope="module")
def on_gpu(has_tensorrt):
    if has_tensorrt:
        return Screener(device="cuda", precision="fp16")
    from stand_in import stand_in_screener

    return stand_in_screener(None, RUNS, "fp16")


def free_memory(gpu):
    gc.collect()
    with gpu.current():
        return call(cu.cuMemGetInfo)[0]


def assert_close(found, expected):
    assert found.status == expected.status
    if expected.status == "measured":
        assert found.vcdr == pytest.approx(expected.vcdr, abs=0.01)
        assert found.vcdr_direct == pytest.approx(expected.vcdr_direct, abs=0.01)
        assert abs(found.disc_outline - expected.disc_outline).max() < 0.02 * expected.disc.major


@pytest.mark.parametrize("precision", PRECISIONS)
def test_each_precision_matches_the_cpu(tensorrt, precision):
    expected = Screener(device="cpu", precision="fp32").screen(SAMPLE)
    assert_close(Screener(device="cuda", precision=precision).screen(SAMPLE), expected)


def test_real_photos_match_the_cpu(on_gpu, data):
    on_cpu = Screener(device="cpu", precision="fp32")
    for photo in gpu_photos(data):
        found, expected = on_gpu.screen(photo), on_cpu.screen(photo)
        assert_close(found, expected)


def test_a_frame_gives_one_result_in_any_layout_and_memory(on_gpu, retina):
    expected = on_gpu.screen(retina)
    rows, columns, _ = retina.shape
    for padded in (
        np.empty((rows, columns + 13, 3), np.uint8),
        pinned_array(rows, columns + 13, 3),
    ):
        padded[:, :columns] = retina[..., ::-1]
        assert on_gpu.screen(padded[:, :columns], layout="bgr") == expected
        assert on_gpu.screen(padded[:, :columns, ::-1]) == expected


def test_a_pinned_frame_is_copied_only_where_the_gpu_does_not_cache_it(
    gpu, on_gpu, retina, monkeypatch
):
    pinned, copied, copy = pinned_array(*retina.shape), [], cu.cuMemcpyHtoDAsync
    pinned[:], expected = retina, on_gpu.screen(retina)

    def watched(to, source, *rest):
        copied.append(source)
        return copy(to, source, *rest)

    monkeypatch.setattr(cu, "cuMemcpyHtoDAsync", watched)
    for uncached in (False, True):
        monkeypatch.setattr(gpu, "pinned_is_uncached", uncached)
        assert on_gpu.screen(pinned) == expected
        assert (pinned.ctypes.data in copied) == uncached


@pytest.mark.parametrize("names_its_stream", [True, False])
def test_a_device_array_is_read_after_its_producer_has_written_it(
    gpu, on_gpu, retina, names_its_stream
):
    expected = on_gpu.screen(retina)
    planes, buffer = pinned_array(3, *retina.shape[:2]), DeviceBuffer(retina.size)
    planes[:] = retina.transpose(2, 0, 1)
    strides = planes.transpose(1, 2, 0).strides
    interface = {
        "shape": retina.shape,
        "typestr": "|u1",
        "data": (buffer.address, False),
        "strides": strides,
    }
    with gpu.current():
        stream = call(cu.cuStreamCreate, cu.CUstream_flags.CU_STREAM_NON_BLOCKING)
        call(cu.cuMemcpyHtoDAsync, buffer.address, planes.ctypes.data, planes.size, stream)
    interface |= {"stream": int(stream), "version": 3} if names_its_stream else {"version": 2}
    assert on_gpu.screen(SimpleNamespace(__cuda_array_interface__=interface)) == expected


def in_cupy(frame):
    return pytest.importorskip("cupy").asarray(frame)


def in_pytorch(frame):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return torch.tensor(frame).permute(2, 0, 1).contiguous().cuda().permute(1, 2, 0)


def in_pycuda(frame):
    pytest.importorskip("pycuda.autoprimaryctx")
    return pytest.importorskip("pycuda.gpuarray").to_gpu(frame)


@pytest.mark.parametrize("on_device", [in_cupy, in_pytorch, in_pycuda])
def test_a_librarys_own_array_gives_the_hosts_result(on_gpu, retina, on_device):
    assert on_gpu.screen(on_device(retina.copy())) == on_gpu.screen(retina)


def test_a_device_array_is_measured_inside_a_wide_border(gpu, on_gpu, retina):
    frame = np.pad(retina[::3, ::3], ((200, 300), (900, 700), (0, 0)))
    buffer, expected = DeviceBuffer(frame.size), on_gpu.screen(frame)
    with gpu.current():
        call(
            cu.cuMemcpyHtoDAsync,
            buffer.address,
            frame.ctypes.data,
            frame.size,
            on_gpu.pipeline.backend.stream,
        )
    interface = {"shape": frame.shape, "typestr": "|u1", "data": (buffer.address, False)}
    assert expected.status == "measured"
    assert on_gpu.screen(SimpleNamespace(__cuda_array_interface__=interface)) == expected


def test_an_array_that_the_gpu_cannot_reach_is_an_error(on_gpu, retina):
    result = on_gpu.screen(
        SimpleNamespace(
            __cuda_array_interface__=retina.__array_interface__ | {"data": (4096, False)}
        )
    )
    assert result.status == "error"
    assert "another GPU" in result.reason


def test_threads_share_one_screener(on_gpu, retina):
    frames = [retina, retina[:, ::-1].copy(), retina[300:1000, :800]] * 3
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(on_gpu.screen, frames)) == list(map(on_gpu.screen, frames))


@pytest.mark.slow
def test_memory_is_flat(gpu, on_gpu, retina):
    frame = retina[400:900, :500]
    expected = on_gpu.screen(frame)
    before, objects = free_memory(gpu), len(gc.get_objects())
    frames = itertools.repeat(frame, int(os.environ.get("CUPDISC_GPU_FRAMES", 100_000)))
    assert all(result == expected for result in on_gpu.screen_many(frames, workers=2))
    assert free_memory(gpu) >= before
    assert len(gc.get_objects()) < objects + 100


def test_a_dropped_screener_frees_its_memory(gpu, tensorrt):
    Screener(device="cuda").screen(SAMPLE)
    before = free_memory(gpu)
    Screener(device="cuda").screen(SAMPLE)
    assert free_memory(gpu) >= before


def test_a_wrong_engine_is_refused_and_auto_falls_back(tensorrt, monkeypatch, caplog):
    enqueue = engines.TensorRTEngine.enqueue
    monkeypatch.setattr(
        engines.TensorRTEngine,
        "enqueue",
        lambda self, view, outputs, stream: enqueue(
            self, view, dict.fromkeys(outputs, view), stream
        ),
    )
    with pytest.raises(DeviceError, match="differs from the CPU"):
        Screener(device="cuda")
    assert Screener().device == "cpu"
    assert "is refused" in caplog.text


@pytest.mark.parametrize("failure", [TypeError, RuntimeError, ImportError, OSError, MemoryError])
@pytest.mark.parametrize(
    ("owner", "step"), [(engines.TensorRT, "engine"), (kernel.SampleKernel, "launch")]
)
def test_any_failure_to_start_is_an_error_or_the_cpu(
    tensorrt, monkeypatch, caplog, failure, owner, step
):
    def fail(*_):
        raise failure("out of order")

    monkeypatch.setattr(owner, step, fail)
    with pytest.raises(DeviceError, match="out of order"):
        Screener(device="cuda", precision="fp16")
    fallen_back = Screener()
    assert (fallen_back.device, fallen_back.precision) == ("cpu", "int8")
    assert "using the CPU" in caplog.text


@pytest.fixture
def undecided(tensorrt, monkeypatch, tmp_path):
    """The cache as it is, but with no choice of precision made yet."""
    monkeypatch.setattr(start, "choice_entry", lambda _: ("precision", [tmp_path]))
    monkeypatch.setattr(start, "ROUNDS", 3)


@pytest.mark.parametrize("faster", start.CANDIDATES)
def test_the_faster_precision_is_kept_and_named(undecided, monkeypatch, faster):
    seconds = itertools.cycle([1 if name == faster else 2 for name in start.CANDIDATES])
    monkeypatch.setattr(start, "_seconds", lambda _: next(seconds))
    assert Screener(device="cuda").screen(SAMPLE).model.endswith(f"-{faster}")
    monkeypatch.delattr(start, "_seconds")  # a later start times nothing
    assert Screener(device="cuda").precision == faster


@pytest.mark.parametrize(("broken", "kept"), [start.CANDIDATES, start.CANDIDATES[::-1]])
def test_a_precision_that_fails_is_not_kept(undecided, monkeypatch, caplog, broken, kept):
    engine = engines.TensorRT.engine

    def failing_in_one(self, bundle, network, precision):
        if precision == broken and network == "csar":
            raise DeviceError("it does not build")
        return engine(self, bundle, network, precision)

    monkeypatch.setattr(engines.TensorRT, "engine", failing_in_one)
    assert Screener(device="cuda").precision == kept
    assert f"in {broken}, it does not build" in caplog.text


@pytest.mark.parametrize("asked", [[], ["--precision", "fp16"]])
def test_a_start_from_builds_folder_builds_and_writes_nothing(
    tensorrt, cupdisc, monkeypatch, tmp_path, asked
):
    cupdisc("build", "--out", tmp_path, *asked)
    expected = Screener(device="cuda", precision=asked[1] if asked else None).screen(SAMPLE)
    files = {path: path.stat().st_mtime_ns for path in (tmp_path, *tmp_path.iterdir())}
    assert sum(path.suffix == ".engine" for path in files) == len(open_bundle().networks)
    monkeypatch.setenv("CUPDISC_CACHE", str(tmp_path))
    monkeypatch.setenv("HOME", os.devnull)
    monkeypatch.delattr(engines.TensorRT, "_build")
    monkeypatch.delattr(kernel, "nvrtc")
    assert Screener(device="cuda").screen(SAMPLE) == expected
    assert files == {path: path.stat().st_mtime_ns for path in (tmp_path, *tmp_path.iterdir())}


@pytest.mark.slow
def test_a_cached_engine_that_will_not_load_is_rebuilt(tensorrt, monkeypatch, tmp_path):
    monkeypatch.setenv("CUPDISC_CACHE", str(tmp_path))
    bundle, (network, *_) = open_bundle(), open_bundle().networks
    with find_gpu().current():
        library = engines.find_tensorrt(find_gpu())
        with monkeypatch.context() as broken:
            broken.setattr(engines.TensorRT, "_build", lambda *_: b"from another driver")
            with pytest.raises(DeviceError, match="cannot load"):
                library.engine(bundle, network, "fp16")
        library.engine(bundle, network, "fp16")
        assert library.plan(bundle, network, "fp16") != b"from another driver"


@pytest.mark.slow
def test_the_commands_use_the_gpu(gpu, tensorrt, cupdisc, tmp_path):
    assert "agree with the CPU" in cupdisc("build").stderr
    assert gpu.name in cupdisc("demo", cwd=tmp_path).stderr
    assert cupdisc("selftest").stdout.count("\ncuda ") == len(PRECISIONS)


@pytest.mark.slow
def test_the_benchmark_times_each_step(has_tensorrt):
    command = [
        sys.executable,
        ROOT / "benchmarks/run.py",
        "--device",
        "cuda",
        "--precision",
        "fp16",
        "--count",
        "2",
    ]
    table = subprocess.check_output(
        command + ([] if has_tensorrt else ["--stand-in", *RUNS]), text=True
    )
    for row in (
        "events: sample for san",
        "events: csar",
        "events: whole graph",
        "wall: frame in the GPU",
        "outside the networks",
    ):
        assert row in table


def test_a_watcher_guides_a_grey_device_array_and_keeps_the_flash_photo(gpu, on_gpu, retina):
    rgb = np.ascontiguousarray(retina[::2, ::2])
    watcher, guidance = Watcher(on_gpu), []
    for layout, frame in (("grey", rgb[..., 1].copy()), ("bgr", rgb[..., ::-1].copy())):
        buffer, stream = DeviceBuffer(frame.size), on_gpu.pipeline.backend.stream
        with gpu.current():
            call(cu.cuMemcpyHtoDAsync, buffer.address, frame.ctypes.data, frame.size, stream)
        interface = {"shape": frame.shape, "typestr": "|u1", "data": (buffer.address, False)}
        array = SimpleNamespace(__cuda_array_interface__=interface)
        guidance.append(watcher.feed(array, 0, layout=layout).guidance)
    assert guidance == ["ready", "good"]
    assert np.array_equal(watcher.finish()[0].photo, rgb)
