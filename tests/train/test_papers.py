import csv
import statistics
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from cupdisc.backends.cpu import CpuBackend
from cupdisc.bundle import open_bundle
from cupdisc.cli import main
from cupdisc.geometry.sampling import View
from cupdisc.geometry.shapes import Circle
from cupdisc.inputs.photo import SAMPLE
from cupdisc_train.data.manifest import read_manifest
from cupdisc_train.evaluation import metrics
from cupdisc_train.evaluation.figures import figures
from cupdisc_train.evaluation.protocol import placed
from cupdisc_train.evaluation.scoring import evaluate
from cupdisc_train.papers.plots import roc
from cupdisc_train.papers.reproduce import Plan
from cupdisc_train.papers.tables import read_paper
from cupdisc_train.papers.trials import score_runs

CHECKPOINTS = Path(__file__).parents[2] / "train" / "checkpoints"


def cli(*arguments):
    return main([*map(str, arguments)])


@pytest.mark.parametrize("size", ["paper", "edge"])
@pytest.mark.parametrize(("name", "distinct"), [("san", 11), ("csar", 7)])
@pytest.mark.slow
def test_every_row_is_a_network_of_its_own_that_runs(name, distinct, size):
    paper = read_paper(name)
    plan, runs = Plan(paper, size, 1, [], Path(), Path()), {}
    for table in paper.tables.values():
        own = {folder: recipe for row in table.rows for folder, recipe in plan.runs(row).items()}
        assert len(own) == len(table.rows)
        runs |= own
    assert len(runs) == distinct
    for recipe in runs.values():
        view = recipe.network.view
        device = "meta" if name == "san" else "cpu"  # shapes alone, where PyTorch allows it
        with torch.device(device), torch.no_grad():
            network = recipe.network.build(1).to(device).eval()
            assert len(network(torch.zeros(1, 3, view.rows, view.columns))) == 1


@pytest.mark.slow
def test_one_command_writes_a_table_beside_the_papers(manifest, tmp_path, capsys):
    words = ["reproduce", "csar", "--data", manifest, "--out", tmp_path, "--size", "edge"]
    words += ["--steps", 2, "--seeds", 2, "--set", "batch=2", "--set", "network.crops.side=100"]
    assert cli(*words, "--table", "origa", "isnt") == 0
    printed = capsys.readouterr().out
    with (tmp_path / "csar-edge-origa.csv").open() as file:
        rows = list(csv.DictReader(file))
    errors = [abs(float(row["direct"]) - float(row["expert"])) for row in rows]
    seeds = [statistics.mean(errors[:3]), statistics.mean(errors[3:])]
    assert f"{statistics.mean(seeds):.3f} ± {statistics.stdev(seeds):.3f} (0.067)" in printed
    assert "on `drawn` alone: 3 test photos" in printed
    assert "(0.587)" in (tmp_path / "csar-edge-isnt.md").read_text()
    assert Image.open(tmp_path / "csar-edge-origa.png").width > 500
    assert len(list((tmp_path / "runs").iterdir())) == 4
    assert cli(*words, "--table", "parts") == 2
    assert "CSAR has no table 'parts'" in capsys.readouterr().err


@pytest.mark.slow
def test_a_table_scores_a_run_as_evaluate_scores_its_bundle(manifest):
    entries = [entry for entry in read_manifest(manifest) if entry.has_cup][:4]
    bundle, runs = open_bundle(), [CHECKPOINTS / "san-edge", CHECKPOINTS / "csar-edge"]
    expected = evaluate(entries, CpuBackend.load(bundle, "fp32"), bundle, as_published=True).figures
    for values in score_runs(runs, entries, torch.device("cpu")).values():
        found = figures(values, resamples=0)
        assert len(found) >= 4
        for name, figure in found.items():
            assert figure.value == pytest.approx(expected[name].value, abs=0.01), name


def test_only_sans_centre_is_given_and_never_the_discs_size():
    drawn, found, view = Circle(10, 20, 30), Circle(1, 2, 3), View(401, 2.0, 401)
    assert placed("san", view, None, drawn, found) == replace(drawn, radius=3)
    assert placed("san", view, 800, drawn, found) == replace(drawn, radius=200)
    assert placed("csar", view, 800, drawn, found) == replace(found, radius=200)


def test_the_area_under_the_drawn_curve_is_the_auc():
    rng = np.random.default_rng(0)
    ill = rng.integers(0, 2, 200)
    scores = (ill + rng.normal(0, 1, 200)).round(1)
    false, true = roc(scores, ill)
    area = (np.diff(false) * (true[1:] + true[:-1]) / 2).sum()
    assert area == pytest.approx(metrics.auc(scores, ill))


def test_attention_maps_are_drawn_and_replace_nothing(tmp_path, capsys):
    words = [SAMPLE, SAMPLE, "--out", tmp_path / "maps.png"]
    assert cli("attention", CHECKPOINTS / "san-edge", *words) == 2
    assert "not a CSAR run" in capsys.readouterr().err
    assert cli("attention", CHECKPOINTS / "csar-edge", *words) == 0
    panels = np.split(np.asarray(Image.open(tmp_path / "maps.png"))[30:224], 6, axis=1)
    assert all(panel.std((0, 1)).max() > 5 for panel in panels)
    assert len({panel.tobytes() for panel in panels}) == 6
    assert cli("attention", CHECKPOINTS / "csar-edge", *words) == 2
