"""A photo that allows no measurement gets a reason and no numbers."""

from dataclasses import astuple, replace
from functools import partial

import cv2
import numpy as np
import pytest

from cupdisc import Reason
from cupdisc.bundle import MEASURING, OPTIONAL, open_bundle
from cupdisc.clinical.gate import check_picture
from cupdisc.geometry.shapes import directions
from cupdisc.inputs.photo import read_photo
from formats import saved


def covered(pixels, disc, share, shade):
    pixels = pixels.copy()
    pixels[: round(disc.y + (share - 0.5) * disc.height)] = shade
    return pixels


def coin(pixels, disc):
    picture = np.full((600, 600, 3), (190, 80, 40), np.uint8)
    cv2.circle(picture, (300, 300), 60, (250, 190, 110), cv2.FILLED)
    return cv2.circle(picture, (305, 300), 25, (255, 240, 200), cv2.FILLED)


def spot(pixels, disc):
    centre = round(disc.x), round(disc.y + disc.height / 5)
    return cv2.circle(pixels.copy(), centre, round(disc.height / 4), (250, 250, 255), cv2.FILLED)


def grainy(pixels, disc):
    small = pixels[::4, ::4]
    return cv2.add(small, np.random.default_rng(0).normal(0, 40, small.shape), dtype=cv2.CV_8U)


def outlined(pixels, disc):
    centre = round(disc.x), round(disc.y)
    return cv2.circle(pixels.copy(), centre, round(disc.height / 3), (0, 0, 255), 5)


SEPIA = np.array([[0.393, 0.769, 0.189], [0.349, 0.686, 0.168], [0.272, 0.534, 0.131]])
NOTHING = {"no_disc", "not_fundus"}
FAULTS = {
    "black": (lambda pixels, disc: pixels * 0, {"not_fundus"}),
    "white": (lambda pixels, disc: pixels * 0 + 255, {"not_fundus"}),
    "one pixel": (lambda pixels, disc: pixels[700:701, 700:701], {"not_fundus"}),
    "one row": (lambda pixels, disc: pixels[300:301], NOTHING),
    "a blue scene": (lambda pixels, disc: pixels[:, 500:, [2, 0, 2]], {"not_fundus"}),
    "a drawn disc": (coin, {*NOTHING, "too_compressed"}),
    "the macula": (lambda pixels, disc: pixels[:, 500:], {"no_disc"}),
    "cut off": (lambda pixels, disc: pixels[round(disc.y - disc.height / 4) :], {"disc_cut_off"}),
    "a shadow": (lambda pixels, disc: covered(pixels, disc, 0.3, 0), {"disc_cut_off"}),
    "a lid": (
        lambda pixels, disc: covered(pixels, disc, 0.4, (200, 160, 140)),
        {"no_disc", "disc_cut_off"},
    ),
    "a flare": (
        lambda pixels, disc: covered(pixels, disc, 0.4, 255),
        {"disc_cut_off", "too_bright"},
    ),
    "a reflection": (spot, {"too_bright"}),
    "dark": (lambda pixels, disc: pixels // 20, {"too_dark"}),
    "grainy": (grainy, {"too_dark"}),
    "burnt out": (lambda pixels, disc: cv2.convertScaleAbs(pixels, alpha=2.2), {"too_bright"}),
    "blurred": (lambda pixels, disc: cv2.GaussianBlur(pixels, (0, 0), 15), {"out_of_focus"}),
    "shaken": (lambda pixels, disc: cv2.blur(pixels, (90, 1)), {"out_of_focus"}),
    "hazy": (lambda pixels, disc: pixels // 16 + 150, {"out_of_focus"}),
    "compressed": (
        lambda pixels, disc: saved(pixels[::2, ::2], "JPEG", quality=4),
        {"too_compressed"},
    ),
    "sideways": (lambda pixels, disc: np.rot90(pixels), {"sideways"}),
    "two eyes": (lambda pixels, disc: np.hstack([pixels, pixels[::-1, ::-1] // 2]), {"two_discs"}),
    "sepia": (lambda pixels, disc: cv2.transform(pixels, SEPIA), {"altered"}),
    "red and blue swapped": (lambda pixels, disc: saved(pixels[..., ::-1], "JPEG"), {"altered"}),
    "outlined": (outlined, {"altered"}),
    "grey": (lambda pixels, disc: pixels[..., 1], {"no_colour"}),
    "tiny": (
        lambda pixels, disc: cv2.resize(pixels, (128, 128), interpolation=cv2.INTER_AREA),
        {"too_small"},
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_an_unusable_photo_is_a_retake(screener, retina, clean, fault):
    spoil, codes = FAULTS[fault]
    result = screener.screen(spoil(retina, clean.disc))
    assert result.status == "retake"
    assert result.code.value in codes
    stated = {name for name, value in vars(result).items() if value is not None}
    assert (stated, result.advice) == (
        {"status", "reason", "code", "quality", "advice", "model", "grading"},
        "ungradable",
    )


@pytest.mark.parametrize(
    "spoil",
    [
        lambda pixels: pixels // 5,
        lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 3),
        lambda pixels: pixels // 2 + 70,
    ],
)
def test_a_merely_poor_photo_is_measured(screener, retina, clean, spoil):
    assert screener.screen(spoil(retina)).vcdr == pytest.approx(clean.vcdr, abs=0.05)


@pytest.mark.parametrize(
    ("field", "change"),
    [("ratios", 0.3), ("radii", 0.2 * directions(28)[:, 0]), ("ratios", np.nan), ("radii", np.nan)],
)
def test_outputs_that_disagree_or_are_not_numbers_are_never_reported(
    screener, retina, field, change
):
    pipeline = screener.pipeline
    seen = pipeline.inspect(read_photo(retina))
    outputs = pipeline.analyse(seen).outputs
    changed = replace(outputs, **{field: getattr(outputs, field) + change})
    assert pipeline.measure(seen, changed).reason is Reason.NETWORKS_DISAGREE


@pytest.mark.parametrize("output", ["presence", "quality", "nasal", "discs"])
def test_a_score_that_is_not_a_number_sends_the_photo_back(screener, retina, output):
    seen = screener.pipeline.inspect(read_photo(retina))

    def spoiled(outputs):
        return {
            name: values * np.nan if name == output else values for name, values in outputs.items()
        }

    survey = replace(seen.survey, outputs=spoiled(seen.survey.outputs))
    presence = np.nan if output == "presence" else seen.detection.presence
    detection = replace(seen.detection, presence=presence, gate=spoiled(seen.detection.gate))
    assert seen.reason is None
    assert check_picture(survey, detection, screener.bundle.description.thresholds)


def test_grain_does_not_pass_for_focus(screener, retina, clean):
    small = cv2.GaussianBlur(retina, (0, 0), 0.07 * clean.disc.major)[::4, ::4]
    for sigma in (0, 2, 4):
        grain = np.random.default_rng(0).normal(0, sigma, small.shape)
        reason = screener.screen(cv2.add(small, grain, dtype=cv2.CV_8U)).reason
        assert reason.startswith("out_of_focus"), sigma


@pytest.mark.parametrize("width", [0.6, 0.75, 1.4])
def test_a_stretched_photo_gives_the_same_ratios_and_rim(screener, retina, clean, width):
    result = screener.screen(cv2.resize(retina, None, fx=width, fy=1))
    assert (result.vcdr, result.hcdr) == pytest.approx((clean.vcdr, clean.hcdr), abs=0.03)
    assert astuple(result.rim) == pytest.approx(astuple(clean.rim), abs=0.03)
    assert result.disc.width == pytest.approx(width * clean.disc.width, rel=0.05)


def test_pixels_of_a_stated_shape_need_no_round_field(screener, retina, clean):
    crop = retina[500:800, 80:380]
    photo = replace(read_photo(cv2.resize(crop, None, fx=0.5, fy=1)), pixel_aspect=2.0)
    assert screener.pipeline.screen(photo)[0].vcdr == pytest.approx(clean.vcdr, abs=0.03)


def test_quality_falls_with_blur(screener, retina):
    scores = [screener.screen(cv2.GaussianBlur(retina, (0, 0), s)).quality for s in (1, 7, 14)]
    assert 1 >= scores[0] > 0.9 > scores[2] >= 0
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize(
    ("picture", "unused"),
    [
        (lambda pixels: pixels[..., ::-1].copy(), ()),
        (lambda pixels: pixels[:, 500:], MEASURING + OPTIONAL),
    ],
)
def test_no_network_runs_twice_or_for_nothing(screener, retina, monkeypatch, picture, unused):
    runs, networks = [], screener.pipeline.backend.networks
    for name, network in networks.items():
        counted = partial(
            lambda name, network, view: runs.append(name) or network(view), name, network
        )
        monkeypatch.setitem(networks, name, counted)
    screener.screen(picture(retina))
    assert sorted(runs) == sorted(set(open_bundle().networks) - set(unused))


@pytest.mark.parametrize("colour", [(6, 6, 6), (60, 35, 25), (41, 41, 41), (200, 150, 130)])
def test_a_covered_lens_is_no_fundus_whatever_its_noise(screener, colour):
    frame = np.random.default_rng(0).normal(colour, 4, (360, 480, 3)).clip(0, 255).astype(np.uint8)
    assert screener.screen(frame, layout="rgb").code == "not_fundus"
