"""Carrying a trained network's weights over to a smaller shape.

Each layer keeps its most telling channels, and its weights are then fitted by least squares, so
that from the pruned layers before it, it gives those channels as the whole network did.
"""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from cupdisc_export.optimize.channels import Layer, kept_channels, layers_of
from cupdisc_train.tasks import Graph

ROWS = 20_000
"""About as many places in the views fit each layer."""

PIXELS = 300_000
"""Views of about this many pixels go through the unpruned network at once."""

RIDGE = 0.003


def load_scaled(model: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """Give `model` the weights of the same network with another view. Maps are scaled to fit."""
    model.load_state_dict(
        {
            key: weights[key]
            if weights[key].shape == own.shape
            else functional.interpolate(weights[key], own.shape[2:], mode="area")
            for key, own in model.state_dict().items()
        }
    )


@torch.no_grad()
def prune(wide: Graph, narrow: Graph, views: Tensor) -> None:
    """Set the weights of `narrow`, which has the same layers and view, with fewer channels."""
    old, new = layers_of(wide.module), layers_of(narrow.module)
    if all(old[name][0].weight.shape == layer.weight.shape for name, (layer, _) in new.items()):
        narrow.module.load_state_dict(wide.module.state_dict())
        return
    chunks = torch.split(views, max(2, PIXELS // views[0, 0].numel()))
    kept = kept_channels(
        wide, {name: len(each.weight) for name, (each, _) in new.items()}, chunks[0]
    )
    for name, parameter in narrow.module.named_parameters(recurse=False):
        parameter.copy_(wide.module.get_parameter(name)[:, kept[name]])
    wanted: dict[str, list[Tensor]] = defaultdict(list)

    def sampled(maps: Tensor) -> Tensor:
        """(rows, channels), from the same places of any maps of one size."""
        flat = maps.reshape(*maps.shape[:2], -1)
        places = torch.randperm(flat.shape[2], generator=torch.Generator().manual_seed(0))
        return flat[..., places[: 1 + ROWS // len(views)]].transpose(1, 2).flatten(0, 1)

    def note(name: str, layer: Layer, inputs: Any, output: Tensor) -> None:
        wanted[name].append(sampled(output)[:, kept[name]])

    def fit(name: str, layer: Layer, inputs: tuple[Tensor]) -> None:
        (before, old_norm), norm = old[name], new[name][1]
        rows = torch.cat([sampled(_patches(layer, each)) for each in torch.split(inputs[0], 1)])
        same = before.weight.shape == layer.weight.shape
        layer.weight.copy_(before.weight if same else torch.zeros(()))
        offsets = _regress(layer, rows, torch.cat(wanted.pop(name)))
        if layer.bias is not None:
            layer.bias.copy_(offsets)
        if norm and old_norm:
            state = {k: v[kept[name]] if v.ndim else v for k, v in old_norm.state_dict().items()}
            state["running_mean"] -= offsets * (layer.bias is None)
            norm.load_state_dict(state)

    with ExitStack() as hooks:
        for name in old:
            hooks.enter_context(old[name][0].register_forward_hook(partial(note, name)))
            hooks.enter_context(new[name][0].register_forward_pre_hook(partial(fit, name)))
        for chunk in chunks:
            wide.run(chunk)
        narrow.run(views)


def _patches(layer: Layer, features: Tensor) -> Tensor:
    """(batch, weights, ...): what the layer multiplies its weights with, at each place."""
    if isinstance(layer, nn.Linear):
        return features
    padding: Any = layer.padding
    return functional.unfold(features, layer.kernel_size, layer.dilation, padding, layer.stride)


def _regress(layer: Layer, rows: Tensor, wanted: Tensor) -> Tensor:
    """Move the weights to where they best give `wanted`, and return the offsets that remain."""
    groups = getattr(layer, "groups", 1)
    x, y = (torch.unflatten(each, 1, (groups, -1)).transpose(0, 1) for each in (rows, wanted))
    weights = layer.weight.view(groups, -1, x.shape[2]).mT
    centred = x - x.mean(1, keepdim=True)
    gram = (centred.mT @ centred).double()
    diagonal = gram.diagonal(dim1=1, dim2=2)
    diagonal += RIDGE * (diagonal + diagonal.median(1, keepdim=True).values) + 1e-6
    weights += torch.linalg.solve(gram, (centred.mT @ (y - x @ weights)).double()).float()
    offsets: Tensor = (y - x @ weights).mean(1).flatten()
    return offsets
