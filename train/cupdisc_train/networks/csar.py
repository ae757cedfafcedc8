"""CSAR, channel and spatial attention regression: the cup-to-disc ratio, directly.

Departures from the paper are listed in docs/csar.md.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from cupdisc_train.networks.attention import ChannelAttentionBlock, SpatialAttentionBlock
from cupdisc_train.networks.layers import ResidualBlock, Standardise, conv_block

ENCODER_BLOCKS = 4


class ResidualUNet(nn.Module):
    """Four residual encoder blocks, the attention blocks side by side, and a mirrored decoder.

    `widths` has an entry a resolution. With five, each block halves; with four, all but one.
    """

    def __init__(
        self, widths: Sequence[int], stem_stride: int, spatial: bool, channel: bool
    ) -> None:
        super().__init__()
        self.stem = conv_block(3, widths[0], 2 * stem_stride + 1, stem_stride)
        self.encoder = nn.ModuleList(
            [ResidualBlock(widths[0], widths[0])] if len(widths) == ENCODER_BLOCKS else []
        )
        self.encoder.extend(ResidualBlock(fine, coarse, 2) for fine, coarse in pairwise(widths))
        self.spatial_attention = SpatialAttentionBlock(widths[-1]) if spatial else None
        self.channel_attention = ChannelAttentionBlock(widths[-1]) if channel else None
        upward = list(pairwise(reversed(widths)))
        self.narrow = nn.ModuleList(conv_block(coarse, fine, 1) for coarse, fine in upward)
        self.decoder = nn.ModuleList(conv_block(fine, fine) for _, fine in upward)

    def encode(self, crop: Tensor) -> list[Tensor]:
        """The stem's features and each block's, from fine to coarse."""
        levels = [self.stem(crop)]
        for block in self.encoder:
            levels.append(block(levels[-1]))
        return levels

    def forward(self, crop: Tensor) -> Tensor:
        *skips, features = self.encode(crop)
        if blocks := [block for block in (self.spatial_attention, self.channel_attention) if block]:
            first, *other = (block(features) for block in blocks)
            features = sum(other, first)
        for narrow, block in zip(self.narrow, self.decoder, strict=True):
            features = block(
                skips.pop() + functional.interpolate(narrow(features), scale_factor=2.0)
            )
        decoded: Tensor = features
        return decoded


class RegressionHead(nn.Sequential):
    """Three down-sampling layers, then one convolution as large as what is left.

    That convolution's sum is scaled to what a 5x5 one's would be. At 64x64 and unscaled, a single
    step of the optimiser moves the answer by more than its whole range.
    """

    def __init__(self, inputs: int, width: int, side: int, outputs: int, start: float) -> None:
        last = nn.Conv2d(width, outputs, side // 8)
        nn.init.zeros_(last.weight)
        assert last.bias is not None
        nn.init.constant_(last.bias, start)
        super().__init__(
            *(conv_block(before, width, stride=2) for before in (inputs, width, width)), last
        )
        self.gain = min(1, (5 / (side // 8)) ** 2)

    def forward(self, input: Tensor) -> Tensor:
        *halvings, last = self
        for halving in halvings:
            input = halving(input)
        with torch.autocast(input.device.type, enabled=False):  # bf16 holds a ratio to 0.004 only
            answers: Tensor = last(input.float() if self.gain == 1 else input.float() * self.gain)
        return answers.flatten(1)


class LearnedLossWeights(nn.Module):
    """Eq. 9: exp(-d1) * segmentation + exp(-d2) * regression + d1 + d2.

    The deltas start near the logarithms of a trained network's losses, which a short run would
    otherwise spend its steps travelling to.
    """

    def __init__(self) -> None:
        super().__init__()
        self.deltas = nn.Parameter(torch.tensor([-1.0, -3.0]))

    def forward(self, segmentation: Tensor, regression: Tensor) -> Tensor:
        return (torch.stack([segmentation, regression]) * (-self.deltas).exp() + self.deltas).sum()


class CSAR(nn.Module):
    """`auxiliary` is the segmentation-auxiliary module's convolution, used in training only."""

    def __init__(
        self, unet: ResidualUNet, regression: RegressionHead, auxiliary: nn.Conv2d | None
    ) -> None:
        super().__init__()
        self.standardise = Standardise()
        self.unet, self.regression, self.auxiliary = unet, regression, auxiliary
        self.loss_weights = LearnedLossWeights() if auxiliary else None

    def both_heads(self, crop: Tensor) -> tuple[Tensor, Tensor]:
        """The answers, and (batch, gradings, 3, rows, columns) scores: background, rim and cup."""
        assert self.auxiliary
        features = self.unet(self.standardise(crop))
        return self.regression(features), self.auxiliary(features).float().unflatten(1, (-1, 3))

    def forward(self, crop: Tensor) -> Tensor:
        """(batch, 3, rows, columns) crops to (batch, gradings) ratios, or four widths for each."""
        answers: Tensor = self.regression(self.unet(self.standardise(crop)))
        return answers
