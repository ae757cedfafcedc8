"""What the networks see: square and polar views of a frame, at a scale set by the disc."""

import math
from dataclasses import dataclass, field
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from cupdisc.geometry.orientation import UPRIGHT, Axes
from cupdisc.geometry.shapes import Box, Circle, Floats, directions
from cupdisc.tracing import hypot, log2, traceable

Pixels = NDArray[np.uint8]
Affine = tuple[tuple[float, float, float], tuple[float, float, float]]
"""A 2x3 matrix, by rows."""

TAPS = 2
"""Bilinear samples averaged into a pixel: along each axis of a square, or across a polar ray."""

SPARSE = 5
"""Taps this many pixels apart take the nearest pixel, which reads half as much of the frame."""

DETAIL = 3 / 128
"""Around the disc, pixels are averaged into blocks no wider than about this, in disc radii."""

_FROM_YUV = np.array([[1.164, 0, 1.596], [1.164, -0.391, -0.813], [1.164, 2.018, 0]])
_BT601 = np.column_stack([_FROM_YUV, _FROM_YUV @ (-16, -128, -128)])
"""From Y, U and V in the video range to RGB, as OpenCV converts NV12."""


@dataclass(frozen=True)
class Frame:
    """A photo, or a part of one, at full or reduced size.

    `pixels` is (rows, columns, channels) uint8. A photo's channels are RGB unless `bgr`, and for
    the GPU back end its array may be on the GPU. The centre of `pixels[row, column]` lies at
    `(left + scale * column, top + scale * row)` in the photo. With `chroma`, a frame of its own
    of U and V, `pixels` is (rows, columns) luma. `axes` are those of its `surround`.
    """

    pixels: Pixels
    scale: int = 1
    left: float = 0.0
    top: float = 0.0
    bgr: bool = False
    chroma: "Frame | None" = None
    axes: Axes = UPRIGHT

    def cut(self, rows: slice, columns: slice) -> "Frame":
        """A part of the frame, in its place. The slices start at 0 or later."""
        left, top = self.left + self.scale * columns.start, self.top + self.scale * rows.start
        pixels = self.pixels[rows, columns]
        return Frame(pixels, self.scale, left, top, self.bgr, self.chroma, self.axes)

    def within(self, box: Box) -> "Frame":
        """The part in a box of the photo, or the nearest pixel to it."""
        (rows, columns), scale = self.pixels.shape[:2], self.scale
        top, bottom = round((box.top - self.top) / scale), round((box.bottom - self.top) / scale)
        left, right = round((box.left - self.left) / scale), round((box.right - self.left) / scale)
        return self.cut(_span(top, bottom, rows), _span(left, right, columns))

    @property
    def box(self) -> Box:
        """What `within` needs to cut the same part from the photo at a finer scale."""
        rows, columns = self.pixels.shape[:2]
        left, top = self.left - (self.scale - 1) / 2, self.top - (self.scale - 1) / 2
        return Box(left, top, left + self.scale * columns, top + self.scale * rows)

    @property
    @traceable
    def surround(self) -> Circle:
        """The circle whose bounding square just holds the frame."""
        (rows, columns), (across, down) = self.pixels.shape[:2], self.axes
        return Circle(
            self.left + self.scale * (columns - 1) / 2,
            self.top + self.scale * (rows - 1) / 2,
            self.scale * max(columns / hypot(*across), rows / hypot(*down)) / 2,
            self.axes,
        )


@dataclass(frozen=True)
class View:
    """A grid of sample points that reaches `reach` radii from a circle's centre.

    With `angles` of 0 it is a square of `columns` a side. Otherwise it is polar: a row for each of
    `directions(angles)`, with `wrap` rows repeated at each end, and `columns` samples along a ray.
    """

    columns: int
    reach: float
    angles: int = 0
    wrap: int = 0

    @property
    def rows(self) -> int:
        return self.angles + 2 * self.wrap if self.angles else self.columns

    @property
    def spacing(self) -> float:
        """The distance between two columns, in radii."""
        return self.reach / self.columns * (1 if self.angles else 2)

    @property
    def detail(self) -> float:
        """The width, in radii, of the blocks that a view of the disc is sampled from."""
        return min(self.spacing, DETAIL)


@traceable
def block_size(pixels_per_sample: float) -> int:
    """The power of two, from 1 up, that is nearest to the number of pixels between two samples."""
    block: int = 2 ** max(0, math.floor(log2(pixels_per_sample) + 0.5))
    return block


def shrink(frame: Frame, around: Circle, reach: float, spacing: float) -> Frame:
    """The part of a frame within `reach` radii, averaged down to pixels about `spacing` radii wide.

    The blocks are powers of two on the photo's own grid, like those of a reduced JPEG decode, so a
    file and the same photo in memory give the networks the same picture.
    """
    rows, columns = frame.pixels.shape[:2]
    block = _no_larger_than_frame(block_size(around.radius * spacing / frame.scale), rows, columns)

    def span(offset: float, radius: float, length: int) -> slice:
        centre, half = offset / frame.scale / block, radius * reach / frame.scale / block + 2
        blocks = _span(math.floor(centre - half), math.ceil(centre + half), length // block)
        return slice(blocks.start * block, blocks.stop * block)

    across, down = around.half_size
    part = frame.cut(
        span(around.y - frame.top, down, rows), span(around.x - frame.left, across, columns)
    )
    pixels, inset = block_means(part.pixels, block), frame.scale * (block - 1) / 2
    chroma = frame.chroma and shrink(frame.chroma, around, reach, spacing)
    return Frame(
        pixels, frame.scale * block, part.left + inset, part.top + inset, frame.bgr, chroma
    )


@traceable
def sample(frame: Frame, view: View, placement: Floats) -> Pixels:
    """A (view.rows, view.columns, channels) uint8 view, RGB. Past the frame, its edge is repeated.

    `placement` is a (2, 3) affine map from the view's radii to the photo: see `Circle.placement`.
    """
    (xx, xy, x), (yx, yy, y) = (placement / frame.scale).tolist()
    x, y = x - frame.left / frame.scale, y - frame.top / frame.scale
    sparse = not view.angles and hypot(xx, xy) * (view.spacing / TAPS) >= SPARSE
    pixels = resample(frame.pixels, view, ((xx, xy, x), (yx, yy, y)), bool(sparse))
    if frame.chroma:
        yuv = cv2.merge([pixels, sample(frame.chroma, view, placement)])
        return np.asarray(cv2.transform(yuv, _BT601), np.uint8)
    if frame.bgr or pixels.shape[2:] == (4,):
        order = cv2.COLOR_BGRA2RGB if frame.bgr else cv2.COLOR_RGBA2RGB
        return np.asarray(cv2.cvtColor(pixels, order), np.uint8)
    return pixels


@traceable
def block_means(pixels: Pixels, block: int) -> Pixels:
    """`block` is a power of two that divides both sides."""
    for _ in range(block.bit_length() - 1):  # OpenCV halves three times as fast as it quarters
        pixels = _average(pixels, pixels.shape[0] // 2, pixels.shape[1] // 2)
    return pixels


@traceable
def resample(pixels: Pixels, view: View, to_pixels: Affine, nearest: bool) -> Pixels:
    """The means of the taps at `tap_points`, which `to_pixels` takes to columns and rows."""
    if view.angles:
        across, down = cv2.split(cv2.transform(tap_points(view), np.array(to_pixels)))
        taps = cv2.remap(pixels, across, down, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    else:
        step = view.spacing / TAPS
        first = step / 2 - view.reach
        taps = cv2.warpAffine(
            pixels if pixels.size > 4 else pixels.repeat(2, 0),  # OpenCV 4.5 refuses a single pixel
            np.array([[x * step, y * step, at + (x + y) * first] for x, y, at in to_pixels]),
            (view.columns * TAPS, view.rows * TAPS),
            flags=(cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR) | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
    return _average(taps, view.rows, view.columns)


@traceable
def as_input(pixels: Pixels) -> NDArray[np.float32]:
    """A (rows, columns, channels) view as networks take it: channels first, float32, 0 to 1."""
    return np.multiply(pixels.transpose(2, 0, 1), np.float32(1 / 255), order="C")


@dataclass(frozen=True)
class DiscViews:
    """A frame's views of one disc, as networks take them.

    Each is sampled once, when it is first asked for. Views of one detail share their blocks,
    as far out as `reach` radii.
    """

    frame: Frame
    disc: Circle
    reach: float
    blocks: dict[tuple[float, float], Frame] = field(default_factory=dict)
    sampled: dict[View, Floats] = field(default_factory=dict)

    def __getitem__(self, view: View) -> Floats:
        if view not in self.sampled:
            if (extent := (max(self.reach, view.reach), view.detail)) not in self.blocks:
                self.blocks[extent] = _with_alpha(shrink(self.frame, self.disc, *extent))
            pixels = sample(self.blocks[extent], view, self.disc.placement)
            self.sampled[view] = as_input(pixels)
        return self.sampled[view]


def view_of(frame: Frame, disc: Circle, view: View) -> Floats:
    """One view of the disc, as a network takes it."""
    return DiscViews(frame, disc, view.reach)[view]


@traceable
def _span(start: int, stop: int, length: int) -> slice:
    """The part of this range that lies from 0 to `length`, or else the nearest place to it."""
    first = min(max(start, 0), length - 1)
    return slice(first, min(max(stop, first + 1), length))


@traceable
def _no_larger_than_frame(block: int, rows: int, columns: int) -> int:
    largest: int = 2 ** math.floor(log2(min(rows, columns) + 0.5))
    return min(block, largest)


def _with_alpha(frame: Frame) -> Frame:
    """OpenCV samples four channels twice as fast as three."""
    if frame.pixels.shape[2:] != (3,):
        return frame
    pixels = np.asarray(cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2RGBA), np.uint8)
    return Frame(pixels, frame.scale, frame.left, frame.top, frame.bgr)


def _average(pixels: "cv2.typing.MatLike", rows: int, columns: int) -> Pixels:
    """To half or all of each side. At exactly a half, bilinear is the mean, and is the fastest."""
    return np.asarray(cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_LINEAR), np.uint8)


@cache
def tap_points(view: View) -> NDArray[np.float32]:
    """Where `sample` reads, as (x, y) in radii: (rows * TAPS, columns, 2) for a polar view.

    A square has TAPS times the columns too.
    """
    if not view.angles:
        steps = (np.arange(view.columns * TAPS) + 0.5) * view.spacing / TAPS - view.reach
        return np.dstack(np.meshgrid(steps, steps)).astype(np.float32)
    rays = np.arange(-view.wrap * TAPS, (view.angles + view.wrap) * TAPS)
    unit = directions(view.angles * TAPS).take(rays, axis=0, mode="wrap")
    distances = (np.arange(view.columns) + 0.5) * view.spacing
    return (unit[:, None, :] * distances[None, :, None]).astype(np.float32)
