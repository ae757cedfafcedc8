"""The glaucoma network: the odds of glaucoma, from how the disc and its surroundings look."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from cupdisc_train.networks.layers import Standardise, conv_block


def plain_backbone(widths: Sequence[int]) -> nn.Sequential:
    """A stage a width. Each halves the view, and all but the first then convolve it again."""
    blocks = [conv_block(3, widths[0], stride=2)]
    for before, width in pairwise(widths):
        blocks += [conv_block(before, width, stride=2), conv_block(width, width)]
    return nn.Sequential(*blocks)


class GlaucomaNetwork(nn.Module):
    """Each colour is standardised by itself, so a camera's or a clinic's tint tells it nothing."""

    def __init__(self, backbone: nn.Module, width: int) -> None:
        super().__init__()
        self.standardise, self.backbone, self.head = Standardise(), backbone, nn.Linear(width, 2)

    def logits(self, view: Tensor) -> Tensor:
        """(batch, 2): the log-odds, and the ratio, which only training asks for."""
        features = self.backbone(self.standardise(view))
        logits: Tensor = self.head(features.mean((2, 3))).float()
        return logits

    def forward(self, view: Tensor) -> Tensor:
        """(batch, 1) log-odds, among as many ill eyes as healthy ones."""
        return self.logits(view)[:, :1]
