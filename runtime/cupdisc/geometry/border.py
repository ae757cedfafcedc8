"""A wide, plain border around a photo, which would leave the networks few pixels of retina."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cupdisc.geometry.shapes import Box, Circle, Floats
from cupdisc.tracing import traceable

WIDE = 0.6
"""A border is wide if what lies inside it spans less than this share of the frame."""


@traceable
def inside_border(view: Floats, whole: Circle) -> Box | None:
    """The box around all that differs from a corner, in a (3, side, side) view of `whole`."""
    differences, side = abs(view - view[:, :1, :1]).max(axis=0), view.shape[1]
    most = differences.max().item()
    differs = differences > min(0.06, 0.12 * most)
    left, top, width, height = bounding_rectangle(differs)
    if min(width, height) < 4 or max(width, height) > WIDE * side:
        return None
    if np.count_nonzero(differences <= 0.03 * most) < differences.size / 3:
        return None  # a crop of the disc has retina around it, which is never that flat
    margin = 1 if view[:, 0, 0].max() < 0.1 else -1  # a dim retina fades into black
    cells = (left - margin, top - margin), (left + width + margin, top + height + margin)
    one, other = (whole.inner(2 * x / side - 1, 2 * y / side - 1, 1) for x, y in cells)
    return Box(min(one.x, other.x), min(one.y, other.y), max(one.x, other.x), max(one.y, other.y))


@traceable
def bounding_rectangle(mask: NDArray[np.bool_]) -> tuple[int, ...]:
    """Left, top, width and height. All are 0 for an empty mask."""
    return tuple(cv2.boundingRect(mask.view(np.uint8)))
