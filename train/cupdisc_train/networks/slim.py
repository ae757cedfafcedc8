"""The edge SAN's shared backbone."""

from collections.abc import Sequence

from torch import Tensor, nn

from cupdisc_train.networks.layers import ResidualBlock, TopDown, conv_block


class SlimBackbone(nn.Module):
    """A narrow ResNet with the strides of `ResNetBackbone`, which teaches it.

    `widths` are the stem's and the three stages'; `depths` counts each stage's residual blocks.
    """

    stride = 4

    def __init__(self, outputs: int, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        self.outputs = outputs
        self.stem = conv_block(3, widths[0], stride=2)
        self.stages = nn.ModuleList(
            nn.Sequential(
                conv_block(before, width, stride=2),
                *(ResidualBlock(width, width) for _ in range(depth)),
            )
            for before, width, depth in zip(widths, widths[1:], depths, strict=False)
        )
        self.merge = TopDown(widths[1:], outputs)

    def forward(self, view: Tensor) -> Tensor:
        levels = [self.stem(view)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        merged: Tensor = self.merge(levels[1:])
        return merged
