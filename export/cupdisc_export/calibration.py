"""The range of each tensor in a graph's trunk, found on training photos."""

import copy
from collections.abc import Sequence
from functools import partial

import numpy as np
import onnx

from cupdisc.backends.cpu import CpuBackend
from cupdisc.backends.interface import Outputs
from cupdisc.bundle import Bundle, NetworkName, Thresholds
from cupdisc.geometry.shapes import Floats
from cupdisc.parallel import map_in_order
from cupdisc.pipeline import Pipeline, locate
from cupdisc_export.graphs import open_model, trunk_nodes
from cupdisc_train.data.examples import circle_example
from cupdisc_train.data.manifest import Entry, read_entry_photo
from cupdisc_train.tasks import BuiltInTask, GateTask, SurveyTask

Ranges = dict[str, tuple[float, float]]

BINS = 2048
LEVELS = 255


def views_seen(
    entries: Sequence[Entry],
    reference: CpuBackend,
    bundle: Bundle,
    threads: int,
    only_measured: bool = False,
) -> dict[NetworkName, list[Floats]]:
    """What each network is shown when these photos go through the runtime."""

    def watch(entry: Entry) -> dict[NetworkName, Floats]:
        seen = {}

        def infer(name: NetworkName, view: Floats) -> Outputs:
            seen[name] = view
            return reference.networks[name](view)

        watcher = CpuBackend(
            reference.views, {name: partial(infer, name) for name in bundle.networks}
        )
        pipeline = Pipeline(watcher, bundle, bundle.choose_grading(None))
        inspection = pipeline.inspect(read_entry_photo(entry))
        reason = pipeline.analyse(inspection).reason or inspection.reason
        return {} if reason and only_measured else seen

    photos = list(map_in_order(watch, entries, threads))
    return {name: [seen[name] for seen in photos if seen] for name in bundle.networks}


def calibration_views(
    task: BuiltInTask, seen: list[Floats], entries: Sequence[Entry], reference: CpuBackend
) -> list[Floats]:
    """What the runtime showed the network, or for one that judges pictures, training's views.

    Clean views alone would leave a fault's range clipped.
    """
    if not isinstance(task, GateTask | SurveyTask):
        return seen
    views: list[Floats] = []
    for number, entry in enumerate(entries):
        photo, rng = read_entry_photo(entry), np.random.default_rng(number)
        disc = locate(photo, reference, Thresholds())[1].disc
        example = circle_example(entry, photo, disc, 1.0, task.extent)
        views += [task.sample(example, (), rng, True)["view"][None].astype("f") for _ in range(4)]
    return views


def find_ranges(model: onnx.ModelProto, trunk: str, views: Sequence[Floats]) -> Ranges:
    """Each range is the one in which 8 bits lose least, in squared error, over all the views."""
    constants = {tensor.name for tensor in model.graph.initializer} | {""}
    nodes = trunk_nodes(model, trunk)
    # The quantiser drops a ReLU and counts on its input being clipped to its output's range.
    rectified = {node.input[0]: node.output[0] for node in nodes if node.op_type == "Relu"}
    names = sorted(
        {name for node in nodes for name in (*node.input, *node.output)}
        - constants
        - set(rectified)
    )
    probe = copy.deepcopy(model)
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    infer = open_model(probe)

    def tensors(view: Floats) -> list[Floats]:
        found = infer(view)
        return [found[name] for name in names]

    extremes = np.array([[(t.min(), t.max()) for t in tensors(view)] for view in views])
    lows, highs = extremes[..., 0].min(0).clip(max=0), extremes[..., 1].max(0).clip(min=1e-6)
    counts = np.zeros((len(names), BINS))
    for view in views:
        for index, tensor in enumerate(tensors(view)):
            counts[index] += np.histogram(tensor[tensor != 0], BINS, (lows[index], highs[index]))[0]
    ranges = {
        name: _best_range(counts[i], float(lows[i]), float(highs[i]))
        for i, name in enumerate(names)
    }
    return ranges | {before: ranges[after] for before, after in rectified.items()}


def _best_range(counts: Floats, low: float, high: float) -> tuple[float, float]:
    values = low + (np.arange(BINS) + 0.5) * (high - low) / BINS

    def loss(share: float) -> float:
        clipping = (values - values.clip(low * share, high * share)) ** 2
        rounding = ((high - low) * share / LEVELS) ** 2 / 12
        return float(counts @ (clipping + rounding))

    share = min(np.linspace(0.2, 1, 81).tolist(), key=loss)
    return float(f"{low * share:.5g}"), float(f"{high * share:.5g}")
