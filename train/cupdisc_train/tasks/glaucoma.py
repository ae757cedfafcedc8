"""Training the glaucoma network."""

from collections.abc import Hashable, Sequence
from typing import Literal

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from cupdisc.bundle import OUTPUTS, NetworkName
from cupdisc.geometry.sampling import View
from cupdisc_train.data.close_ups import Sample, extent_for
from cupdisc_train.data.examples import Example, Extent
from cupdisc_train.data.glaucoma_samples import glaucoma_sample
from cupdisc_train.data.placement import Jitter
from cupdisc_train.networks.glaucoma import GlaucomaNetwork, plain_backbone
from cupdisc_train.networks.pretrained import load_pretrained
from cupdisc_train.networks.resnet import WIDTHS, ResNetBackbone
from cupdisc_train.tasks.base import BaseTask, Batch, Count, Graph, Share

WRONG_LABELS = 0.03
"""The share of diagnoses that the photo is taken not to bear out."""

RATIO_SCALE = 8
"""Gives the ratio about the spread of the log-odds."""


class GlaucomaTask(BaseTask, frozen=True, kw_only=True, tag="glaucoma"):
    view: View
    widths: tuple[Count, ...]
    """A stage each of the plain backbone. ResNet-18 takes the last as its output's."""
    backbone: Literal["plain", "resnet18"] = "plain"
    pruned_widths: tuple[Count, ...] = ()
    """Each stage's, in place of ResNet-18's own."""
    pretrained: str = ""
    jitter: Jitter = Jitter(misplacement=0.05, tilt=0.2, stretch=0.03)
    teacher_share: Share = 0.5
    """The teachers' weight against a diagnosis."""
    ratio_loss: float = 0.3
    retest_loss: float = 0.0
    """The weight of the difference between two photos of one eye."""

    def __post_init__(self) -> None:
        if self.view.angles or self.view.columns % 16 or not self.widths:
            raise ValueError("it needs widths, and a square view of a multiple of 16 columns")
        if len(self.pruned_widths) not in (0, len(WIDTHS)):
            raise ValueError("pruned_widths has three widths")

    @property
    def extent(self) -> Extent:
        return extent_for([self.view])

    @property
    def sampling(self) -> Hashable:
        return type(self), self.view, self.jitter, self.faults

    def build(self, gradings: int) -> GlaucomaNetwork:
        is_plain, width = self.backbone == "plain", self.widths[-1]
        backbone: nn.Module = (
            plain_backbone(self.widths)
            if is_plain
            else ResNetBackbone(width, self.pruned_widths or WIDTHS)
        )
        return GlaucomaNetwork(backbone, width)

    def initialise(self, model: GlaucomaNetwork) -> None:
        if self.pretrained:
            load_pretrained(model.backbone, self.pretrained)

    def graphs(self, model: GlaucomaNetwork) -> dict[NetworkName, Graph]:
        return {"glaucoma": Graph(model, self.view, "/backbone/", OUTPUTS["glaucoma"])}

    def sample(
        self,
        example: Example,
        gradings: tuple[str, ...],
        rng: Generator,
        augment: bool,
        teacher_views: Sequence[View] = (),
    ) -> Sample:
        return glaucoma_sample(example, self.view, self.jitter, self.faults, rng, augment)

    def loss(self, model: GlaucomaNetwork, batch: Batch) -> Tensor:
        views = [batch["view"], batch["retest_view"]][: 2 if self.retest_loss else 1]
        odds, ratio = model.logits(torch.cat(views)).view(len(views), -1, 2).unbind(2)
        diagnosed = WRONG_LABELS + (1 - 2 * WRONG_LABELS) * batch["glaucoma"]
        taught = batch["odds"].sigmoid()
        wanted = _or(diagnosed, taught).lerp(_or(taught, diagnosed), self.teacher_share)
        misses = functional.softplus(odds) - wanted.nan_to_num() * odds
        measured = RATIO_SCALE * (batch["ratio"].expand_as(ratio) - 0.6)
        gaps = functional.smooth_l1_loss(ratio, _or(measured, ratio.detach()))
        apart = functional.smooth_l1_loss(odds[0], odds[-1])
        return (
            (misses * wanted.isfinite()).mean() + self.ratio_loss * gaps + self.retest_loss * apart
        )

    def errors(self, model: GlaucomaNetwork, batch: Batch) -> Batch:
        """Per photo: how far its chance is from its diagnosis, for ill and healthy eyes apart."""
        chance, ill = model(batch["view"])[:, 0].sigmoid(), batch["glaucoma"]
        return {
            "ill": (1 - chance).where(ill == 1, torch.nan),
            "healthy": chance.where(ill == 0, torch.nan),
        }


def _or(values: Tensor, others: Tensor) -> Tensor:
    return values.where(values.isfinite(), others)
