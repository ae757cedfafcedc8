"""Circles, outlines and ellipses.

Coordinates are pixels of the upright, full-size photo: x to the right, y down, and the centre of
the top-left pixel at (0, 0). Angles run from +x towards +y.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Circle:
    x: float
    y: float
    radius: float

    @property
    def placement(self) -> Floats:
        """The (2, 3) affine map that takes the unit circle to this one."""
        return np.array([[self.radius, 0.0, self.x], [0.0, self.radius, self.y]])

    def inner(self, x: float, y: float, radius: float) -> "Circle":
        """A circle given in radii of this one and from its centre."""
        return Circle(self.x + x * self.radius, self.y + y * self.radius, radius * self.radius)


@dataclass(frozen=True)
class Box:
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class Ellipse:
    """Centre, full axis lengths, and the major axis's angle in degrees, from 0 up to 180."""

    x: float
    y: float
    major: float
    minor: float
    angle: float

    @property
    def width(self) -> float:
        turn = math.radians(self.angle)
        return math.hypot(self.major * math.cos(turn), self.minor * math.sin(turn))

    @property
    def height(self) -> float:
        turn = math.radians(self.angle)
        return math.hypot(self.major * math.sin(turn), self.minor * math.cos(turn))

    @property
    def area(self) -> float:
        return math.pi * self.major * self.minor / 4

    def covers(self, x: Floats, y: Floats) -> NDArray[np.bool_]:
        """Whether each point lies inside. `x` and `y` broadcast together."""
        cos, sin = math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))
        along = (x - self.x) * cos + (y - self.y) * sin
        across = (y - self.y) * cos - (x - self.x) * sin
        inside: NDArray[np.bool_] = (along / self.major) ** 2 + (across / self.minor) ** 2 <= 0.25
        return inside


@cache
def directions(count: int) -> Floats:
    """(count, 2) unit vectors (x, y), each through the middle of one of `count` equal sectors."""
    angles = (np.arange(count) + 0.5) * (2 * np.pi / count)
    rays = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    rays.flags.writeable = False
    return rays


def outline(around: Circle, radii: Floats) -> Floats:
    """(n, 2) points (x, y) from (n,) radii along `directions(n)`, in radii of `around`."""
    points: Floats = directions(len(radii)) * (radii[:, None] * around.radius)
    points += (around.x, around.y)
    return points


def fit_ellipse(around: Circle, radii: Floats) -> Ellipse:
    """The ellipse with the centroid, area and elongation of the region inside `outline`.

    The moments are integrated sector by sector, so a few dozen rays lose none of the area that a
    polygon through them would, and a least-squares fit's failures cannot occur.
    """
    rays = directions(len(radii))
    lengths = np.maximum(radii.astype(np.float64), 1e-3)
    squares = lengths * lengths
    mass = float(squares.sum()) / 2
    x, y = ((squares * lengths) @ rays / (3 * mass)).tolist()
    (xx, xy), (_, yy) = ((rays.T * squares**2) @ rays / (4 * mass)).tolist()
    xx, xy, yy = xx - x * x, xy - x * y, yy - y * y
    middle, spread = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
    stretch = ((middle + spread) / max(middle - spread, 1e-6 * middle)) ** 0.25
    circle = around.inner(x, y, math.sqrt(2 * mass / len(radii)))
    angle = math.degrees(math.atan2(2 * xy, xx - yy) / 2) % 180
    return Ellipse(
        circle.x, circle.y, 2 * circle.radius * stretch, 2 * circle.radius / stretch, angle
    )
