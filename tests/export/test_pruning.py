"""The parts of `optimize`: shapes, pruning, INT8 in the loop, and the choice of candidates."""

import math
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from cupdisc.errors import CupdiscError
from cupdisc.geometry.sampling import View, view_of
from cupdisc.geometry.shapes import Circle
from cupdisc.inputs.photo import SAMPLE, read_photo
from cupdisc_export.graphs import to_onnx, trunk_nodes
from cupdisc_export.optimize import shapes
from cupdisc_export.optimize.candidates import Budget, Candidate, Cost, best_first
from cupdisc_export.optimize.channels import kept_channels, layers_of
from cupdisc_export.optimize.journal import Journal
from cupdisc_export.optimize.judge import drop_between
from cupdisc_export.optimize.pruning import load_scaled, prune
from cupdisc_train import run
from cupdisc_train.fake_quantise import fake_quantise
from cupdisc_train.imitation import Imitation
from cupdisc_train.networks.layers import ResidualBlock, conv_block
from cupdisc_train.recipe import BUILT_IN, read_recipe
from cupdisc_train.tasks import Graph

CHECKPOINTS = Path(__file__).parents[2] / "train" / "checkpoints"
RECIPES = sorted(path.stem for path in BUILT_IN.glob("*.toml"))
SMALL_VIEWS = {"san-paper": View(49, 2.23, 49), "csar-paper": View(64, 1.42)}


def weights_of(task):
    with torch.device("meta"):
        return sum(values.numel() for values in task.build(1).parameters())


def noise(graph, count=4):
    seeded = torch.Generator().manual_seed(0)
    return torch.rand(count, 3, graph.view.rows, graph.view.columns, generator=seeded)


@pytest.mark.parametrize("name", ["san-teacher", "san-edge", "csar-edge", "locator", "gate"])
def test_each_narrower_shape_has_fewer_weights(name):
    task = read_recipe(name).network
    ladder = shapes.narrower(task)
    counts = list(map(weights_of, ladder[::3]))
    assert ladder[0] == task
    assert counts == sorted(set(counts), reverse=True)
    assert counts[-1] < counts[0] / 8


@pytest.mark.parametrize(
    ("name", "views"),
    [
        ("san-teacher", ["160x64", "128x48", "96x32"]),
        ("csar-paper", ["512x512", "384x384", "256x256", "128x128"]),
        ("locator", ["128x128,64x64", "96x96,64x64", "64x64,32x32", "32x32,64x64"]),
        ("gate", ["48x48"]),  # its linear layer fits one view only
    ],
)
def test_the_smaller_views_are_ones_that_the_task_accepts(name, views):
    assert list(map(shapes.views_text, shapes.zoomed(read_recipe(name).network))) == views


@pytest.mark.slow
@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_prunes_to_a_smaller_view_and_width(name):
    task = read_recipe(name).network
    task = shapes.changed(task, **({"view": SMALL_VIEWS[name]} if name in SMALL_VIEWS else {}))
    task = (ladder := shapes.narrower(task))[len(ladder) // 2]
    smaller = shapes.zoomed(task)[-1]
    wide, graphs = shapes.built(smaller, 2)
    load_scaled(wide, task.build(2).state_dict())
    for network, narrow in shapes.built(shapes.narrower(smaller)[-2], 2)[1].items():
        views = noise(narrow)
        prune(graphs[network], narrow, views)
        found, expected = (last_layers_output(each, views) for each in (narrow, graphs[network]))
        assert abs(found - expected).mean() < 0.1 * abs(expected).mean()


def last_layers_output(graph, views):
    outputs = []
    for layer, _ in layers_of(graph.module).values():
        layer.register_forward_hook(lambda layer, inputs, output: outputs.append(output))
    graph.run(views)
    return outputs[-1]


def block(width):
    layers = conv_block(3, width), ResidualBlock(width, width), nn.Conv2d(width, 2, 1)
    return Graph(nn.Sequential(*layers).eval().requires_grad_(False), View(16, 1), "/", ("out",))


@pytest.mark.parametrize("seed", range(3))
def test_channels_that_nothing_reads_go_and_the_outputs_stay(seed):
    torch.manual_seed(seed)
    wide, narrow = block(16), block(8)
    _, residual, last = wide.module
    outer, inner = (torch.randperm(16).view(2, 8).sort().values for _ in range(2))
    residual.conv1.weight[:, outer[1]] = last.weight[:, outer[1]] = 0
    residual.conv2.weight[:, inner[1]] = 0
    views = noise(wide, 16) * 4 - 2
    kept = kept_channels(wide, {"0.0": 8, "1.conv1": 8, "1.conv2": 8, "2": 2}, views)
    assert kept["0.0"].tolist() == kept["1.conv2"].tolist() == outer[0].tolist()
    assert kept["1.conv1"].tolist() == inner[0].tolist()
    prune(wide, narrow, views[:12])
    (found,), (expected,) = narrow.run(views[12:]), wide.run(views[12:])
    assert (found - expected).std() < 0.05 * expected.std()


@pytest.mark.slow
def test_a_san_pruned_to_a_third_still_outlines_the_disc(clean):
    record, frame = run.read_record(CHECKPOINTS / "san-edge"), read_photo(SAMPLE).at_scale(1)
    wide = run.load_graphs(CHECKPOINTS / "san-edge", record)["san"]
    task = record.recipe.network
    task = next(each for each in shapes.narrower(task) if weights_of(each) < weights_of(task) / 3)
    narrow = shapes.built(task, len(record.gradings))[1]["san"]
    centre, rng = (
        np.array([clean.disc.x, clean.disc.y, clean.disc.height / 2]),
        np.random.default_rng(0),
    )
    circles = [Circle(*(centre + rng.normal(0, 0.1 * centre[2], 3))) for _ in range(40)]
    views = torch.tensor(np.stack([view_of(frame, circle, task.view) for circle in circles]))
    prune(wide, narrow, views[:32])
    (found,), (expected,) = narrow.run(views[32:]), wide.run(views[32:])
    assert abs(found - expected).mean() < 0.2 * abs(expected - expected.mean(0)).mean()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["san-edge", "csar-edge", "gate"])
def test_training_rounds_the_convolutions_that_export_quantises(name):
    (graph,) = run.load_graphs(CHECKPOINTS / name, run.read_record(CHECKPOINTS / name)).values()
    exported = sum(node.op_type == "Conv" for node in trunk_nodes(to_onnx(graph), graph.trunk))
    views, keys = noise(graph), list(graph.module.state_dict())
    before = graph.run(views)[0]
    fake_quantise(graph)
    rounding = [each for each, _ in layers_of(graph.module).values() if "forward" in vars(each)]
    assert len(rounding) == exported
    assert list(graph.module.state_dict()) == keys
    graph.module.requires_grad_()
    after = graph.run(views)[0]
    assert 0 < abs(after - before).mean() < 0.05
    after.sum().backward()
    assert all(conv.weight.grad.any() for conv in rounding)


def test_imitation_costs_nothing_only_for_the_teachers_own_answers():
    folder, cpu = CHECKPOINTS / "locator", torch.device("cpu")
    record = run.read_record(folder)
    same, other = run.load_graphs(folder, record), shapes.built(record.recipe.task, 0)[1]
    batch = {graph.sample: noise(graph, 2) for graph in same.values()}
    assert Imitation(folder, same, cpu).loss(batch) < 1e-5
    assert Imitation(folder, other, cpu).loss(batch) > 0.01
    with pytest.raises(CupdiscError, match="cannot be imitated"):
        Imitation(CHECKPOINTS / "gate", same, cpu)


FIGURES = st.lists(st.tuples(st.floats(0.1, 9), st.floats(-0.01, 0.03)), min_size=1, max_size=4)


@given(st.lists(FIGURES, min_size=1, max_size=3), st.sampled_from([2, 6, 12, math.inf]))
def test_the_first_choice_meets_the_budget_if_any_does_and_is_the_best_that_does(runs, latency):
    each_run = [
        [
            Candidate("", "", "trained", "", "", str(n), Cost(ms, 1), {}, drop, 0)
            for n, (ms, drop) in enumerate(own)
        ]
        + [Candidate("", "", "trial", "", "", "", Cost(0.01, 1), {}, -1, 0)]
        for own in runs
    ]
    ways = best_first(each_run, Budget(Cost(latency, math.inf), 0.01))
    assert len(ways) == math.prod(map(len, runs))
    figures = [(sum(c.cost.ms for c in way), max(c.drop for c in way)) for way in ways]
    if within := [(ms, drop) for ms, drop in figures if ms <= latency and drop <= 0.01]:
        aim = 0 if latency == math.inf else 1
        assert figures[0] in within
        assert figures[0][aim] == min(each[aim] for each in within)


def test_the_drop_is_the_largest_rise_and_a_lost_figure_is_no_gain():
    assert drop_between({"a": 0.1, "b": 0.2}, {"a": 0.13, "b": 0.1}) == pytest.approx(0.03)
    assert drop_between({"a": 0.1, "b": 0.2}, {"a": 0.1}) == pytest.approx(1)


def test_a_journal_does_each_piece_of_work_once_and_only_for_its_own_search(tmp_path):
    assert Journal(tmp_path, {"--steps": 5}).once("cost", Cost, lambda: Cost(1, 2)) == Cost(1, 2)
    assert Journal(tmp_path, {"--steps": 5}).once("cost", Cost, lambda: 1 / 0) == Cost(1, 2)
    with pytest.raises(CupdiscError, match="differs in --steps"):
        Journal(tmp_path, {"--steps": 6})
    (tmp_path / "journal.json").rename(tmp_path / "mine.json")
    with pytest.raises(CupdiscError, match="holds no search"):
        Journal(tmp_path, {"--steps": 5})
