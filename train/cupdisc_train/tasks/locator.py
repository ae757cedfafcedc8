"""Training the locator."""

import math
from collections.abc import Hashable, Sequence
from typing import ClassVar

from numpy.random import Generator
from torch import Tensor

from cupdisc.bundle import NetworkName
from cupdisc.geometry.sampling import View
from cupdisc_train import losses
from cupdisc_train.data.close_ups import Sample
from cupdisc_train.data.examples import WHOLE_PHOTO, Example, Extent
from cupdisc_train.data.locator_samples import locator_sample
from cupdisc_train.data.manifest import Content
from cupdisc_train.networks.locator import Locator
from cupdisc_train.tasks.base import BaseTask, Batch, Graph


class LocatorTask(BaseTask, frozen=True, tag="locator"):
    wide: View
    near: View
    widths: tuple[int, int, int, int, int]

    learns_from: ClassVar[tuple[Content, ...]] = ("disc", "no_retina")

    def __post_init__(self) -> None:
        if any(view.angles or view.columns % 32 for view in (self.wide, self.near)):
            raise ValueError("the locator's views are squares whose columns are a multiple of 32")

    def build(self, gradings: int) -> Locator:
        return Locator(self.wide, self.near, self.widths)

    def graphs(self, model: Locator) -> dict[NetworkName, Graph]:
        # Where the disc is in doubt, INT8 noise here moves the views and the ratio with them.
        trunk = "/(stem|stages|merge|head/head.0)"
        return {
            "locator-wide": Graph(model.wide, self.wide, trunk, ("circle",), False, sample="wide"),
            "locator-near": Graph(model.near, self.near, trunk, ("circle",), False, sample="near"),
        }

    @property
    def extent(self) -> Extent:
        return Extent(WHOLE_PHOTO, self.near.spacing / 3)

    @property
    def sampling(self) -> Hashable:
        """All that a sample depends on."""
        return self.wide, self.near, self.faults

    def sample(
        self,
        example: Example,
        gradings: tuple[str, ...],
        rng: Generator,
        augment: bool,
        teacher_views: Sequence[View] = (),
    ) -> Sample:
        return locator_sample(example, self.wide, self.near, self.faults, rng, augment)

    def loss(self, model: Locator, batch: Batch) -> Tensor:
        wide = losses.finder_loss(model.wide, batch["wide"], batch["wide_target"])
        return wide + losses.finder_loss(model.near, batch["near"], batch["near_target"])

    def errors(self, model: Locator, batch: Batch) -> Batch:
        """Per photo: each pass's miss in centre and in radius, in disc radii, and in presence."""
        errors = {}
        for name, finder in (("wide", model.wide), ("near", model.near)):
            found, target = finder(batch[name]), batch[f"{name}_target"]
            radius = target[:, 3].where(target[:, 0] > 0, math.nan)
            errors[f"{name}_centre"] = (found - target)[:, 1:3].norm(dim=1) / radius
            errors[f"{name}_radius"] = (found[:, 3] / radius - 1).abs()
            errors[f"{name}_doubt"] = (found - target)[:, 0].abs()
        return errors
