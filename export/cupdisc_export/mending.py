"""Mending INT8 drift: how much each layer suffers from it, and which to leave in float."""

from collections.abc import Sequence

import numpy as np
import onnx
from tqdm import tqdm

from cupdisc.backends.interface import Outputs
from cupdisc.bundle import MEASURING, NetworkName
from cupdisc.clinical.measurement import measure
from cupdisc.geometry.shapes import Circle, Floats
from cupdisc_export import quantise
from cupdisc_export.calibration import Ranges
from cupdisc_export.graphs import open_model, trunk_nodes
from cupdisc_export.verify import DRIFT_LIMITS, TOLERANCES

MARGINS = 0.8, 0.5
"""A network is mended to the first share of each limit, since the networks before it add their own
drift; and to the second if that left them too little room."""

PIXELS = 200_000
"""Each layer is tried on views of about this many pixels in all."""


def sensitivities(
    model: onnx.ModelProto, trunk: str, ranges: Ranges, views: Sequence[Floats]
) -> dict[str, float]:
    """Worst first: how far the outputs move, on average, with that layer alone in INT8.

    Of the CPU's and TensorRT's INT8, the one that moves them further counts.
    """
    views = views[: max(2, PIXELS // views[0][0, 0].size)]
    expected, moves = _outputs(model, views), {}
    names = {node.name for node in trunk_nodes(model, trunk)}
    layers = [node.name for node in trunk_nodes(model, trunk) if node.op_type != "Relu"]
    for layer in tqdm(layers, "sensitivity", unit="layer", leave=False, disable=None):
        forms = (
            quantise.for_cpu(model, trunk, ranges, names - {layer}),
            quantise.with_pairs(model, {layer}, ranges),
        )
        moves[layer] = max(_mean_gap(_outputs(form, views), expected) for form in forms)
    return dict(sorted(moves.items(), key=lambda each: -each[1]))


def layers_to_leave(
    name: NetworkName,
    model: onnx.ModelProto,
    trunk: str,
    ranges: Ranges,
    compared: Sequence[Floats],
    measured: Sequence[Floats],
    margin: float = MARGINS[0],
) -> tuple[str, ...]:
    """The most sensitive layers, about as few as let both INT8 forms pass export's checks.

    The outputs are checked on the `compared` views, and any ratios on the `measured` ones.
    """
    outputs, ratios = _outputs(model, compared), _ratios(name, model, measured)

    def holds(form: onnx.ModelProto) -> bool:
        if not _mean_gap(_outputs(form, compared), outputs) <= margin * TOLERANCES["int8"]:
            return False
        moved = abs(_ratios(name, form, measured) - ratios)
        return not moved.size or bool(
            moved.mean(0).max() <= margin * DRIFT_LIMITS["mean"]
            and moved.max() <= margin * DRIFT_LIMITS["worst"]
        )

    def enough(layers: Sequence[str]) -> bool:
        return all(map(holds, quantise.int8_forms(model, trunk, ranges, layers).values()))

    if enough(()):
        return ()
    worst, count = tuple(sensitivities(model, trunk, ranges, compared)), 1
    while count < len(worst) and not enough(worst[:count]):
        count += 1 + count // 4
    return worst[:count]


def _outputs(model: onnx.ModelProto, views: Sequence[Floats]) -> Outputs:
    found = list(map(open_model(model), views))
    return {key: np.concatenate([each[key] for each in found]) for key in found[0]}


def _mean_gap(found: Outputs, expected: Outputs) -> float:
    return max(float(abs(found[key] - expected[key]).mean()) for key in expected)


def _ratios(name: NetworkName, model: onnx.ModelProto, views: Sequence[Floats]) -> Floats:
    """(views, gradings), or empty for a network that gives no ratio."""
    if not views or name not in MEASURING:
        return np.empty(0)
    (found,) = _outputs(model, views).values()
    if name == "csar":
        return found
    return np.array(
        [[measure(Circle(0, 0, 1), both, None).vcdr for both in each] for each in found]
    )
