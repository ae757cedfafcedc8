"""Samples for the locator: whole photos, crops and borders, with and without a disc."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cupdisc.geometry.sampling import Frame, Pixels, View, as_input, sample
from cupdisc.geometry.shapes import Circle, Floats
from cupdisc_train.data.atrophy import with_atrophy
from cupdisc_train.data.close_ups import Sample
from cupdisc_train.data.examples import Example
from cupdisc_train.data.faults import degrade, to_grey
from cupdisc_train.data.negatives import cover, synthetic_negative
from cupdisc_train.data.placement import QUARTER_TURN, Jitter, into_view, misplace, turn

WIDEST_BORDER = 4.0
"""How many times as wide as its picture a frame may be. The pipeline cuts plain borders away."""


def locator_sample(
    example: Example, wide: View, near: View, faults: float, rng: Generator, augment: bool
) -> Sample:
    """Both of the locator's views, each with its target: (present, x, y, radius) in its radii."""
    if augment:
        if example.entry.shows == "disc":
            example = replace(example, frame=with_atrophy(example.frame, example, faults, rng))
        passes = _wide(example, wide, faults, rng), _near(example, near, faults, rng)
    else:
        guess = misplace(example.disc, 0.1, 0.08, rng)
        passes = (
            _pass(example, example.frame, wide, example.frame.surround.placement),
            _pass(example, example.frame, near, guess.placement),
        )
    return {
        "wide": as_input(passes[0][0]),
        "wide_target": passes[0][1],
        "near": as_input(passes[1][0]),
        "near_target": passes[1][1],
    }


def _pass(example: Example, frame: Frame, view: View, placement: Floats) -> tuple[Pixels, Floats]:
    disc = example.disc
    ((x, y),) = into_view(placement, np.array([[disc.x, disc.y]]))
    radius = disc.radius / np.sqrt(abs(np.linalg.det(placement[:, :2])))
    rows, columns = frame.pixels.shape[:2]
    in_frame = (
        0 <= disc.x - frame.left < columns * frame.scale
        and 0 <= disc.y - frame.top < rows * frame.scale
    )
    present = example.entry.shows == "disc" and in_frame and max(abs(x), abs(y)) < view.reach
    return sample(frame, view, placement), np.array([present, x, y, radius], np.float32)


def _negative(view: View, rng: Generator) -> tuple[Pixels, Floats]:
    return synthetic_negative(view.columns, rng), np.array([0, 0, 0, 1], np.float32)


def _wide(example: Example, view: View, faults: float, rng: Generator) -> tuple[Pixels, Floats]:
    kind = rng.random()
    if kind < 0.02:
        return _negative(view, rng)
    disc, whole = example.disc, example.frame.surround
    frame = example.frame
    if kind < 0.1:  # a badly aimed camera
        frame = window(frame, elsewhere(example, rng), whole.radius * rng.uniform(0.3, 0.9), rng)
    elif kind < 0.36:  # a crop, down to one that the disc almost fills
        half = disc.radius * np.exp(
            rng.uniform(np.log(1.1), np.log(max(whole.radius / disc.radius, 1.2)))
        )
        x, y = rng.uniform(-0.7, 0.7, 2) * (half / disc.radius - 1)
        frame = window(frame, disc.inner(x, y, 1), half, rng)
    circle = frame.surround
    bordered = kind > 0.76 or rng.random() < 0.06
    if bordered:
        growth = WIDEST_BORDER ** rng.random()
        x, y = rng.uniform(-1, 1, 2) * (growth - 0.9)
        circle = circle.inner(x, y, growth)
    placement = _turned(misplace(circle, 0.02, 0.03, rng), rng)
    pixels, target = _pass(example, frame, view, placement)
    if bordered and rng.random() < 0.2:
        pixels, bordered = _as_widefield(pixels, target, example, view, faults, rng), False
    if rng.random() < (0.05 if bordered else 0.3):
        pixels = _surrounded(pixels, target, view, rng)
    radius = min(float(target[3]) / view.spacing, 30)
    pixels = _degraded(pixels, radius, faults * (0.4 if bordered else 1), rng)
    if bordered and rng.random() < 0.75:
        pixels = np.where(_inside(frame, view, placement), pixels, border_colour(rng))
    return pixels, target


def _as_widefield(
    pixels: Pixels, target: Floats, example: Example, view: View, faults: float, rng: Generator
) -> Pixels:
    """More retina in place of the dark around the field, often lit by a red and a green laser."""
    periphery = sample(example.frame, view, elsewhere(example, rng).inner(0, 0, 2).placement)
    lit = cv2.erode((pixels.max(2) > 20).astype(np.float32), np.ones((5, 5)))
    centre = ((target[1:3] + view.reach) / view.spacing).astype(int).tolist()
    cv2.circle(lit, centre, round(target[3] / view.spacing) + 3, [1], cv2.FILLED)
    share = cv2.blur(lit, (5, 5))
    picture = cv2.blendLinear(pixels, periphery, share, 1 - share)
    lasers = rng.random() < 0.7 * faults
    gains = (rng.uniform(0.5, 1), rng.uniform(0.9, 1.6), 0) if lasers else (1, 1, 1)
    return np.asarray(cv2.transform(picture, np.diag(gains).astype(float)), np.uint8)


def border_colour(rng: Generator) -> Pixels:
    """(3,): black, white, a grey, or any colour."""
    colours = np.zeros(3), np.full(3, 255), np.full(3, rng.uniform(0, 255)), rng.uniform(0, 255, 3)
    return np.asarray(colours[rng.choice(4, p=(0.3, 0.35, 0.25, 0.1))], np.uint8)


def _inside(frame: Frame, view: View, placement: Floats) -> NDArray[np.bool_]:
    """(rows, columns, 1): which pixels of a square view lie in the frame."""
    steps = (np.arange(view.columns) + 0.5) * view.spacing - view.reach
    x, y = (across * steps + down * steps[:, None] + at for across, down, at in placement)
    centre, (rows, columns) = frame.surround, frame.pixels.shape[:2]
    inside: NDArray[np.bool_] = abs(x - centre.x) < columns * frame.scale / 2
    inside &= abs(y - centre.y) < rows * frame.scale / 2
    return inside[..., None]


def _turned(circle: Circle, rng: Generator) -> Floats:
    placement = turn(circle, Jitter(stretch=0.05), rng)
    return placement @ QUARTER_TURN if rng.random() < 0.06 else placement


def _degraded(pixels: Pixels, radius: float, faults: float, rng: Generator) -> Pixels:
    """Grey more often than for the other networks: an infrared viewfinder aims by the locator."""
    if rng.random() < 0.1 * faults:
        pixels = np.asarray(to_grey(pixels, radius, rng), np.uint8)
    return degrade(pixels, radius, faults, rng)


def _near(example: Example, view: View, faults: float, rng: Generator) -> tuple[Pixels, Floats]:
    kind = rng.random()
    if kind < 0.05:
        return _negative(view, rng)
    frame = example.frame
    circle = misplace(example.disc, *((0.15, 0.13) if rng.random() < 0.85 else (0.35, 0.3)), rng)
    if kind < 0.17:
        circle = elsewhere(example, rng)
    elif kind < 0.33:
        frame = window(frame, example.disc, example.disc.radius * rng.uniform(1.1, 2), rng)
    pixels, target = _pass(example, frame, view, _turned(circle, rng))
    if kind > 0.84 and target[0]:  # an edge beside the disc is no fault, but one across it is
        target[0] *= kind > 0.92
        share = rng.uniform(-0.4, 0) if target[0] else rng.uniform(0.17, 0.6)
        x, y = (target[1:3] + view.reach) / view.spacing - 0.5
        pixels = cover(
            pixels, Circle(x, y, target[3] / view.spacing), share, rng.uniform(0, 2 * np.pi), rng
        )
    return _degraded(pixels, 1 / view.spacing, faults, rng), target


def elsewhere(example: Example, rng: Generator) -> Circle:
    """A spot away from the disc, likelier a bright one, since those are mistaken for it."""
    frame, disc = example.frame, example.disc
    cells = rng.integers(0, frame.pixels.shape[1::-1], (24, 2))
    points = cells * frame.scale + np.array([frame.left, frame.top])
    radius = disc.radius * np.exp(rng.normal(-0.1, 0.35))
    far = np.hypot(*(points - (disc.x, disc.y)).T) > 3 * radius + disc.radius / 2
    if not far.any():
        return misplace(disc, 0.15, 0.13, rng)
    brightness = frame.pixels[cells[:, 1], cells[:, 0]].sum(axis=1) + 1.0
    x, y = points[np.argmax(far * brightness * rng.random(len(far)) ** rng.uniform(0, 1))]
    return Circle(x, y, radius)


def window(frame: Frame, centre: Circle, half: float, rng: Generator) -> Frame:
    """A cut from the frame, `half` from its centre to its nearer sides, square or oblong."""
    halves = half * rng.permutation([1, 1 if rng.random() < 0.5 else rng.uniform(1, 1.5)])
    middle = np.array([centre.x - frame.left, centre.y - frame.top])
    size = np.array(frame.pixels.shape[1::-1])
    first = np.clip((middle - halves) / frame.scale, 0, size - 2).astype(int)
    (left, top), (right, bottom) = (
        first,
        np.maximum((middle + halves) / frame.scale, first + 2).astype(int),
    )
    return frame.cut(slice(top, bottom), slice(left, right))


def _surrounded(pixels: Pixels, target: Floats, view: View, rng: Generator) -> Pixels:
    """The view seen through a round field stop that spares the disc, perhaps with burnt-in text."""
    side = view.columns
    centre = rng.normal(side / 2, side / 20, 2)
    disc = (target[1:3] + view.reach) / view.spacing
    spared = np.hypot(*(disc - centre)) + 1.2 * target[3] / view.spacing if target[0] else 0
    field = np.zeros((side, side), np.uint8)
    cv2.circle(
        field,
        centre.astype(int).tolist(),
        int(max(spared, side * rng.uniform(0.28, 0.55))),
        [1],
        cv2.FILLED,
    )
    kind = rng.random()
    outside = (
        synthetic_negative(side, rng)
        if kind < 0.3
        else np.full_like(pixels, 255 if kind < 0.6 else 0)
    )
    for _ in range(rng.integers(0, 4)):
        text, corner = str(rng.integers(10**7)), rng.integers(0, side, 2).tolist()
        cv2.putText(
            outside,
            text,
            corner,
            cv2.FONT_HERSHEY_PLAIN,
            rng.uniform(0.4, 0.9),
            [rng.uniform(0, 255)] * 3,
        )
    return np.asarray(cv2.copyTo(pixels, field, outside), np.uint8)
