from collections import Counter

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clips import RATE, clip, glared, watched
from cupdisc import Reason
from cupdisc.bundle import MEASURING
from cupdisc.geometry.orientation import AXES
from cupdisc.geometry.shapes import Circle
from cupdisc.inputs.photo import read_photo
from cupdisc.video import Watcher
from cupdisc.video.guidance import guide


def blurred(frames):
    return [cv2.GaussianBlur(frame, (0, 0), 4.5) for frame in frames]


def dazzled(frames):
    return [cv2.convertScaleAbs(frame, alpha=1.8) for frame in frames]


def test_a_blink_is_ridden_out_and_the_sharpest_frame_measured(screener, left, clean):
    guidance, (result,) = watched(screener, left)
    assert (guidance[0], guidance[10], guidance[30]) == ("focus", "no_disc", "good")
    assert abs(result.frame - 30) <= 4
    assert result.frames >= guidance.count("good") > 3
    assert result.vcdr == pytest.approx(clean.vcdr, abs=0.03)
    assert result.vcdr == screener.screen(result.photo).vcdr


@pytest.mark.parametrize(("layout", "order"), [("rgb", [0, 1, 2]), ("bgra", [2, 1, 0, 0])])
def test_the_measured_frame_outlives_the_cameras_buffer(screener, left, layout, order):
    watcher, buffer = Watcher(screener), np.empty((360, 480, len(order)), np.uint8)
    for number in range(26, 34):
        buffer[:] = left[number][..., order]
        watcher.feed(buffer, number / RATE, layout=layout, frame=number)
    buffer[:] = 0
    (result,) = watcher.finish()
    assert np.array_equal(result.photo, left[result.frame])
    assert "photo" not in result.as_dict()


@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_a_camera_that_rolls_and_zooms_gives_one_row(screener, retina, clean, seed):
    frames = clip(retina, clean.disc, 32, blinks=range(12, 18), seed=seed, roll=15, zoom=0.2)
    assert [result.status for result in watched(screener, frames)[1]] == ["measured"]


@pytest.mark.parametrize("gap", [0, 5, 40])
def test_two_eyes_are_never_blended_however_quick_the_change(screener, left, right, gap):
    _, both = watched(screener, left[20:40] + [left[10]] * gap + right)
    assert [(result.eye, result.frames) for result in both] == [("left", 20), ("right", 20)]
    assert both[0].frame < 20 <= both[1].frame - gap


def test_a_slow_dissolve_does_not_lead_one_eye_into_the_next(screener, left, right):
    mixes = [cv2.addWeighted(left[25], 1 - n / 20, right[10], n / 20, 0) for n in range(21)]
    results = watched(screener, left[22:26] + mixes + right[10:14])[1]
    assert (results[0].eye, results[-1].eye) == ("left", "right")


def test_one_stray_frame_of_another_eye_changes_nothing(screener, left, right):
    (result,) = watched(screener, [*left[20:30], right[10], *left[30:40], right[10]])[1]
    assert (result.eye, result.frames) == ("left", 20)


@pytest.mark.parametrize("gap", [0, 5])
@pytest.mark.parametrize(("spoil", "code"), [(blurred, "out_of_focus"), (dazzled, "too_bright")])
def test_a_poor_eye_right_beside_a_measured_one_is_a_retake(
    screener, left, right, spoil, code, gap
):
    good, blink, poor = left[26:34], [left[10]] * gap, spoil(right[5:15])
    for frames, codes in ((good + blink + poor, [None, code]), (poor + blink + good, [code, None])):
        assert [result.code for result in watched(screener, frames)[1]] == codes


def test_two_poor_eyes_in_a_row_get_a_retake_each(screener, left, right):
    results = watched(screener, blurred(left[24:36] + right[4:16]))[1]
    assert [result.code for result in results] == ["out_of_focus"] * 2


@pytest.mark.parametrize("gap", [0, 5])
@pytest.mark.parametrize("spoil", [blurred, dazzled])
def test_a_measured_eyes_own_poor_frames_are_no_retake(screener, left, spoil, gap):
    blink, poor = [left[10]] * gap, spoil(left[25:35])
    guidance, results = watched(screener, poor + blink + left[25:35] + blink + poor)
    assert not {"good", "no_disc"} & set(guidance[-10:])
    assert [result.status for result in results] == ["measured"]


def test_glare_between_an_eyes_good_frames_is_its_own(screener, left):
    frames = left[20:26] + [glared(frame) for frame in left[26:36]] + left[36:40]
    assert [result.status for result in watched(screener, frames)[1]] == ["measured"]


def test_one_good_frame_among_many_is_not_trusted(screener, left):
    poor = blurred(left[25:35])
    for around, words in ((poor, "blurred"), ([left[10]] * 5, "too briefly")):
        (result,) = watched(screener, [*around, left[30], *around])[1]
        assert (result.status, result.photo) == ("retake", None)
        assert words in result.reason


def test_a_best_frame_that_fails_when_measured_gives_way_to_an_earlier_one(
    screener, left, monkeypatch
):
    refusal = screener.pipeline.retake(Reason.NETWORKS_DISAGREE), None
    monkeypatch.setattr(type(screener.pipeline), "screen", lambda *_: refusal)
    guidance, (result,) = watched(screener, left[16:32])
    assert result.status == "measured"
    assert result.frame < guidance.index("good") + 3


def test_single_photos_are_each_measured(screener, left, right):
    watcher = Watcher(screener)
    watcher.feed(left[30], 0)
    results = [*watcher.feed(right[10], 5).results, *watcher.end_eye()]
    watcher.feed(left[30], 5.1)
    assert [result.eye for result in results + watcher.finish()] == ["left", "right", "left"]


def test_a_steady_eye_is_tracked_and_seldom_measured(screener, left, monkeypatch):
    runs = Counter()
    for name, network in screener.pipeline.backend.networks.items():

        def counted(view, name=name, network=network):
            runs[name] += 1
            return network(view)

        monkeypatch.setitem(screener.pipeline.backend.networks, name, counted)
    watched(screener, left[30:40] * 2)
    assert (runs["locator-wide"], runs["locator-near"]) in ((1, 20), (2, 21))
    assert all(3 <= runs[name] <= 4 for name in MEASURING)
    assert 3 <= runs["survey"] <= 4


def test_a_second_disc_is_noticed_while_the_first_is_tracked(screener, retina):
    small = cv2.resize(retina, (470, 470), interpolation=cv2.INTER_AREA)
    one, two = (np.hstack([small, other]) for other in (small * 0, small[::-1, ::-1] // 2))
    guidance, (result,) = watched(screener, [one] * 4 + [two] * 10)
    assert (guidance[3], guidance[-1]) == ("good", "two_discs")
    assert np.array_equal(result.photo, one)


def test_a_result_never_rests_on_another_frames_survey(screener, left, right):
    results = watched(screener, left[28:32] + right[8:12])[1]
    assert [result.eye for result in results] == ["left", "right"]
    for result in results:
        assert result.vcdr == pytest.approx(screener.screen(result.photo).vcdr, abs=0.01)


def test_an_eye_that_was_never_sharp_and_an_empty_video_are_retakes(screener, left):
    poor = blurred(left[20:40])
    for frames, code in ((poor, "out_of_focus"), ([left[10]] * 9, "no_disc"), ([], "no_disc")):
        (result,) = watched(screener, frames)[1]
        assert (result.status, result.advice, result.vcdr) == ("retake", "ungradable", None)
        assert result.reason.startswith(code)


@pytest.mark.parametrize(
    ("part", "guidance"),
    [
        (np.s_[:, 225:], "move_left"),
        (np.s_[:, :325], "move_right"),
        (np.s_[105:], "move_up"),
        (np.s_[:212], "move_down"),
    ],
)
def test_a_disc_near_an_edge_is_asked_inwards(screener, left, part, guidance):
    assert Watcher(screener).feed(left[30][part], 0).guidance == guidance


@pytest.mark.parametrize("orientation", AXES)
def test_a_move_is_over_the_upright_retina(orientation):
    photo = read_photo(np.zeros((400, 400, 3), np.uint8))
    for word, step in {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}.items():
        x, y = 200 + 160 * (np.array(AXES[orientation]) @ step)
        assert guide(None, Circle(x, y, 30), 0, photo, orientation) == f"move_{word}"


def test_no_reason_passes_for_good_and_only_grey_for_ready():
    photo, disc = read_photo(np.zeros((400, 400, 3), np.uint8)), Circle(200, 200, 30)
    words = {code: guide(code, disc, 0, photo, "upright") for code in Reason}
    assert words.pop(Reason.NO_COLOUR) == "ready"
    assert not {"good", "ready"} & set(words.values())
    assert guide(Reason.NO_COLOUR, None, 0, photo, "upright") == "no_colour"


def test_darkness_and_a_jerk_have_their_own_guidance(screener, left):
    frames = [left[30], np.roll(left[30], -40, 1), left[30] // 30]
    assert watched(screener, frames)[0] == ["good", "hold_still", "too_dark"]
