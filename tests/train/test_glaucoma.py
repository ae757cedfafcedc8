"""What the glaucoma network learns from, and the samples that teach SAN the ends of the scale."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from torch.utils.data import default_collate

from cupdisc.cli import main
from cupdisc_train import run
from cupdisc_train.data.examples import load_example
from cupdisc_train.data.glaucoma_samples import UNDIAGNOSED, balanced_weights
from cupdisc_train.data.manifest import read_manifest
from cupdisc_train.data.retests import with_retests
from cupdisc_train.data.stream import SampleStream
from cupdisc_train.recipe import read_recipe

CHECKPOINTS = Path(__file__).parents[2] / "train" / "checkpoints"
TASK = read_recipe("glaucoma").network


@pytest.fixture(scope="module")
def like(manifest):
    example = load_example(read_manifest(manifest)[0], TASK.extent)

    def changed(name, teacher_odds=math.nan, **fields):
        entry = replace(example.entry, name=name, **fields)
        return replace(example, entry=entry, teacher_odds=teacher_odds)

    return changed


def test_no_sets_camera_gives_the_diagnosis_away(like):
    groups = [
        ("clinic", True, 30),
        ("clinic", False, 9),
        ("village", True, 4),
        ("village", False, 80),
        ("only-ill", True, 20),
        ("unknown", None, 50),
    ]
    examples = [like(f"{name}/{n}", 0, glaucoma=ill) for name, ill, k in groups for n in range(k)]
    parts = np.split(balanced_weights(examples), np.cumsum([k for *_, k in groups])[:-1])
    each = (1 - UNDIAGNOSED) / 10
    expected = [3 * each, 3 * each, 2 * each, 2 * each, 0, UNDIAGNOSED]
    assert [part.sum() for part in parts] == pytest.approx(expected)


def test_two_photos_of_an_eye_share_their_teachers_reading(like):
    first, other_eye, second, nameless = with_retests(
        [
            like("a/1", 1.0, person="p", eye="left"),
            like("a/2", 9.0, person="p", eye="right"),
            like("a/3", 3.0, person="p", eye="left"),
            like("a/4", 5.0, person="", eye="left"),
        ]
    )
    rng = np.random.default_rng(0)
    odds = [TASK.sample(e, (), rng, True)["odds"] for e in (first, second, other_eye, nameless)]
    assert odds == [2, 2, 9, 5]


def test_a_photo_with_no_label_teaches_nothing(like):
    task, rng = (
        read_recipe("glaucoma", {"network": {"retest_loss": 0.0}}).network,
        np.random.default_rng(0),
    )
    batch = default_collate([task.sample(like("a/1", glaucoma=None), (), rng, True)] * 2)
    model = task.build(0)
    task.loss(model, batch).backward()
    assert all(not values.grad.any() for values in model.parameters())


def test_it_trains_from_teachers_but_not_without_diagnoses(manifest, tmp_path, capsys):
    def train(data, out, *teachers):
        words = ["--data", str(data), "--out", str(tmp_path / out), "--steps", "2", "--set=batch=4"]
        return main(["train", "glaucoma", *words, f"--set=teachers={list(map(str, teachers))}"])

    assert train(manifest, "first") == 0
    assert train(manifest, "second", tmp_path / "first", CHECKPOINTS / "san-edge") == 0
    (graph,) = run.load_graphs(tmp_path / "second", run.read_record(tmp_path / "second")).values()
    assert np.isfinite(graph.infer(np.ones((1, 3, 64, 64), np.float32))["odds"]).all()
    healthy = manifest.with_name("healthy.csv")
    healthy.write_text(manifest.read_text().replace(",1,\n", ",0,\n"))
    assert train(healthy, "third") == 2
    assert "no set has both ill and healthy" in capsys.readouterr().err


@pytest.mark.parametrize(("recipe", "share"), [("gate", 1 / 4), ("locator", 1 / 10)])
def test_the_gate_sees_a_sets_few_ill_eyes_more_often(like, recipe, share):
    examples = [like(f"a/{n}", glaucoma=n == 0) for n in range(10)]
    stream = SampleStream(examples, read_recipe(recipe), ("refuge",))
    drawn = stream.choose((np.arange(1200) + 0.5) / 1200)
    assert (drawn == 0).mean() == pytest.approx(share)
