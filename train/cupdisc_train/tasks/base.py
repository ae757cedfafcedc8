"""What every task has."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Protocol, TypeVar

import msgspec
import torch
from numpy.random import Generator
from torch import Tensor, nn

from cupdisc.backends.interface import Outputs
from cupdisc.bundle import NetworkName
from cupdisc.geometry.sampling import View
from cupdisc.geometry.shapes import Floats
from cupdisc_train.data.close_ups import Sample
from cupdisc_train.data.examples import Example, Extent
from cupdisc_train.data.manifest import Content

Batch = dict[str, Tensor]

Count = Annotated[int, msgspec.Meta(gt=0)]
Share = Annotated[float, msgspec.Meta(ge=0, lt=1)]
Weight = Annotated[float, msgspec.Meta(gt=0)]


@dataclass(frozen=True)
class Graph:
    """A module that becomes one ONNX graph, the view that it takes and its outputs' names.

    `trunk` matches the start of the names of the nodes that may run in INT8 or FP16. The rest,
    which standardise the view or work out coordinates, are cheap and stay in float32.
    """

    module: nn.Module
    view: View
    trunk: str
    outputs: tuple[str, ...]
    quantised: bool = True
    crop: int | None = None
    sample: str = "view"
    """Its view's key in a batch."""

    def run(self, views: Tensor) -> tuple[Tensor, ...]:
        found = self.module(views)
        return found if isinstance(found, tuple) else (found,)

    def infer(self, views: Floats) -> Outputs:
        """In PyTorch, on whichever device the module is."""
        tensors = self.run(torch.from_numpy(views).to(next(self.module.parameters()).device))
        return {name: each.cpu().numpy() for name, each in zip(self.outputs, tensors, strict=True)}


Model = TypeVar("Model", bound=nn.Module)


class Task(Protocol[Model]):
    """What the training loop and export ask of a recipe's `network`."""

    @property
    def extent(self) -> Extent:
        """How much of each photo is kept in memory."""

    @property
    def sampling(self) -> Hashable:
        """All that a sample depends on."""

    def build(self, gradings: int) -> Model: ...

    def initialise(self, model: Model) -> None: ...

    def sample(
        self,
        example: Example,
        gradings: tuple[str, ...],
        rng: Generator,
        augment: bool,
        teacher_views: Sequence[View] = (),
    ) -> Sample: ...

    def loss(self, model: Model, batch: Batch) -> Tensor: ...

    def errors(self, model: Model, batch: Batch) -> Batch:
        """Each validation figure, per photo."""

    def graphs(self, model: Model) -> dict[NetworkName, Graph]: ...


class BaseTask(
    msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="kind"
):
    faults: float = 1.0
    """Scales the chance of each synthetic camera fault."""

    learns_from: ClassVar[tuple[Content, ...]] = ("disc",)

    def initialise(self, model: Any) -> None:
        """Load what a new run starts from."""
