"""The rim's width in the four directions of the ISNT rule."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Literal, get_args

import numpy as np

from cupdisc.geometry.shapes import Floats, directions
from cupdisc.tracing import sqrt

Eye = Literal["right", "left"]
EYES: tuple[Eye, ...] = get_args(Eye)

SECTOR = 40
"""A width is the mean over this many degrees, about each direction."""


@dataclass(frozen=True)
class Rim:
    """Widths over the disc's diameter. Nasal and temporal are None where the eye is unknown."""

    inferior: float
    superior: float
    nasal: float | None
    temporal: float | None

    @property
    def isnt(self) -> bool | None:
        if self.nasal is None or self.temporal is None:
            return None
        return self.inferior >= self.superior >= self.nasal >= self.temporal


def side_widths(radii: Floats) -> Floats:
    """(4,) widths to the right, down, left and up, from (2, rays) disc and cup radii."""
    disc, cup = radii.astype(np.float64)
    diameter = 2 * sqrt(disc @ disc / len(disc)) + 1e-9
    widths: Floats = (disc - cup) @ _sectors(len(disc)) / diameter
    return widths


def name_sides(widths: Floats, eye: Eye | None) -> Rim:
    """From the `side_widths` of an upright photo, in which a right eye's nose is to the right."""
    right, down, left, up = widths.tolist()
    across = {"right": (right, left), "left": (left, right), None: (None, None)}
    return Rim(down, up, *across[eye])


@cache
def _sectors(rays: int) -> Floats:
    """(rays, 4) weights: how much of each ray's own angle lies within each sector."""
    axes = np.array([[1, 0, -1, 0], [0, 1, 0, -1]])
    offsets = np.arccos((directions(rays) @ axes).clip(-1, 1))
    inside = ((math.radians(SECTOR / 2) - offsets) * rays / math.tau + 0.5).clip(0, 1)
    weights: Floats = inside / inside.sum(0)
    return weights
