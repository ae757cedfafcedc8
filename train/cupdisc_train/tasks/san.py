"""Training SAN."""

from collections.abc import Callable, Hashable, Sequence
from typing import Annotated, Literal

import msgspec
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from cupdisc.bundle import NetworkName
from cupdisc.geometry.sampling import View, as_input, sample
from cupdisc.geometry.shapes import Circle, fit_ellipses
from cupdisc_train import losses
from cupdisc_train.data.close_ups import Sample, photographed
from cupdisc_train.data.examples import Example
from cupdisc_train.networks import resnet, vgg
from cupdisc_train.networks.flips import flip_polar
from cupdisc_train.networks.pretrained import load_pretrained
from cupdisc_train.networks.resnet import ResNetBackbone
from cupdisc_train.networks.san import SAN, Backbone
from cupdisc_train.networks.slim import SlimBackbone
from cupdisc_train.networks.vgg import AtrousVgg
from cupdisc_train.tasks.base import Batch, Count, Graph, Share, Weight
from cupdisc_train.tasks.close_up import CloseUpTask, labels_for, own_grading, where_graded

Depth = Annotated[int, msgspec.Meta(ge=0)]

PUBLISHED_WIDTHS = {"resnet18": resnet.WIDTHS, "vgg16": vgg.WIDTHS}


class SanTask(CloseUpTask, frozen=True, tag="san"):
    """`parts`, `scales` and `base_rate` are the paper's M, R and alpha 0."""

    parts: Count
    scales: Count
    base_rate: Count
    head_width: Count
    backbone: Literal["resnet18", "vgg16", "slim"] = "resnet18"
    widths: tuple[Count, Count, Count, Count] = (16, 32, 64, 128)
    depths: tuple[Depth, Depth, Depth] = (1, 1, 1)
    """These two are the slim backbone's."""
    pruned_widths: tuple[Count, ...] = ()
    """Each stage's, in place of resnet18's or vgg16's own."""
    pretrained: str = ""
    features: Count = 32
    position: bool = False
    dropout: Share = 0.0
    sharpness: Weight = 1.0
    radius_loss: float = 0.0
    """The weight of an L1 loss on the radii, beside the paper's cross-entropy."""
    twin_loss: float = 0.0
    """The weight of the difference between a view's radii and those of its mirror image."""
    retest_loss: float = 0.0
    """The weight of the difference in the cup's size between two photos of one eye."""

    def __post_init__(self) -> None:
        view = self.view
        stride = AtrousVgg.stride if self.backbone == "vgg16" else ResNetBackbone.stride
        if view.wrap % stride or (view.wrap and not view.angles):
            raise ValueError(f"SAN's wrap is a multiple of {stride}, and 0 for a square view")
        if self.backbone == "vgg16" and (view.rows % 8, view.columns % 8) != (1, 1):
            raise ValueError("with vgg16, the view's rows and columns are a multiple of 8, plus 1")
        if self.backbone != "vgg16" and (view.rows % 16 or view.columns % 16):
            raise ValueError("the view's rows and columns are multiples of 16")
        if len(self.pruned_widths) not in (0, len(PUBLISHED_WIDTHS.get(self.backbone, ()))):
            raise ValueError("pruned_widths has three widths for resnet18, and five for vgg16")
        if self.twin_loss and (not view.angles or view.angles % (2 * stride)):
            raise ValueError(f"twin_loss needs angles that are a multiple of {2 * stride}")
        if self.retest_loss and (self.crops or not view.angles):
            raise ValueError("retest_loss needs a polar view, and no `crops`")
        if self.parts * stride > view.rows - 2 * view.wrap:
            raise ValueError(f"each of SAN's parts needs at least {stride} rows of the view")

    @property
    def stage_widths(self) -> tuple[int, ...]:
        return self.pruned_widths or PUBLISHED_WIDTHS.get(self.backbone, self.widths)

    def build(self, gradings: int) -> SAN:
        backbones: dict[str, Callable[[], Backbone]] = {
            "resnet18": lambda: ResNetBackbone(self.features, self.stage_widths),
            "vgg16": lambda: AtrousVgg(self.stage_widths),
            "slim": lambda: SlimBackbone(self.features, self.widths, self.depths),
        }
        return SAN(
            self.view,
            gradings,
            backbones[self.backbone](),
            parts=self.parts,
            rates=[self.base_rate * (scale + 1) for scale in range(self.scales)],
            head_width=self.head_width,
            dropout=self.dropout,
            position=self.position,
            sharpness=self.sharpness,
        )

    def initialise(self, model: SAN) -> None:
        if self.pretrained:
            load_pretrained(model.backbone, self.pretrained)

    def graphs(self, model: SAN) -> dict[NetworkName, Graph]:
        return {"san": self.graph(model, "/backbone/", "radii")}

    @property
    def sampling(self) -> Hashable:
        return super().sampling, bool(self.retest_loss)

    def sample(
        self,
        example: Example,
        gradings: tuple[str, ...],
        rng: Generator,
        augment: bool,
        teacher_views: Sequence[View] = (),
    ) -> Sample:
        taken = super().sample(example, gradings, rng, augment, teacher_views)
        if self.retest_loss:
            retest = example.retest or example
            _, frame, at = photographed(retest, [self.view], self.jitter, self.faults, rng, augment)
            taken["retest_view"] = as_input(sample(frame, self.view, at))
        return taken

    def loss(self, model: SAN, batch: Batch) -> Tensor:
        views = batch["view"]
        if self.twin_loss:
            # A flipped view is scored in the original's order of rays, so it shares the labels.
            kinds = 1 + torch.arange(len(views), device=views.device) % 3
            both = torch.cat([views, flip_polar(views, kinds, self.view.wrap)])
            logits, turned = model.logits(both).chunk(2)
            logits = torch.cat([logits, flip_polar(turned, kinds)])
            batch = {key: torch.cat([values, values]) for key, values in batch.items()}
        else:
            logits = model.logits(views)
        labels, weights = labels_for(logits, batch), self.weights(logits.shape[1], batch)
        loss = losses.cross_entropy(logits, labels, weights, self.parts)
        if self.twin_loss:
            gaps = torch.sub(*model.radii(logits).chunk(2))
            apart = gaps.abs().mean() + gaps.mean(-1).abs().mean()  # in shape, and in size
            loss = loss + self.parts * self.twin_loss * apart
        if self.retest_loss:
            retests = model.logits(batch["retest_view"][: len(views)])
            radii = model.radii(torch.cat([logits[: len(views)], retests]))
            disc, cup = radii.mean(-1).unbind(-1)
            gaps = torch.sub(*(cup / disc).chunk(2))
            loss = loss + self.parts * self.retest_loss * gaps.abs().mean()
        if self.radius_loss:
            misses = (model.radii(logits) - model.along_rays(labels)).abs().mean(-1)
            radius_loss = losses.weighted(misses[..., 0], misses[..., 1], weights)
            loss = loss + self.parts * self.radius_loss * radius_loss
        return loss

    def errors(self, model: SAN, batch: Batch) -> Batch:
        """Per photo: overlap errors, sector by sector, and the ratio's error. NaN with no cup."""
        found = own_grading(model(batch["view"]), batch)
        expert = functional.adaptive_avg_pool1d(model.along_rays(batch["labels"]), found.shape[-1])
        overlap = (torch.minimum(found, expert) ** 2).sum(-1) / (
            torch.maximum(found, expert) ** 2
        ).sum(-1)
        pairs = [fit_ellipses(Circle(0, 0, 1), both) for both in found.cpu().numpy()]
        vcdr = found.new_tensor([cup.height / disc.height for disc, cup in pairs])
        return {
            "disc": 1 - overlap[:, 0],
            "cup": where_graded(1 - overlap[:, 1], batch),
            "vcdr": where_graded((vcdr - batch["vcdr"]).abs(), batch),
        }
