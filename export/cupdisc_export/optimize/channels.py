"""Which of a network's channels are worth keeping.

Torch-Pruning's dependency graph cannot follow SAN's parts or CSAR's attention. Since pruning here
fits each layer's inputs anew, all that must be known is which layers' outputs meet.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache, partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from cupdisc_train.tasks import Graph

Layer = nn.Conv2d | nn.Linear


def layers_of(module: nn.Module) -> dict[str, tuple[Layer, nn.BatchNorm2d | None]]:
    """Each layer with weights, and the batch normalisation that follows it, if one does."""
    return {
        name: (layer, after if isinstance(after, nn.BatchNorm2d) else None)
        for (name, layer), (_, after) in pairwise([*module.named_modules(), ("", None)])
        if isinstance(layer, Layer)
    }


def kept_channels(graph: Graph, widths: Mapping[str, int], views: Tensor) -> dict[str, Tensor]:
    """The output channels that each layer keeps, in order, to be as wide as `widths` says.

    Layers whose outputs are summed keep the same ones, and so does a parameter that is added to
    them. A layer that the graph does not run is left out.
    """
    layers, maps = layers_of(graph.module), {}

    def note(name: str, module: nn.Module, inputs: Any, output: Tensor) -> Tensor:
        maps[name] = output
        return output.clone()  # what follows may work in place

    with ExitStack() as undo, torch.enable_grad():
        for name, (layer, norm) in layers.items():
            undo.enter_context((norm or layer).register_forward_hook(partial(note, name)))
        for name, parameter in graph.module.named_parameters(recurse=False):
            undo.callback(parameter.requires_grad_, parameter.requires_grad)
            maps[name] = parameter.requires_grad_()
        seeded = torch.Generator().manual_seed(0)
        outputs = graph.run(views.clone().requires_grad_())
        probe = sum((out * torch.randn(out.shape, generator=seeded)).sum() for out in outputs)
        assert isinstance(probe, Tensor)
        meetings = _meetings(probe, maps)
        ran = [name for name in maps if name in layers]
        slopes = dict(zip(ran, torch.autograd.grad(probe, [maps[n] for n in ran]), strict=True))
    kept: dict[str, Tensor] = {}
    for names in meetings:
        if own := sorted(names & slopes.keys()):
            spread = torch.stack([_spread(maps[name].detach(), slopes[name]) for name in own]).sum(
                0
            )
            groups = getattr(layers[own[0]][0], "groups", 1)
            chosen = [
                block[_most_telling(spread[block][:, block], widths[own[0]] // groups)]
                for block in torch.arange(len(spread)).chunk(groups)
            ]
            kept |= dict.fromkeys(names, torch.cat(chosen))
    return kept


def _meetings(end: Tensor, maps: Mapping[str, Tensor]) -> set[frozenset[str]]:
    """The sets of equally wide maps that reach one operation with no layer between."""
    edge: Any = torch.autograd.graph.get_gradient_edge
    makers = {edge(values).node: name for name, values in maps.items()}
    together = {name: frozenset([name]) for name in maps}

    @cache
    def reaching(node: Any) -> frozenset[str]:
        inputs = [each for each, _ in node.next_functions if each]
        names = frozenset().union(*([makers[n]] if n in makers else reaching(n) for n in inputs))
        for width in {maps[name].shape[1] for name in names}:
            met = frozenset().union(*(together[n] for n in names if maps[n].shape[1] == width))
            together.update(dict.fromkeys(met, met))
        return names

    for node in (end.grad_fn, *makers):
        reaching(node)
    return set(together.values())


def _spread(values: Tensor, slopes: Tensor) -> Tensor:
    """The channels' covariance after a ReLU, each scaled by how much it moves the outputs."""
    values, slopes = (each.transpose(0, 1).flatten(1) for each in (values.relu(), slopes))
    scaled = (values - values.mean(1, keepdim=True)) * slopes.square().mean(1, keepdim=True).sqrt()
    return (scaled @ scaled.T).double()


def _most_telling(spread: Tensor, count: int) -> Tensor:
    """Each next channel is the one that explains most of what those before it leave open."""
    left = spread + torch.diag(0.05 * spread.diagonal() + 1e-30)
    chosen = torch.zeros(len(left), dtype=torch.bool)
    for _ in range(count):
        best = (left.square().sum(0) / left.diagonal()).masked_fill(chosen, -1).argmax()
        chosen[best] = True
        left = left - left[:, best, None] * left[best] / left[best, best]
    return chosen.nonzero()[:, 0]
