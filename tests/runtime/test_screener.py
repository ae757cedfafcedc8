import itertools
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

from cupdisc import CupdiscError, Screener
from cupdisc.inputs.photo import SAMPLE


def test_the_sample_is_a_normal_eye_with_its_disc_at_the_left(clean):
    assert (clean.disc.x, clean.disc.y) == pytest.approx((225, 645), abs=25)
    assert clean.vcdr == pytest.approx(clean.cup.height / clean.disc.height)
    assert clean.hcdr == pytest.approx(clean.cup.width / clean.disc.width)
    assert clean.area_ratio == pytest.approx(clean.cup.area / clean.disc.area)
    assert clean.vcdr_direct == pytest.approx(clean.vcdr, abs=0.1)
    assert clean.disc.covers(*clean.cup_outline.T).all()
    assert (clean.grading, clean.reason, clean.file) == ("refuge", None, None)


SAMPLE_ROW = {
    "status": "measured",
    "reason": None,
    "advice": "routine",
    "risk": 0.0235,
    "vcdr": 0.4151,
    "vcdr_low": 0.3198,
    "vcdr_high": 0.5104,
    "hcdr": 0.4614,
    "area_ratio": 0.1914,
    "vcdr_direct": 0.4361,
    "eye": "left",
    "rim": {"inferior": 0.295, "superior": 0.3285, "nasal": 0.283, "temporal": 0.2233},
    "isnt": False,
    "disc": {"x": 216.51, "y": 645.43, "major": 215.79, "minor": 189.11, "angle": 88.42},
    "cup": {"x": 223.14, "y": 648.8, "major": 90.17, "minor": 86.64, "angle": 114.69},
    "model": "edge-915a57e7-int8",
    "grading": "refuge",
    "quality": 0.9889,
    "disc_height_mm": None,
    "disc_width_mm": None,
    "fingerprint": "xxh3:dd9c5a57b111a16c",
}


def test_the_samples_whole_row(screener):
    """The margins are for other chips' rounding."""
    row = screener.screen(SAMPLE).as_dict()
    assert list(row) == ["file", *SAMPLE_ROW]
    for name, value in SAMPLE_ROW.items():
        if name in ("disc", "cup"):  # the angle of a nearly round ellipse is the least steady
            assert row[name].pop("angle") == pytest.approx(value["angle"], abs=5)
            value = {part: value[part] for part in row[name]}
        margin = 1.0 if name in ("disc", "cup") else 0.004
        assert row[name] == pytest.approx(value, abs=margin), name


def test_a_path_its_bytes_and_its_pixels_agree(screener, clean):
    from_path = screener.screen(SAMPLE)
    assert from_path.file == str(SAMPLE)
    assert from_path.disc == screener.screen(SAMPLE.read_bytes()).disc
    assert from_path.vcdr == pytest.approx(clean.vcdr, abs=0.01)


def crop(pixels, disc, radii):
    half = radii * disc.major / 2
    return pixels[
        round(disc.y - half) : round(disc.y + half), round(disc.x - half) : round(disc.x + half)
    ]


CHANGES = {
    "mirrored": lambda pixels, disc: pixels[:, ::-1],
    "turned": lambda pixels, disc: pixels[::-1, ::-1],
    "small": lambda pixels, disc: cv2.resize(pixels, (500, 500), interpolation=cv2.INTER_AREA),
    "large": lambda pixels, disc: cv2.resize(pixels, (5000, 5000)),
    "black border": lambda pixels, disc: np.pad(pixels, ((100, 300), (600, 400), (0, 0))),
    "white border": lambda pixels, disc: np.pad(
        pixels, ((200, 200), (300, 300), (0, 0)), constant_values=255
    ),
    "crop": lambda pixels, disc: crop(pixels, disc, 1.7),
    "tight crop": lambda pixels, disc: crop(pixels, disc, 1.15),
}


@pytest.mark.parametrize("change", CHANGES)
def test_framing_does_not_change_the_ratio(screener, retina, clean, change):
    assert screener.screen(CHANGES[change](retina, clean.disc)).vcdr == pytest.approx(
        clean.vcdr, abs=0.05
    )


def test_a_small_disc_in_a_large_file_is_decoded_again(screener, retina, clean):
    data = cv2.imencode(".jpg", np.pad(retina[..., ::-1], ((0, 600), (0, 1500), (0, 0))))[1]
    from_frame = screener.screen(cv2.imdecode(data, cv2.IMREAD_COLOR), layout="bgr")
    assert screener.screen(data.tobytes()).vcdr == pytest.approx(from_frame.vcdr, abs=0.005)


def test_gradings_share_the_disc_and_differ_on_the_cup(retina, clean):
    origa = Screener(device="cpu", grading="ORIGA").screen(retina)
    assert origa.grading == "origa"
    assert origa.disc.major == pytest.approx(clean.disc.major, rel=0.06)
    assert origa.vcdr != clean.vcdr


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
def test_precisions_agree_and_are_named_in_the_row(retina, clean, precision):
    result = Screener(device="cpu", precision=precision).screen(retina)
    assert result.vcdr == pytest.approx(clean.vcdr, abs=0.02)
    assert result.model == clean.model.replace("int8", precision)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"grading": "mine"}, "it has drishti, origa, refuge"),
        ({"precision": "int4"}, "int8, fp16"),
        ({"device": "tpu"}, "auto, cpu"),
        ({"threads": 0}, "at least 1"),
    ],
)
def test_a_wrong_option_names_the_choices(option, cause):
    with pytest.raises(CupdiscError, match=cause):
        Screener(**option)


def test_many_photos_come_in_order_and_lazily(screener, retina):
    photos = [SAMPLE, b"", retina[:, ::-1], retina[:, 700:]]
    results = itertools.islice(screener.screen_many(itertools.cycle(photos), workers=3), 12)
    assert list(results) == [screener.screen(photo) for photo in photos] * 3


def test_screening_loads_no_pytorch_prints_nothing_and_leaves_no_telemetry(tmp_path):
    code = f"import sys, cupdisc; assert cupdisc.Screener().screen({str(SAMPLE)!r}).vcdr;"
    code += "assert 'torch' not in sys.modules"
    environment = {"HOME": str(tmp_path), "PATH": os.defpath}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert not list(tmp_path.rglob("Microsoft"))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_screening_starts_no_thread():
    code = f"""
import os, cupdisc
before = len(os.listdir("/proc/self/task"))
results = list(cupdisc.Screener(device="cpu").screen_many([{str(SAMPLE)!r}] * 2))
assert results[1].vcdr and len(os.listdir("/proc/self/task")) == before
"""
    subprocess.run([sys.executable, "-c", code], check=True)
