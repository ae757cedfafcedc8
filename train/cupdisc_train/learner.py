"""A network in training: one step of it, and all that changes as it learns."""

import copy
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from cupdisc_train import run
from cupdisc_train.cuda_graph import CudaGraphStep
from cupdisc_train.distributed import DistributedContext
from cupdisc_train.fake_quantise import fake_quantise
from cupdisc_train.imitation import Imitation
from cupdisc_train.precision import fast_dtype
from cupdisc_train.recipe import Recipe
from cupdisc_train.tasks import Batch, Task
from cupdisc_train.teachers import Teachers


class _Objective(nn.Module):
    """The loss as a module, since DDP follows only what passes through `forward`."""

    def __init__(
        self, task: Task[Any], model: nn.Module, teachers: Teachers, imitation: Imitation | None
    ) -> None:
        super().__init__()
        self.task, self.model, self.teachers, self.imitation = task, model, teachers, imitation

    def forward(self, batch: Batch) -> Tensor:
        if self.teachers.views:
            batch = self.teachers.teach(batch)
        loss: Tensor = self.task.loss(self.model, batch)
        return loss + self.imitation.loss(batch) if self.imitation else loss


class Learner:
    """`average` is a running mean of the model. Samples are seeded by number, so need no state."""

    def __init__(
        self,
        recipe: Recipe,
        gradings: int,
        teachers: Teachers,
        context: DistributedContext,
        checkpoint: dict[str, Tensor] | None,
    ) -> None:
        self.recipe, self.context, self.step = recipe, context, 0
        torch.manual_seed(recipe.seed)
        task = recipe.task
        self.model = task.build(gradings)
        if checkpoint is None and recipe.start:
            run.load_weights(self.model, Path(recipe.start))
        elif checkpoint is None:
            task.initialise(self.model)
        self.model.to(context.device, memory_format=torch.channels_last)
        self.average: nn.Module = copy.deepcopy(self.model).eval().requires_grad_(False)
        for module in self.model.modules() if recipe.frozen_statistics else ():
            module.train(not isinstance(module, nn.BatchNorm2d))
        graphs, imitated = task.graphs(self.model), recipe.imitates
        for graph in graphs.values():
            if recipe.quantised and graph.quantised:
                fake_quantise(graph)
        imitation = Imitation(Path(imitated), graphs, context.device) if imitated else None
        self.objective = context.join(_Objective(task, self.model, teachers, imitation))
        self.optimiser = _optimiser(recipe, self.model)
        self.dtype = fast_dtype(context.device)
        self.scaler = torch.GradScaler(context.device.type, enabled=self.dtype == torch.float16)
        if checkpoint is not None:
            self._restore(checkpoint)
        self._cuda_graph = (
            CudaGraphStep() if context.device.type == "cuda" and context.size == 1 else None
        )
        self._averaged = [
            [values for values in module.state_dict().values() if values.is_floating_point()]
            for module in (self.average, self.model)
        ]

    def learn(self, batch: Batch) -> Tensor:
        """One step, and its loss. Nothing here waits for the device."""
        done = (self.step + 0.5) / self.recipe.steps
        for group in self.optimiser.param_groups:  # a short warm-up, then half a cosine
            group["lr"] = group["peak"] * min(1, done / 0.03) * (1 + math.cos(math.pi * done)) / 2
        torch.manual_seed(hash((self.recipe.seed, self.step, self.context.rank)) % 2**32)
        loss = (
            self._cuda_graph(self._backward, batch) if self._cuda_graph else self._backward(batch)
        )
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.step += 1
        decay = max(0, 1 - 12 / self.step)  # the average spans about the last twelfth of the steps
        update: Any = get_ema_multi_avg_fn
        update(decay)(*self._averaged, None)
        return loss

    def _backward(self, batch: Batch) -> Tensor:
        mixed = self.dtype != torch.float32
        with torch.autocast(self.context.device.type, self.dtype, mixed, cache_enabled=False):
            loss: Tensor = self.objective(batch)
        self.optimiser.zero_grad()
        torch.autograd.backward(self.scaler.scale(loss))
        return loss.detach()

    def checkpoint(self) -> dict[str, Tensor]:
        tensors = nn.ModuleDict({"model": self.model, "average": self.average}).state_dict()
        for index, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser.{index}.{key}": value for key, value in moments.items()}
        tensors |= {
            f"scaler.{key}": torch.tensor(value) for key, value in self.scaler.state_dict().items()
        }
        return tensors | {"step": torch.tensor(self.step)}

    def _restore(self, tensors: dict[str, Tensor]) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {
                key.removeprefix(prefix): value
                for key, value in tensors.items()
                if key.startswith(prefix)
            }

        self.step = int(tensors["step"])
        self.model.load_state_dict(under("model."))
        self.average.load_state_dict(under("average."))
        parameters = [value for group in self.optimiser.param_groups for value in group["params"]]
        # The fused optimiser needs each moment laid out in memory as its parameter is.
        state = {
            index: {
                key: torch.empty_like(parameter).copy_(value) if value.ndim else value.clone()
                for key, value in under(f"optimiser.{index}.").items()
            }
            for index, parameter in enumerate(parameters)
        }
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})
        if scaler := under("scaler."):
            self.scaler.load_state_dict({key: value.item() for key, value in scaler.items()})


def _optimiser(recipe: Recipe, model: nn.Module) -> torch.optim.Optimizer:
    by_rates = defaultdict(list)
    for name, values in model.named_parameters():
        rate = recipe.backbone_learning_rate if name.startswith("backbone.") else None
        by_rates[rate or recipe.learning_rate, recipe.weight_decay * (values.ndim > 1)].append(
            values
        )
    groups = [
        {"params": values, "peak": peak, "weight_decay": decay}
        for (peak, decay), values in by_rates.items()
    ]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=0.9)
    return torch.optim.AdamW(groups, fused=True)
