"""The published SAN's shared backbone."""

from collections.abc import Sequence

from torch import Tensor, nn

WIDTHS = 64, 128, 256, 512, 512
DEPTHS = 2, 2, 3, 3, 3


class AtrousVgg(nn.Module):
    """VGG16's convolutions as DeepLab V2 has them: the last two stages do not down-sample, and
    the fifth is atrous. Cell i of its output is centred on pixel 8 i.
    """

    stride = 8

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.outputs = widths[-1]
        self.features = nn.Sequential()  # numbered as ImageNet checkpoints number them
        inputs = 3
        for stage, (width, convolutions) in enumerate(zip(widths, DEPTHS, strict=True)):
            rate = 2 if stage == 4 else 1
            for _ in range(convolutions):
                conv = nn.Conv2d(inputs, width, 3, padding=rate, dilation=rate)
                nn.init.kaiming_normal_(conv.weight)  # or 13 layers with no normalisation fade out
                self.features.extend(nn.Sequential(conv, nn.ReLU(inplace=True)))
                inputs = width
            self.features.append(nn.MaxPool2d(3, 2 if stage < 3 else 1, 1))

    def forward(self, view: Tensor) -> Tensor:
        features: Tensor = self.features(view)
        return features
