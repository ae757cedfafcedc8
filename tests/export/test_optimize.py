"""`cupdisc optimize` from end to end, with a few steps on made-up photos."""

import csv
from pathlib import Path

import pytest

from cupdisc import Screener
from cupdisc.bundle import open_bundle
from cupdisc.cli import main
from cupdisc_export.optimize import latency, search, shapes, whole
from cupdisc_export.trainable import load_trainable, task_of
from cupdisc_train import run
from support.synthetic import write_set

CHECKPOINTS = Path(__file__).parents[2] / "train" / "checkpoints"
QUICK = "--steps", 2, "--rounds", 1, "--keep", 1, "--photos", 3, "--threads", 1, "--unverified"


def cli(*arguments):
    return main([*map(str, arguments)])


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.fixture(autouse=True)
def hasty(monkeypatch):
    monkeypatch.setattr(latency, "SECONDS", 0)
    monkeypatch.setattr(shapes, "ZOOMS", (0.75,))


@pytest.fixture(scope="module")
def trained(manifest, small_recipe, tmp_path_factory):
    def train(name, *words):
        folder = tmp_path_factory.mktemp("runs") / name
        assert cli("train", small_recipe(name), "--data", manifest, "--out", folder, *words) == 0
        return folder

    return train


@pytest.fixture(scope="module")
def san(trained):
    return trained("san-edge", "--steps", 3)


@pytest.mark.slow
def test_a_search_resumes_and_ends_in_ordinary_runs_and_bundles(
    san, manifest, tmp_path, monkeypatch, capsys, retina
):
    out, calls, train = tmp_path / "out", [], search.train

    def interrupted(recipe, manifests, folder, *others):
        calls.append(folder.name)
        if folder.name == "san-1" and calls.count("san-1") == 1:
            raise KeyboardInterrupt
        train(recipe, manifests, folder, *others)

    monkeypatch.setattr(search, "train", interrupted)
    words = "optimize", san, "--size", 0.25, "--max-drop", 1, *QUICK, "--out", out
    assert cli(*words) == 130
    assert cli(*words) == 0
    assert calls[-3:] == ["san-1", "san-1", "san-1-quantised"]
    assert len(calls) == len(set(calls)) + 1

    rows = {row["candidate"]: row for row in table(out / "candidates.csv")}
    assert float(rows["san-1"]["mb"]) <= 0.25 < float(rows["san-start"]["mb"])
    assert len({row["view"] for row in rows.values()}) > 1
    assert len(table(out / "sensitivity.csv")) > 15
    assert (out / "accuracy-latency.png").read_bytes().startswith(b"\x89PNG")
    assert "| bundles/san-1" in capsys.readouterr().out

    best = open_bundle(out / "best")
    assert best.graph("san", "int8").stat().st_size <= 250_000
    assert Screener(best.folder, device="cpu").screen(retina).model.endswith("-unverified-int8")
    load_trainable(task_of(best, "san").build(1), best, "san")  # as `adapt` does
    recipe = run.read_record(out / "runs/san-1-quantised").recipe
    assert recipe.quantised
    assert recipe.teachers == (str(san),)
    more = "--set", f"start={out / 'runs/san-1'}", "--steps", 1, "--out", tmp_path / "more"
    assert cli("train", out / "runs/san-1", "--data", manifest, *more) == 0

    assert cli(*words, "--steps", 3) == 2
    assert "differs in --steps" in capsys.readouterr().err


@pytest.mark.slow
def test_an_impossible_budget_for_several_runs_ends_with_the_nearest(trained, tmp_path, caplog):
    shipped = "--set", f"start={CHECKPOINTS / 'locator'}"
    runs = trained("csar-edge", "--steps", 2), trained("locator", "--steps", 1, *shipped)
    words = "--latency", 0.001, "--max-drop", 1, *QUICK, "--out", tmp_path
    assert cli("optimize", *runs, *words) == 1
    assert "no bundle meets the budget" in caplog.text
    assert "where the budget allows 0.001 ms" in caplog.text
    assert not (tmp_path / "best").exists()
    (nearest,) = map(open_bundle, (tmp_path / "bundles").iterdir())
    for name in ("csar", "locator-wide"):
        assert set(nearest.description.networks[name].settings["widths"]) == {8}
    assert run.read_record(tmp_path / "runs/csar-1").recipe.imitates == str(runs[0])
    rows = {row["candidate"]: row for row in table(tmp_path / "candidates.csv")}
    assert float(rows["locator-start"]["sent_back"]) == 0
    assert rows["csar-1"]["sent_back"] == ""


@pytest.mark.parametrize("words", [("--latency", "2ms"), ("--size", "0"), ("--max-drop", "nan")])
def test_a_budget_that_is_no_number_is_refused(words, tmp_path, capsys):
    with pytest.raises(SystemExit):
        cli("optimize", CHECKPOINTS / "san-edge", *words, "--out", tmp_path)
    assert f"argument {words[0]}: expected" in capsys.readouterr().err


def test_with_no_photo_to_judge_by_nothing_is_written(negatives, tmp_path, capsys):
    assert cli("optimize", CHECKPOINTS / "survey", "--data", negatives, "--out", tmp_path) == 2
    assert "accuracy cannot be judged" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_too_little_to_judge_by_is_refused_before_any_work(tmp_path, capsys, monkeypatch):
    words = "--data", write_set(tmp_path / "set", 30), "--out", tmp_path / "out"
    assert cli("optimize", CHECKPOINTS / "survey", *words) == 2
    assert "20 or more held-out photos with cups" in capsys.readouterr().err
    monkeypatch.setattr(whole, "FEWEST_CUPS", 1)
    assert cli("optimize", CHECKPOINTS / "gate", *words) == 2
    assert "pictures with no retina" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
