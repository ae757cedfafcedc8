"""Which eye a photo shows, and how a camera's optics turn it."""

from typing import Literal, get_args

import cv2
import numpy as np

from cupdisc import overview
from cupdisc.backend import Readings
from cupdisc.geometry import Floats
from cupdisc.quality import dark_lines
from cupdisc.rim import Eye

Orientation = Literal["upright", "mirrored", "flipped", "turned"]
"""Mirrored is left to right, flipped top to bottom, and turned both, or by 180 degrees."""

ORIENTATIONS: tuple[Orientation, ...] = get_args(Orientation)
EYES: tuple[Eye, ...] = get_args(Eye)

NEAR_CUES, FAR_CUES = 48, 24
SURE = 2.0
"""The log-odds from which an eye is stated."""


def cues(readings: Readings) -> Floats:
    """Left-right differences: first on the disc, then out to 8 radii, where the macula is.

    On the disc they are pallor, vessels and the vessels' direction. Mirroring negates every cue
    and flipping changes none, so a model of them has no side to prefer.
    """
    green = readings.close_up[1]
    planes = (
        green - cv2.blur(green, (25, 25), borderType=cv2.BORDER_REPLICATE),
        dark_lines(green),
        abs(cv2.Sobel(green, -1, 1, 0)) - abs(cv2.Sobel(green, -1, 0, 1)),
    )
    cells = [cv2.resize(plane, (8, 8), interpolation=cv2.INTER_AREA) for plane in planes]
    near = np.array(cells, np.float32)
    near /= near.std((1, 2), keepdims=True) + 1e-6
    return np.concatenate([_lopsided(near, 4), _lopsided(_surroundings(readings)[None], 6)])


def as_built(seen: Eye, orientation: Orientation) -> Eye:
    """The eye that looks like an upright photo of `seen` through this camera."""
    return seen if orientation in ("upright", "flipped") else EYES[1 - EYES.index(seen)]


def upright(widths: Floats, orientation: Orientation) -> Floats:
    """Widths to the right, down, left and up, as an upright photo would have them."""
    orders = {
        "upright": [0, 1, 2, 3],
        "mirrored": [2, 1, 0, 3],
        "flipped": [0, 3, 2, 1],
        "turned": [2, 3, 0, 1],
    }
    return widths[orders[orientation]]


def _surroundings(readings: Readings) -> Floats:
    """(8, 16) cells a disc radius wide: green's log ratio to its mean, and 0 outside the field."""
    disc, whole, side = readings.disc, readings.whole, overview.VIEW.columns
    step, x, y = (
        np.array([disc.radius, disc.x - whole.x, disc.y - whole.y]) * side / 2 / whole.radius
    )
    middle = (side - 1) / 2
    to_overview = np.array([[step, 0, middle + x - 7.5 * step], [0, step, middle + y - 3.5 * step]])
    green, brightest = (
        cv2.warpAffine(plane, to_overview, (16, 8), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        for plane in (readings.overview[1], readings.overview.max(axis=0))
    )
    lit = brightest >= 0.25 * brightest.max()
    shades: Floats = np.log((green + 0.02) / (green[lit].mean() + 0.02)).clip(-0.5, 0.5) * 4 * lit
    return shades


def _lopsided(planes: Floats, columns: int) -> Floats:
    across = planes - planes[:, :, ::-1]
    return (across + across[:, ::-1])[:, :4, :columns].ravel()
