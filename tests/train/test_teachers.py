import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from cupdisc import CupdiscError, Screener
from cupdisc.photo import SAMPLE
from cupdisc_train import loop, run
from cupdisc_train.data.examples import load_example
from cupdisc_train.data.manifest import read_manifest
from cupdisc_train.data.stream import SampleStream
from cupdisc_train.recipe import read_recipe
from cupdisc_train.teachers import Teachers
from cupdisc_train.team import Team
from support.drawn import HEADER

CHECKPOINTS = Path(__file__).parents[2] / "train" / "checkpoints"
CPU = torch.device("cpu")


def student(*teachers, recipe="csar-edge", **settings):
    names = [str(CHECKPOINTS / teacher) for teacher in teachers]
    return read_recipe(str(recipe), {"teachers": names, **settings})


@pytest.fixture
def unlabelled(tmp_path):
    shutil.copy(SAMPLE, tmp_path / "eye.jpg")
    (tmp_path / "manifest.csv").write_text(f"{HEADER}\neye.jpg,,,,train,,,")
    return tmp_path / "manifest.csv"


def height(edge):
    return np.ptp(edge[:, 1])


def test_a_photo_with_no_mask_gets_the_teachers_outlines_in_each_grading(unlabelled):
    teachers = Teachers(student("locator", "san-edge"), CPU)
    taught = {each.entry.grading: each for each in teachers.outline(read_manifest(unlabelled))}
    assert list(taught) == ["drishti", "origa", "refuge"]
    for grading, example in taught.items():
        expected = Screener(device="cpu", grading=grading).screen(SAMPLE)
        assert (example.disc.x, example.disc.y) == pytest.approx(
            (expected.disc.x, expected.disc.y), abs=3
        )
        assert height(example.disc_edge) == pytest.approx(expected.disc.height, rel=0.02)
        assert height(example.cup_edge) / height(example.disc_edge) == pytest.approx(
            expected.vcdr, abs=0.03
        )


def test_a_csar_teacher_pulls_the_cup_towards_its_own_ratio(unlabelled, monkeypatch):
    def ratio(teachers):
        *_, example = teachers.outline(read_manifest(unlabelled))
        return height(example.cup_edge) / height(example.disc_edge)

    both = Teachers(student("locator", "san-edge", "csar-edge"), CPU)
    ((csar, _),) = both._graphs["csar"]
    monkeypatch.setattr(csar.module, "forward", lambda views: torch.full((len(views), 3), 0.8))
    alone = ratio(Teachers(student("locator", "san-edge"), CPU))
    assert ratio(both) == pytest.approx((alone + 0.8) / 2, abs=0.01)


def test_the_taught_share_of_samples_is_kept(manifest):
    recipe = student("san-edge", taught_share=0.3)
    entries = read_manifest(manifest)[3:5]
    assert not entries[1].has_cup
    drawn = [load_example(entry, recipe.network.extent) for entry in entries]
    taught = list(Teachers(recipe, CPU).outline(entries))
    assert len(taught) == 6
    assert all(example.entry.has_cup for example in taught)
    bounds = SampleStream(drawn, taught, recipe, ("drishti", "origa", "refuge")).bounds
    assert bounds[1] / bounds[-1] == pytest.approx(0.7)


def test_a_student_learns_from_no_labels_and_records_its_teachers_data(unlabelled, tmp_path):
    recipe = student("locator", "san-edge", steps=2, batch=2, validation=0.0)
    loop.train(recipe, [unlabelled], tmp_path / "run", Team(CPU))
    record = run.read_record(tmp_path / "run")
    assert record.gradings == ("drishti", "origa", "refuge")
    assert {"origa", "palm", tmp_path.name} <= record.photos.keys()


def test_teachers_that_draw_no_outline_are_refused():
    with pytest.raises(CupdiscError, match="must be a SAN"):
        Teachers(student("csar-edge"), CPU)
