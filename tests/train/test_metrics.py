import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cupdisc import Ellipse
from cupdisc.outputs.drawing import draw_mask
from cupdisc_train.data.manifest import read_manifest
from cupdisc_train.evaluation import metrics
from cupdisc_train.evaluation.figures import figures, figures_by_cup_size, retest_figures
from cupdisc_train.evaluation.scoring import score_gradings, score_photos


def rings(disc, cup):
    return draw_mask(
        Ellipse(150, 140, 2 * disc, 2 * disc, 0), Ellipse(150, 140, 2 * cup, 2 * cup, 0), 300, 280
    )


def test_concentric_circles_score_as_their_areas_say():
    scores = metrics.compare_masks(rings(90, 60), rings(100, 50), has_cup=True)
    expected = {
        "disc_error": 1 - 81 / 100,
        "disc_dice": 2 * 81 / 181,
        "cup_error": 1 - 25 / 36,
        "cup_dice": 2 * 25 / 61,
        "rim_error": 1 - 45 / 75,
        "rim_dice": 2 * 45 / 120,
        "disc_boundary_px": 10,
        "cup_boundary_px": 10,
    }
    assert scores == pytest.approx(expected, rel=0.04)  # the circles are drawn in pixels
    assert metrics.vertical_ratio(rings(100, 50)) == pytest.approx(0.5, abs=0.005)


def test_a_disc_in_the_wrong_place_scores_nothing():
    scores = metrics.compare_masks(
        np.roll(rings(30, 9), 100, 1), rings(30, 9).clip(0, 1), has_cup=False
    )
    assert (scores["disc_dice"], scores["disc_error"]) == (0, 1)
    assert "cup_dice" not in scores


@given(st.integers(0, 10**6))
def test_auc_and_r_match_scipy_with_ties(seed):
    rng = np.random.default_rng(seed)
    ill = np.arange(40) % 3 == 0
    scores = np.round(rng.normal(size=40) + ill, 1)
    assert metrics.auc(scores, ill) == pytest.approx(
        stats.mannwhitneyu(scores[ill], scores[~ill]).statistic / (14 * 26)
    )
    assert metrics.pearson(scores, ill * 1.0) == pytest.approx(
        stats.pearsonr(scores, ill * 1.0).statistic
    )


def test_the_interval_of_a_mean_is_two_standard_errors_each_way():
    values = np.random.default_rng(1).normal(size=400)
    figure = metrics.estimate(metrics.mean, values)
    assert figure.high - figure.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
    assert metrics.estimate(metrics.auc, values, np.zeros(400)) is None


def test_one_look_scores_every_grading_as_a_look_for_each_would(screener, manifest):
    given = read_manifest(manifest)[:2], screener.pipeline.backend, screener.bundle
    assert score_gradings(*given) == {
        name: [photo.values for photo in score_photos(*given, name)]
        for name in screener.bundle.gradings
    }


def test_evaluate_counts_a_photo_that_screening_would_send_back(cupdisc, manifest, tmp_path):
    cv2.imwrite(str(tmp_path / "blank.png"), np.zeros((470, 470, 3), np.uint8))
    rows = [
        f"{image},{manifest.parent}/0.png,disc+cup,mine,test"
        for image in (manifest.parent / "0.jpg", "blank.png")
    ]
    (tmp_path / "two.csv").write_text("\n".join(["image,mask,graded,grading,split", *rows]))
    assert "no grading 'mine'" in cupdisc("evaluate", tmp_path / "two.csv", status=2).stderr
    report = json.loads(
        cupdisc("evaluate", tmp_path / "two.csv", "--grading", "origa", "--format", "json").stdout
    )
    assert (report["retakes"], report["gradings"]) == ({"not_fundus": 1}, ["origa"])
    assert report["figures"]["disc_dice"]["photos"] == 2
    assert 0.4 < report["figures"]["disc_dice"]["value"] < 0.7


def test_a_ratio_pulled_to_the_middle_shows_in_the_slope_and_by_cup_size():
    photos = [
        {"expert": ratio, "vcdr": 0.55 + 0.6 * (ratio - 0.55), "interval_covers": ratio < 0.7}
        for ratio in (0.3, 0.4, 0.5, 0.6, 0.8, 0.9)
    ]
    assert figures(photos, 0)["vcdr_slope"].value == pytest.approx(0.6)
    found = {name: figure.value for name, figure in figures_by_cup_size(photos).items()}
    assert (found["small_cup_bias"], found["large_cup_bias"]) == pytest.approx((0.08, -0.12))
    assert (found["middle_cup_mae"], found["middle_cup_covers"]) == pytest.approx((0.02, 1))
    assert found["large_cup_covers"] == 0


def test_retests_pair_the_photos_of_one_eye(manifest):
    entry = read_manifest(manifest)[0]
    readings = [
        ("a", "left", 0.5, False),
        ("a", "right", 0.9, True),
        ("b", "left", 0.6, True),
        ("", "left", 0.1, False),
        ("a", "left", 0.54, False),
        ("b", "left", 0.56, False),
        ("", "left", 0.9, True),
    ]
    found = retest_figures(
        [
            (replace(entry, person=person, eye=eye), {"vcdr": ratio, "refer": refer})
            for person, eye, ratio, refer in readings
        ]
    )
    assert found["retest_deviation"].value == pytest.approx(0.04 / 2**0.5)
    assert (found["retest_advice_differs"].value, found["retest_deviation"].photos) == (0.5, 2)
