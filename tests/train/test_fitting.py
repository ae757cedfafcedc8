"""The small models, on made-up observations whose truth is known."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cupdisc.bundle import open_bundle
from cupdisc.cli import main
from cupdisc.clinical.fitted import UNCERTAINTY_FEATURES, Risk
from cupdisc_train.data.manifest import Entry, read_manifest
from cupdisc_train.evaluation.corruptions import CORRUPTIONS
from cupdisc_train.fitting import models
from cupdisc_train.fitting.observations import Observation
from cupdisc_train.recipe import read_recipe


def observation(dataset="a", glaucoma=None, **fields):
    entry = Entry(f"{dataset}/x", Path(), None, True, dataset, "train", None, glaucoma, None)
    blank = Observation(entry, True, None, None, np.eye(UNCERTAINTY_FEATURES)[0], np.zeros(3))
    return replace(blank, **fields)


@pytest.mark.parametrize("seed", range(3))
def test_intervals_cover_nine_in_ten_of_each_grading_both_easy_and_hard(seed):
    rng = np.random.default_rng(seed)

    def draw(grading, spread):
        uncertainty_features = np.eye(UNCERTAINTY_FEATURES)[0] + np.eye(UNCERTAINTY_FEATURES)[
            1
        ] * rng.uniform(0, 0.2)
        return observation(
            grading,
            uncertainty_features=uncertainty_features,
            miss=abs(rng.normal(0, spread * (1 + 10 * uncertainty_features[1]))),
        )

    spreads = {"tight": 0.01, "loose": 0.04}
    interval = models.fit_interval([draw(*each) for each in spreads.items() for _ in range(1500)])
    for grading, spread in spreads.items():
        new = sorted(
            (draw(grading, spread) for _ in range(3000)),
            key=lambda each: each.uncertainty_features[1],
        )
        inside = [
            each.miss <= interval.around(0.5, grading, each.uncertainty_features)[1] - 0.5
            for each in new
        ]
        assert (np.mean(inside[:1000]), np.mean(inside[2000:])) == pytest.approx(
            (0.9, 0.9), abs=0.04
        )


def test_a_cameras_share_of_glaucoma_does_not_become_a_marker():
    rng = np.random.default_rng(0)
    seen = [
        observation(
            name, bool(ill), risk_features=rng.normal((0.5 + 0.15 * ill, 0.5, camera, 0), 0.1)
        )
        for name, share, camera in (("clinic", 0.6, 0.0), ("village", 0.05, 0.4))
        for ill in rng.random(800) < share
    ]
    risk = models.fit_risk(seen)
    assert abs(risk.weights[2]) < 0.15 * risk.weights[0]
    found = [
        np.mean(
            [
                risk.score(each.risk_features) >= risk.refer_from
                for each in seen
                if each.entry.glaucoma and each.entry.dataset == name
            ]
        )
        for name in ("clinic", "village")
    ]
    assert np.mean(found) == pytest.approx(models.SENSITIVITY, abs=0.02)


def test_too_few_labels_fit_nothing():
    seen = [observation(glaucoma=bool(n % 2), miss=0.1) for n in range(18)]
    assert (models.fit_interval(seen), models.fit_risk(seen)) == (None, None)


@pytest.mark.parametrize("folds", [2, 3, 7, 10])
def test_the_folds_hold_out_every_photo_once(folds):
    recipes = [read_recipe("san-edge").for_fold(fold, folds, None) for fold in range(folds)]
    for number in range(2000):
        entry = replace(observation().entry, image=Path(f"{number}.jpg"))
        assert sum(entry.held_out(recipe.validation, recipe.fold) for recipe in recipes) == 1


@pytest.mark.slow
def test_export_calibrates_on_what_each_fold_did_not_see(
    manifest, small_recipe, tmp_path, monkeypatch
):
    monkeypatch.setattr(models, "FEWEST", 9)
    monkeypatch.setattr("cupdisc.clinical.gate.check_measurement", lambda *arguments: None)
    words = [small_recipe("csar-edge"), "--data", manifest, "--steps", 1, "--folds", 2]
    assert main(["train", *map(str, words), "--out", str(tmp_path / "run")]) == 0
    words = [tmp_path / "run", "--out", tmp_path / "bundle", "--unverified", "--photos", 2]
    assert main(["export", *map(str, words)]) == 0
    assert sum(entry.has_cup and entry.split == "train" for entry in read_manifest(manifest)) == 9
    fitted = open_bundle(tmp_path / "bundle").description.fitted
    assert list(fitted.interval.factors) == ["refuge"]
    assert fitted.states_eye


def test_stress_tries_every_step_of_every_fault(manifest, tmp_path, capsys):
    Image.radial_gradient("L").save(tmp_path / "other.png")
    words = [manifest, "--photos", 1, "--others", tmp_path, "--plot", tmp_path / "plot.png"]
    assert main(["stress", *map(str, words), "--format", "json", "--device", "cpu"]) == 0
    steps = {
        (step["fault"], step["level"]): step
        for step in json.loads(capsys.readouterr().out)["steps"]
    }
    assert len(steps) == 2 + sum(len(corruption.levels) for corruption in CORRUPTIONS.values())
    assert (steps["none", 0]["measured"], steps["none", 0]["moved"]) == (1, 0)
    for name, corruption in CORRUPTIONS.items():
        assert not corruption.reasons or steps[name, corruption.levels[-1]]["measured"] == 0, name
    assert steps["not a fundus", 1]["right_reason"] == 1
    assert Image.open(tmp_path / "plot.png").width > 500


@pytest.mark.parametrize(
    ("right", "wrong", "states"), [(40, 1, True), (30, 0, False), (60, 9, False)]
)
def test_a_bundle_states_the_eye_only_if_it_was_seen_to_tell_it(right, wrong, states):
    entry = replace(observation().entry, eye="left")
    seen = [observation(entry=entry, eye=eye) for eye in ["left"] * right + ["right"] * wrong]
    assert models.tells_the_eye([*seen, observation(eye="right")]) == states


def test_a_risk_carried_over_scores_the_same_eyes_alike():
    risk, ratios = open_bundle().description.fitted.risk, np.linspace(0.3, 0.8, 30)

    def seen(ratio, reading):
        return observation(
            str(ratio), risk_features=np.array([reading, reading, (1 - reading) / 2, 0])
        )

    before, after = [seen(r, r) for r in ratios], [seen(r, 0.9 * r + 0.15) for r in ratios]
    carried = models.carry_over(risk, before, after)
    scores = [risk.score(each.risk_features) for each in before]
    assert [carried.score(each.risk_features) for each in after] == pytest.approx(scores, abs=0.003)


def test_a_few_diagnoses_move_an_earlier_risk_only_a_little():
    rng, earlier = np.random.default_rng(0), Risk((2.0, 2.0, -4.0), -2.0, 0.3, appearance=1.0)

    spread = 0.1, 0.1, 0.05, 2

    def draw(count):
        return [
            observation("a", bool(ill), risk_features=rng.normal((0.5, 0.5, 0.2, 4 * ill), spread))
            for ill in np.arange(count) % 2
        ]

    few = draw(40)
    alone, drawn = models.fit_risk(few), models.fit_risk(few, earlier)
    assert abs(drawn.appearance - 1) < 0.2 < abs(alone.appearance - 1)
    assert models.fit_risk(few[:36], earlier) is None
