"""Outlined photos held in memory, no larger than training needs them."""

import math
from dataclasses import astuple, dataclass, replace
from functools import cache, cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from cupdisc.clinical.rim import name_sides, side_widths
from cupdisc.geometry.sampling import Frame, Pixels, View, as_input, block_size, sample, shrink
from cupdisc.geometry.shapes import Circle, Floats, outline
from cupdisc.inputs.photo import Photo
from cupdisc_train.data.manifest import Entry, read_entry_photo, read_mask

SURE = 0.9
"""The presence from which a locator's circle serves as a label, with no gate to check it."""

WHOLE_PHOTO = 1000
"""A reach, in disc radii, that leaves nothing out."""


@dataclass(frozen=True)
class Example:
    """`labels` has two channels, disc and cup, each 0 to 255. Edges are (n, 2) points (x, y).

    A view is placed on `around`: the disc, or for crops of a fixed size a circle at its centre.
    With no mask, `disc` is where a locator found one, or took something else for one, and
    `presence` is how sure it was. `teacher_ratio` and `teacher_odds` are what teachers read there,
    and `retest` is another photo of the same eye.
    """

    entry: Entry
    frame: Frame
    labels: Frame
    disc: Circle
    around: Circle
    disc_edge: Floats
    cup_edge: Floats
    presence: float = 1.0
    teacher_ratio: float = math.nan
    teacher_odds: float = math.nan
    retest: "Example | None" = None

    @cached_property
    def rim(self) -> NDArray[np.float32]:
        """Inferior, superior, nasal and temporal widths. With no eye, the last two are NaN."""
        view = View(128, 1.5, angles=72)
        radii = as_input(sample(self.labels, view, self.disc.placement)).sum(-1)
        return np.array(astuple(name_sides(side_widths(radii), self.entry.eye)), np.float32)


@dataclass(frozen=True)
class Extent:
    """Keep what lies within `reach` radii, in pixels about `spacing` radii wide.

    The radius is the disc's, unless `radius` gives it in pixels.
    """

    reach: float
    spacing: float
    radius: float | None = None


@cache  # the runs of one table read each photo once
def load_example(entry: Entry, extent: Extent) -> Example:
    photo = read_entry_photo(entry)
    return make_example(entry, photo, read_mask(entry, photo.width, photo.height), extent)


def make_example(entry: Entry, photo: Photo, mask: Pixels, extent: Extent) -> Example:
    left, top, width, height = cv2.boundingRect(mask)
    margin = max(width, height) // 4  # background, for sampling to repeat past the labels' edge
    inside = np.pad(mask[top : top + height, left : left + width], margin)
    left, top = left - margin, top - margin
    disc = disc_of(inside, left, top)
    around = replace(disc, radius=extent.radius or disc.radius)
    planes = np.dstack([inside > 0, inside > 1]).astype(np.uint8) * np.uint8(255)
    whole = photo.at_scale(block_size(around.radius * extent.spacing))
    frame = shrink(whole, around, extent.reach, extent.spacing)
    return Example(
        entry,
        replace(frame, pixels=frame.pixels.copy()),
        shrink(Frame(planes, 1, left, top), around, extent.reach, extent.spacing),
        disc,
        around,
        _edge(planes[..., 0]) + np.array([left, top]),
        _edge(planes[..., 1]) + np.array([left, top]),
    )


def circle_example(
    entry: Entry, photo: Photo, disc: Circle, presence: float, extent: Extent
) -> Example:
    """For a photo with no mask: the circle stands in for the disc's outline, and has no cup."""
    whole = photo.at_scale(block_size(disc.radius * extent.spacing))
    frame = shrink(whole, disc, extent.reach, extent.spacing)
    no_labels = Frame(np.zeros((1, 1, 2), np.uint8))  # only teachers label such a photo
    edge = outline(disc, np.ones(32))
    frame = replace(frame, pixels=frame.pixels.copy())
    return Example(entry, frame, no_labels, disc, disc, edge, np.empty((0, 2)), presence)


def disc_of(mask: Pixels, left: int = 0, top: int = 0) -> Circle:
    """The circle with the disc's centroid and area, for a mask that starts at (`left`, `top`)."""
    moments = cv2.moments(mask, binaryImage=True)
    area = moments["m00"]
    x, y = moments["m10"] / area, moments["m01"] / area
    return Circle(left + x, top + y, math.sqrt(area / math.pi))


def _edge(plane: Pixels) -> Floats:
    """The outer corners of a region's convex hull, so that extents count whole pixels."""
    contours, _ = cv2.findContours(plane.copy(), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return np.empty((0, 2))
    hull = cv2.convexHull(np.concatenate(contours)).reshape(-1, 2)
    corners: Floats = np.concatenate([hull - 0.5, hull + 0.5])
    return corners
