"""From a bundle back to a PyTorch network that can be trained further."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor, nn

from cupdisc.backends.cpu import open_graph
from cupdisc.bundle import Bundle, NetworkName, trainable_file
from cupdisc.errors import BundleError
from cupdisc_export.onnx_to_torch import load_from_graph
from cupdisc_train import run
from cupdisc_train.recipe import Recipe
from cupdisc_train.tasks import BuiltInTask, CsarTask, SanTask
from cupdisc_train.tensors import read_tensors, write_tensors


def task_of(bundle: Bundle, name: NetworkName) -> SanTask | CsarTask:
    """The network's settings, for photos at any scale, and with no auxiliary head."""
    changes = {"crops": None} | ({"auxiliary": False} if name == "csar" else {"pretrained": ""})
    try:
        settings = bundle.description.networks[name].settings | changes
        task: SanTask | CsarTask = msgspec.convert(settings, SanTask | CsarTask)
    except msgspec.ValidationError as error:
        raise BundleError(f"the bundle's {name} cannot be trained further: {error}") from error
    return task


def load_trainable(model: nn.Module, bundle: Bundle, name: NetworkName) -> None:
    """Give `model` the weights of the bundle's network, and check it against the graph."""
    network, graph = bundle.description.networks[name], bundle.graph(name, "fp32")
    if trainable_file(name) in bundle.description.sha256:
        model.load_state_dict(read_tensors(bundle.checked(trainable_file(name))), strict=False)
    else:
        load_from_graph(model, graph)
    shape = 1, 3, network.view.rows, network.view.columns
    view = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        found = model.eval()(view)
    expected = next(iter(open_graph(graph)(view.numpy()).values()))
    if not abs((found[0] if isinstance(found, tuple) else found).numpy() - expected).max() < 1e-3:
        raise BundleError(f"{graph} is not the network that the bundle describes")


@torch.no_grad()
def for_grading(
    bundle: Bundle, name: NetworkName, grading: str, views: Tensor
) -> dict[str, Tensor]:
    """The weights of the same network with `grading` as its only one.

    Batch normalisation takes the statistics of `views` with no change in what it computes, so that
    on such views the network is the same in training as in inference.
    """
    task, gradings = task_of(bundle, name), bundle.description.networks[name].gradings
    model = task.build(len(gradings))
    load_trainable(model, bundle, name)
    for conv, norm in pairwise(model.modules()):
        if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            _renormalise(conv, norm)
    model(views)
    weights: dict[str, Tensor] = model.state_dict()
    groups = task.parts if isinstance(task, SanTask) else 1
    index = gradings.index(grading) if grading in gradings else 0
    for key, single in task.build(1).state_dict().items():
        if weights[key].shape != single.shape:
            weights[key] = (
                weights[key].view(groups, len(gradings), -1)[:, index].reshape(single.shape)
            )
    return weights


def _renormalise(conv: nn.Conv2d, norm: Any) -> None:
    """Move the gain into the convolution, the scale that `adapt`'s learning rates are set for."""
    gain = norm.weight / (norm.running_var + norm.eps).sqrt()
    conv.weight.mul_(gain[:, None, None, None])
    bias = norm.bias - gain * norm.running_mean

    def take_statistics(module: nn.Module, inputs: tuple[Tensor]) -> None:
        norm.running_var, norm.running_mean = torch.var_mean(inputs[0], (0, 2, 3))
        norm.weight.copy_((norm.running_var + norm.eps).sqrt())
        norm.bias.copy_(bias + norm.running_mean)

    norm.register_forward_pre_hook(take_statistics)


def write_start(
    recipe: Recipe,
    weights: dict[str, Tensor],
    parent: Bundle,
    name: NetworkName,
    gradings: tuple[str, ...] = (),
) -> None:
    """Write a bundle's network as the run that `recipe` starts from."""
    start, trained_on = Path(recipe.start), parent.description.networks[name].trained_on
    write_tensors(start / run.WEIGHTS, weights)
    run.write_record(start, run.Record(recipe, gradings, trained_on, parent.identity))


def gentle_recipe(
    task: BuiltInTask,
    start: Path,
    teachers: tuple[str, ...],
    schedule: tuple[int, int, float],
    validation: float = 0.0,
) -> Recipe:
    """It keeps the start's statistics. `schedule` is the steps, the batch and the learning rate."""
    return Recipe(
        task,
        *schedule,
        weight_decay=0.0,
        validation=validation,
        start=str(start),
        teachers=teachers,
        frozen_statistics=True,
    )
