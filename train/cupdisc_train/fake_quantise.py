"""Quantisation-aware training: a network's trunk rounds as INT8 will, while it learns."""

import re
from collections.abc import Iterator
from functools import partial

from torch import Tensor, nn

from cupdisc_train.tasks import Graph

ACTIVATION_STEPS, WEIGHT_STEPS = 127, 63
"""On each side of zero: TensorRT's activations and the CPU's weights, the coarser of each."""


def fake_quantise(graph: Graph) -> None:
    """Each convolution of the trunk rounds its input and its weights. No state is added."""
    for scope, module in _scopes(graph.module, "", ""):
        if isinstance(module, nn.Conv2d) and re.match(graph.trunk, f"{scope}/Conv"):
            module.forward = partial(_convolve, module)  # type: ignore[method-assign]


def _convolve(conv: nn.Conv2d, features: Tensor) -> Tensor:
    """A scale for each output channel makes the later folding of batch normalisation harmless."""
    weight = _rounded(conv.weight, conv.weight.detach().abs().amax((1, 2, 3), True) / WEIGHT_STEPS)
    step = features.detach().abs().amax((1, 2, 3)).mean() / ACTIVATION_STEPS
    maps: Tensor = conv._conv_forward(_rounded(features, step), weight, conv.bias)
    return maps


def _rounded(values: Tensor, step: Tensor) -> Tensor:
    """The gradient passes straight through."""
    step, plain = step.clamp(min=1e-8), values.detach()
    return values + (plain / step).round_().mul_(step).sub_(plain)


def _scopes(module: nn.Module, scope: str, own: str) -> Iterator[tuple[str, nn.Module]]:
    """Each module, by the name that ONNX export gives its nodes, as "/layer1/layer1.0/conv1"."""
    if own and not isinstance(module, nn.ModuleList):
        scope = f"{scope}/{own}"
    yield scope, module
    for name, child in module.named_children():
        yield from _scopes(child, scope, f"{own}.{name}" if name.isdigit() else name)
