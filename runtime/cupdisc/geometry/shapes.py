"""Circles, outlines and ellipses.

Coordinates are pixels of the upright, full-size photo: x to the right, y down, and the centre of
the top-left pixel at (0, 0). Angles run from +x towards +y.
"""

import math
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.typing import NDArray

from cupdisc.geometry.orientation import UPRIGHT, Axes
from cupdisc.tracing import atan2, cos, degrees, hypot, radians, sin, sqrt, traceable

Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Circle:
    """A circle on the retina, in the photo's pixels.

    In a photo that is turned or stretched, `axes` say how. A view of the circle undoes that.
    """

    x: float
    y: float
    radius: float
    axes: Axes = field(default=UPRIGHT, repr=False)

    @property
    def placement(self) -> Floats:
        """The (2, 3) affine map that takes the unit circle to this one."""
        ((xx, xy), (yx, yy)), radius = self.axes, self.radius
        return np.array([[radius * xx, radius * xy, self.x], [radius * yx, radius * yy, self.y]])

    @property
    def half_size(self) -> tuple[float, float]:
        """Half of its width and of its height in the photo."""
        across, down = self.axes
        return self.radius * hypot(*across), self.radius * hypot(*down)

    def inner(self, x: float, y: float, radius: float) -> "Circle":
        """A circle given in radii of this one and from its centre, on the upright retina."""
        ((xx, xy), (yx, yy)), size = self.axes, self.radius
        across, down = xx * x + xy * y, yx * x + yy * y
        return Circle(self.x + across * size, self.y + down * size, radius * size, self.axes)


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
        turn = radians(self.angle)
        return hypot(self.major * cos(turn), self.minor * sin(turn))

    @property
    def height(self) -> float:
        turn = radians(self.angle)
        return hypot(self.major * sin(turn), self.minor * cos(turn))

    @property
    def area(self) -> float:
        return math.pi * self.major * self.minor / 4

    def covers(self, x: Floats, y: Floats) -> NDArray[np.bool_]:
        """Whether each point lies inside. `x` and `y` broadcast together."""
        turn = radians(self.angle)
        along = (x - self.x) * cos(turn) + (y - self.y) * sin(turn)
        across = (y - self.y) * cos(turn) - (x - self.x) * sin(turn)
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
    """(..., n, 2) points (x, y) from (..., n) radii along `directions(n)`, in radii of `around`."""
    points: Floats = (directions(radii.shape[-1]) * radii[..., None]) @ around.placement[:, :2].T
    points += (around.x, around.y)
    return points


def fit_ellipses(around: Circle, radii: Floats) -> list[Ellipse]:
    """For each row of (n, rays) radii, the ellipse with its centroid, area and elongation.

    The moments are integrated sector by sector, so a few dozen rays lose none of the area that a
    polygon through them would, and a least-squares fit's failures cannot occur.
    """
    lengths = np.maximum(radii, 1e-3, dtype=np.float64)
    squares = lengths * lengths
    powers = np.concatenate([squares, squares * lengths, squares * squares], axis=1)
    return [_from_moments(around, *row) for row in (powers @ _moments(radii.shape[1])).tolist()]


@cache
def _moments(rays: int) -> Floats:
    """(3 * rays, 6): from radii to the power of 2, 3 and 4, to the arguments of `_from_moments`."""
    x, y = directions(rays).T
    weights = np.zeros((3, rays, 6))
    weights[0, :, 0] = 1
    weights[1, :, 1:3] = np.column_stack([x, y]) * 2 / 3
    weights[2, :, 3:] = np.column_stack([x * x, x * y, y * y]) / 2
    return weights.reshape(-1, 6) / rays


@traceable
def _from_moments(around: Circle, area: float, *moments: float) -> Ellipse:
    """The integrals of 1, x, y, xx, xy and yy over a region, each divided by pi."""
    x, y, xx, xy, yy = (moment / area for moment in moments)
    xx, xy, yy = xx - x * x, xy - x * y, yy - y * y
    (a, b), (c, d) = around.axes
    xx, xy, yy = (
        a * a * xx + 2 * a * b * xy + b * b * yy,
        a * c * xx + (a * d + b * c) * xy + b * d * yy,
        c * c * xx + 2 * c * d * xy + d * d * yy,
    )
    middle, spread = (xx + yy) / 2, hypot((xx - yy) / 2, xy)
    stretch = ((middle + spread) / max(middle - spread, 1e-6 * middle)) ** 0.25
    circle = around.inner(x, y, sqrt(area))
    angle = degrees(atan2(2 * xy, xx - yy) / 2) % 180
    return Ellipse(
        circle.x, circle.y, 2 * circle.radius * stretch, 2 * circle.radius / stretch, angle
    )
