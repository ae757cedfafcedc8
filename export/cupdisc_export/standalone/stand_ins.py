"""ONNX operators for what the runtime leaves to OpenCV and to `math`.

Pixels are rounded where OpenCV rounds them, so that the networks see the same views.
"""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cupdisc import tracing
from cupdisc.geometry import border, sampling
from cupdisc.geometry.sampling import TAPS, Affine, View, tap_points
from cupdisc_export.standalone.symbols import BYTE, FLOAT, INDEX, Symbol


@dataclass(frozen=True)
class Window:
    """A frame's pixels: a part of a (rows, columns, 3) uint8 `picture`, which is not copied."""

    picture: Symbol
    top: Any
    left: Any
    shape: tuple[Any, Any]

    @classmethod
    def on(cls, picture: Symbol) -> "Window":
        rows, columns, _ = picture.apply("Shape", kind=INDEX, shape=(3,)).cast(FLOAT)
        return cls(picture, 0, 0, (rows, columns))

    def __getitem__(self, part: tuple[slice, slice]) -> "Window":
        rows, columns = (span.stop - span.start for span in part)
        top, left = self.top + part[0].start, self.left + part[1].start
        return Window(self.picture, top, left, (rows, columns))

    def copy(self) -> Symbol:
        indices, (rows, columns) = self.picture.graph.indices, self.shape
        starts, stops = [self.top, self.left], [self.top + rows, self.left + columns]
        return self.picture.apply("Slice", indices(starts), indices(stops))


def block_means(window: Window, block: Symbol) -> Window:
    (rows, columns), indices = (side // block for side in window.shape), block.graph.indices

    def shaped(values: Symbol, *lengths: Any) -> Symbol:
        return values.apply("Reshape", indices(lengths), shape=(None,) * len(lengths))

    # ONNX Runtime sums quickly only over an axis that has a long one after it.
    strips = shaped(window.copy().cast(FLOAT), rows, block, -1).sum(1)
    sums = shaped(strips.apply("Transpose"), columns, block, -1).sum(1)
    means = sums.apply("Div", block * block).apply("Add", 0.5).cast(BYTE)
    picture = shaped(means, columns, 3, rows).apply("Transpose", perm=(2, 0, 1))
    return Window(picture, 0, 0, (rows, columns))


def resample(window: Window, view: View, to_pixels: Affine, nearest: bool) -> Symbol:
    """Unlike the runtime's, the view is already channels first and float32."""
    taps = (_nearest if nearest else _bilinear)(window, view, to_pixels)
    size, shape = (TAPS, 1 if view.angles else TAPS), (1, 3, view.rows, view.columns)
    means = taps.apply("AveragePool", shape=shape, kernel_shape=size, strides=size)
    return _rounded(means)[0]


def _nearest(window: Window, view: View, to_pixels: Affine) -> Symbol:
    """(1, 3, rows, columns) taps of a square view. No other pixel of the frame is read."""
    picture, steps = window.picture, tap_points(view)[0, :, 0]
    graph, side = picture.graph, len(steps)
    across, down = graph.symbol(steps[None]), graph.symbol(steps[:, None])
    x, y = (
        (round(across * xs + down * ys + at).maximum(0).minimum(length - 1) + start).cast(INDEX)
        for (xs, ys, at), length, start in zip(
            to_pixels, window.shape[::-1], (window.left, window.top), strict=True
        )
    )
    places = y * picture.apply("Shape", kind=INDEX, shape=(1,), start=1, end=2) + x
    listed = picture.apply("Reshape", graph.indices([-1, 3]), shape=(None, 3))
    taps = listed.apply("Gather", places, shape=(side, side, 3))
    return taps[None].apply("Transpose", shape=(1, 3, side, side), perm=(0, 3, 1, 2)).cast(FLOAT)


def _bilinear(window: Window, view: View, to_pixels: Affine) -> Symbol:
    """(1, 3, rows, columns) taps. Only the part of the frame that they lie in becomes float."""
    graph, spans, to_grid = window.picture.graph, [], []
    for (xs, ys, at), length in zip(to_pixels, window.shape[::-1], strict=True):
        centre, half = graph.symbol(at), (abs(xs) + abs(ys)) * view.reach
        first = (centre - half).apply("Floor").maximum(0).minimum(length - 1)
        stop = ((centre + half).apply("Floor") + 2).maximum(first + 1).minimum(length)
        spans.append(slice(first, stop))
        scale = 2 / (stop - first)  # GridSample's coordinates run from -1 to 1, edge to edge
        to_grid.append((xs * scale, ys * scale, (centre - first + 0.5) * scale - 1))
    part = window[spans[1], spans[0]].copy().apply("Transpose", perm=(2, 0, 1))
    planes = part.apply("Unsqueeze", graph.indices([0]), shape=(1, 3, None, None)).cast(FLOAT)
    points = tap_points(view)
    homogeneous = np.dstack([points, np.ones(points.shape[:2])]).reshape(-1, 3)
    grid = graph.symbol(homogeneous) @ list(zip(*to_grid, strict=True))
    shape = (1, 3, *points.shape[:2])
    taps = planes.apply(
        "GridSample", grid.reshape(1, *points.shape), shape=shape, padding_mode="border"
    )
    return _rounded(taps)


def _rounded(values: Symbol) -> Symbol:
    """Halves go up."""
    return values.apply("Add", 0.5).apply("Floor")


def bounding_rectangle(mask: Symbol) -> tuple[Symbol, ...]:
    side = len(mask)
    columns, rows = (mask.cast(FLOAT).max(axis) for axis in (0, 1))
    right, bottom = ((each * np.arange(1, side + 1)).max() for each in (columns, rows))
    left, top = (side - (each * np.arange(side, 0, -1)).max() for each in (columns, rows))
    left, top = left.minimum(right), top.minimum(bottom)
    return left, top, right - left, bottom - top


def _elementwise(function: Callable[[float], float], operator: str, value: Any) -> Any:
    return value.apply(operator) if isinstance(value, Symbol) else function(value)


def _hypot(*sides: Any) -> Any:
    return tracing.sqrt(sum(side * side for side in sides))


def _atan2(y: Symbol, x: Symbol) -> Any:
    if x == 0:
        return math.pi / 2 if y > 0 else -math.pi / 2 if y < 0 else 0.0
    return (y / x).apply("Atan") + (0 if x > 0 else math.pi if y >= 0 else -math.pi)


_OPERATORS = {
    math.cos: "Cos",
    math.sin: "Sin",
    math.exp: "Exp",
    math.sqrt: "Sqrt",
    math.tanh: "Tanh",
}

STAND_INS: dict[Any, Callable[..., Any]] = {
    inspect.unwrap(sampling.block_means): block_means,
    inspect.unwrap(sampling.resample): resample,
    inspect.unwrap(sampling.as_input): lambda view: view * (1 / 255),
    inspect.unwrap(border.bounding_rectangle): bounding_rectangle,
    math.atan2: _atan2,
    math.degrees: lambda angle: angle * (180 / math.pi),
    math.radians: lambda angle: angle * (math.pi / 180),
    math.dist: lambda one, other: _hypot(*(a - b for a, b in zip(one, other, strict=True))),
    math.hypot: _hypot,
    math.log2: lambda value: _elementwise(math.log, "Log", value) / math.log(2),
    **{each: partial(_elementwise, each, operator) for each, operator in _OPERATORS.items()},
}
