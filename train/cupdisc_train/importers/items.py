"""A labelled photo as another layout has it, and the checks on its outlines."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from cupdisc.geometry.sampling import Pixels
from cupdisc_train.data.manifest import Content
from cupdisc_train.importers.encodings import Encoding, OutlineError, Size


@dataclass(frozen=True)
class Item:
    """`outlines` is no file, one for both regions or for the disc alone, or one for each.

    `name` is where the photo goes below `images`. A `narrow` mask lacks its last few columns.
    """

    name: str
    photo: Path
    outlines: tuple[Path, ...]
    encoding: Encoding | None
    has_cup: bool
    split: str
    eye: str = ""
    glaucoma: bool | None = None
    narrow: bool = False
    shows: Content = "disc"
    person: str = ""

    def read_mask(self, size: Size) -> Pixels:
        """(height, width) uint8: 0 background, 1 rim, 2 cup."""
        mask, *cups = (self._read(path, size) for path in self.outlines)
        if mask[0].mean() > 0.5 and mask[-1].mean() > 0.5:
            raise OutlineError(f"{self.outlines[0]} has no background: is the encoding reversed?")
        for cup in cups:
            if np.count_nonzero(cup > mask) > 0.1 * np.count_nonzero(cup):
                raise OutlineError(f"the cup in {self.outlines[1]} does not lie within its disc")
            mask = mask + (cup & mask)
        for label, region in enumerate(("disc", "cup")[: 1 + self.has_cup], 1):
            _require_one_blob(mask >= label, f"the {region} in {self.outlines[:label][-1]}")
        return mask

    def _read(self, path: Path, size: Size) -> Pixels:
        assert self.encoding
        labels = self.encoding.read(path, size)
        if self.narrow and labels.shape[1] < size[0]:
            labels = np.pad(labels, ((0, 0), (0, size[0] - labels.shape[1])))
        if labels.shape[::-1] != size:
            found = "x".join(map(str, labels.shape[::-1]))
            raise OutlineError(f"{path} is {found}, but its photo is {size[0]}x{size[1]}")
        return labels


def _require_one_blob(region: NDArray[np.bool_], what: str) -> None:
    """A ring, as a rim taken for a cup is, fills little of its hull or misses its own centre."""
    points = cv2.findNonZero(region.view(np.uint8))
    if points is None:
        raise OutlineError(f"{what} is empty")
    column, row = points.reshape(-1, 2).mean(0).round().astype(int)
    if not region[row, column] or len(points) < 0.6 * cv2.contourArea(cv2.convexHull(points)):
        raise OutlineError(f"{what} is not one filled shape: check the encoding's order")
