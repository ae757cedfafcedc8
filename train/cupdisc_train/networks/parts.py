"""SAN's blocks for its M parts, run as grouped convolutions.

`split_parts` stacks the parts along the channels, so that a group sees one part only.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


def part_sizes(rows: int, parts: int) -> list[int]:
    """As equal as whole rows allow."""
    return [(part + 1) * rows // parts - part * rows // parts for part in range(parts)]


def split_parts(features: Tensor, parts: int) -> Tensor:
    """(batch, C, angles, radii) to (batch, parts * C, angles / parts, radii).

    A part that is a row short gets one of zeros, as its convolutions' padding would give it.
    """
    sizes = part_sizes(int(features.shape[2]), parts)
    pieces = [
        piece if size == max(sizes) else functional.pad(piece, (0, 0, 0, 1))
        for size, piece in zip(sizes, features.split_with_sizes(sizes, 2), strict=True)
    ]
    return torch.cat(pieces, dim=1)


def join_parts(features: Tensor, parts: int, rows: int) -> Tensor:
    pieces = zip(part_sizes(rows, parts), features.chunk(parts, dim=1), strict=True)
    return torch.cat([piece[:, :, :size] if rows % parts else piece for size, piece in pieces], 2)


class PyramidFilteringBlock(nn.Module):
    """Eq. 8, for every part at once: an atrous convolution and a ReLU for each rate."""

    def __init__(self, inputs: int, outputs: int, rates: Sequence[int], parts: int) -> None:
        super().__init__()
        self.filters = nn.ModuleList(
            nn.Conv2d(parts * inputs, parts * outputs, 3, padding=rate, dilation=rate, groups=parts)
            for rate in rates
        )

    def forward(self, parts: Tensor) -> list[Tensor]:
        return [atrous(parts).relu() for atrous in self.filters]


class SegmentationBlock(nn.Module):
    """Eq. 9 before its softmax, for every part at once: the sum over scales of g2(ReLU(g1(f)))."""

    def __init__(
        self, inputs: int, outputs: int, scales: int, parts: int, dropout: float = 0.0
    ) -> None:
        super().__init__()

        def linear(width: int) -> nn.ModuleList:
            return nn.ModuleList(
                nn.Conv2d(parts * inputs, parts * width, 1, groups=parts) for _ in range(scales)
            )

        self.g1, self.g2, self.drop = linear(inputs), linear(outputs), nn.Dropout(dropout)

    def forward(self, scales: Sequence[Tensor]) -> Tensor:
        first, *others = (
            g2(self.drop(g1(self.drop(f)).relu()))
            for g1, g2, f in zip(self.g1, self.g2, scales, strict=True)
        )
        total: Tensor = sum(others, first)
        return total
