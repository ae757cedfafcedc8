"""The shared backbone of the edge SAN's teachers."""

from collections.abc import Sequence

from torch import Tensor, nn

from cupdisc_train.networks.layers import ResidualBlock, TopDown

WIDTHS = 64, 128, 256


class ResNetBackbone(nn.Module):
    """ResNet-18's first three stages, merged top-down to stride 4.

    It stands in for the paper's atrous VGG16 at a small part of the cost, and has its aim: wide
    context on a dense grid.
    """

    stride = 4

    def __init__(self, outputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        first, second, third = widths
        self.outputs = outputs
        self.conv1 = nn.Conv2d(3, first, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(first)
        self.pool = nn.MaxPool2d(3, 2, 1)
        self.layer1 = nn.Sequential(ResidualBlock(first, first), ResidualBlock(first, first))
        self.layer2 = nn.Sequential(ResidualBlock(first, second, 2), ResidualBlock(second, second))
        self.layer3 = nn.Sequential(ResidualBlock(second, third, 2), ResidualBlock(third, third))
        self.merge = TopDown(widths, outputs)

    def forward(self, view: Tensor) -> Tensor:
        first = self.layer1(self.pool(self.bn1(self.conv1(view)).relu_()))
        second = self.layer2(first)
        merged: Tensor = self.merge([first, second, self.layer3(second)])
        return merged
