"""The synthetic faults that the gate learns from, each from slight to hopeless.

Each takes RGB pixels around a disc, the disc in those pixels, and a level from 0 to 1.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from cupdisc.clinical.reasons import Reason
from cupdisc.geometry.shapes import Circle, Floats
from cupdisc_train.data.faults import Picture, reduce_palette, streaked, through_jpeg, with_noise
from cupdisc_train.data.negatives import cover


@dataclass(frozen=True)
class Spoiled:
    """A picture is `hopeless` if no ratio read from it deserves trust, even one that is right.

    `disc` is where a locator would then see the disc, if that has moved.
    """

    picture: Picture
    hopeless: bool = False
    disc: Circle | None = None


Fault = Callable[[Picture, Circle, float, Generator], Spoiled]


def _between(low: float, high: float, level: float) -> float:
    return float(low * (high / low) ** level)


def _distances(picture: Picture, x: float, y: float, squash: float = 1.0) -> Floats:
    down, across = (np.arange(side, dtype=np.float32) for side in picture.shape[:2])
    return np.hypot((across - x) * squash, (down[:, None] - y) / squash).astype(np.float32)


def _veiled(picture: Picture, share: float, rng: Generator) -> Picture:
    colour = rng.uniform(70, 220) * rng.uniform((0.9, 0.55, 0.2), 1) + rng.normal(0, 4, (2, 2, 3))
    veil = cv2.resize(colour.clip(0, 255).astype(np.uint8), picture.shape[1::-1])
    return cv2.addWeighted(picture, 1 - share, veil, share, 0)


def _defocus(picture: Picture, disc: Circle, level: float, rng: Generator) -> Spoiled:
    """Often behind a cataract's veil, and with the sensor's noise, which stays sharp."""
    sigma = _between(0.025, 0.28, level)
    picture = cv2.GaussianBlur(picture, (0, 0), sigma * disc.radius)
    if rng.random() < 0.4:
        picture = _veiled(picture, rng.uniform(0, 0.7), rng)
    return Spoiled(with_noise(picture, rng.exponential(1.2), rng), sigma > 0.11)


def _shake(picture: Picture, disc: Circle, level: float, rng: Generator) -> Spoiled:
    length = _between(0.1, 1.3, level)
    shaken = streaked(picture, length * disc.radius, rng)
    return Spoiled(with_noise(shaken, rng.exponential(0.7), rng), length > 0.55)


def _haze(picture: Picture, disc: Circle, level: float, rng: Generator) -> Spoiled:
    left = _between(0.6, 0.03, level)
    return Spoiled(
        with_noise(_veiled(picture, 1 - left, rng), rng.uniform(0, 1.3), rng), left < 0.08
    )


def _darkness(picture: Picture, disc: Circle, level: float, rng: Generator) -> Spoiled:
    dark = cv2.convertScaleAbs(picture, alpha=_between(0.4, 0.015, level))
    return Spoiled(with_noise(dark, rng.uniform(0, 1.6), rng), max(cv2.mean(dark)) < 11)


def _grain(picture: Picture, disc: Circle, level: float, rng: Generator) -> Spoiled:
    sigma = _between(0.1, 2.0, level)  # of 255, in a pixel as wide as the disc's radius
    return Spoiled(with_noise(picture, sigma * disc.radius, rng), sigma > 1.0)


def _exposure(picture: Picture, disc: Circle, level: float, rng: Generator) -> Spoiled:
    bright = cv2.convertScaleAbs(picture, alpha=_between(1.15, 5, level**1.5))
    green = bright[..., 1][_distances(picture, disc.x, disc.y) < disc.radius]
    return Spoiled(bright, bool((green > 250).sum() > 0.7 * green.size))


def _glare(picture: Picture, disc: Circle, level: float, rng: Generator) -> Spoiled:
    """A reflection, from sharp-edged to as soft as a Gaussian."""
    x, y = rng.normal(0, 0.4, 2)
    spot = disc.inner(x, y, _between(0.12, 1.3, level))
    away = _distances(picture, spot.x, spot.y, math.exp(rng.normal(0, 0.15))) / spot.radius
    soft = rng.random() < 0.4
    shape = np.exp(-away * away) if soft else (1 - away) / rng.uniform(0.05, 0.9) + 0.5
    share = (shape.clip(0, 1) * min(1, rng.uniform(0.6, 1.4))).astype(np.float32)
    white = np.full(picture.shape, rng.uniform(235, 270, 3).clip(max=255), np.uint8)
    hidden = share[_distances(picture, disc.x, disc.y) < 0.7 * disc.radius].sum()
    return Spoiled(
        cv2.blendLinear(picture, white, 1 - share, share), hidden > 0.55 * disc.radius**2
    )


def _compression(picture: Picture, disc: Circle, level: float, rng: Generator) -> Spoiled:
    if rng.random() < 0.25:
        return Spoiled(reduce_palette(picture, disc.radius, rng))
    quality = round(_between(45, 3, level))
    return Spoiled(through_jpeg(picture, quality), quality < 6)


def _obstruction(picture: Picture, disc: Circle, level: float, rng: Generator) -> Spoiled:
    """The frame's edge, past which the last pixels repeat, or a lid or a shadow."""
    share, lid = 0.75 * level - 0.25, rng.random() < 0.7
    angle = rng.uniform(0, math.tau) if lid else rng.integers(4) * math.pi / 2
    shift = max(share, 0) * rng.uniform(0, 1.3)
    seen = disc.inner(-shift * math.cos(angle), -shift * math.sin(angle), 1 - shift / 2)
    if lid:
        covered = cover(np.asarray(picture, np.uint8), disc, share, angle, rng)
        return Spoiled(covered, share > 0.14, seen)
    axis, sign = abs(round(math.cos(angle))), round(math.cos(angle) + math.sin(angle))
    edge = (disc.y, disc.x)[axis] + sign * disc.radius * (1 - 2 * share)
    places = np.arange(picture.shape[axis])
    kept = (np.minimum if sign > 0 else np.maximum)(places, round(edge)).clip(0, places[-1])
    return Spoiled(picture.take(kept, axis), share > 0.14, seen)


def _tint(picture: Picture, disc: Circle, level: float, rng: Generator) -> Spoiled:
    """One channel weakened; or the colours replaced, by one hue or by each other."""
    kind = rng.random()
    if kind < 0.2:
        return Spoiled(np.ascontiguousarray(picture[..., ::-1]), True)
    if kind < 0.45:
        hue = (
            rng.uniform((1, 0.8, 0.5), (1.4, 1.2, 0.95)) if kind < 0.4 else rng.uniform(0.3, 1.2, 3)
        )
        toned = cv2.transform(picture, np.outer(hue, (0.3, 0.58, 0.12)))
        return Spoiled(toned, bool(np.ptp(hue) > 0.15))
    weakest = _between(0.8, 0.08, level)
    gains = rng.permutation([1, weakest ** rng.random(), weakest])
    return Spoiled(cv2.transform(picture, np.diag(gains)))


def _enhancement(picture: Picture, disc: Circle, level: float, rng: Generator) -> Spoiled:
    """Local histogram equalisation, or the local mean taken away, as archives prepare photos.

    Mild equalising is not hopeless: a pale, deeply cupped disc looks much the same.
    """
    kind = rng.random()
    if kind < 0.2:
        mean = cv2.blur(picture, (round(disc.radius * rng.uniform(0.5, 2)),) * 2)
        return Spoiled(cv2.addWeighted(picture, 4, mean, -4, 128), True)
    limit, tiles = (
        _between(1, 8, level),
        max(1, round(len(picture) / disc.radius / rng.uniform(1, 3))),
    )
    equalise = cv2.createCLAHE(limit, (tiles, tiles)).apply
    if kind < 0.45:
        enhanced = cv2.merge([equalise(plane) for plane in cv2.split(picture)])
    else:
        lightness, *hues = cv2.split(cv2.cvtColor(picture, cv2.COLOR_RGB2LAB))
        enhanced = cv2.cvtColor(cv2.merge([equalise(lightness), *hues]), cv2.COLOR_LAB2RGB)
    return Spoiled(enhanced, limit > 3)


def _annotation(picture: Picture, disc: Circle, level: float, rng: Generator) -> Spoiled:
    """Outlines or calipers, burnt in. A line may be much thinner than these pixels."""
    width = _between(0.012, 0.09, level) * disc.radius
    marked, thickness = picture.copy(), math.ceil(width)
    for size in rng.permutation([rng.uniform(0.9, 1.2), rng.uniform(0.2, 0.8)])[
        : rng.integers(1, 4)
    ]:
        colour = (
            255 * rng.integers(0, 2, 3) if rng.random() < 0.8 else rng.uniform(0, 255, 3)
        ).tolist()
        x, y = rng.normal(0, 0.05, 2)
        line = disc.inner(x, y, size)
        across = 2 * line.radius * rng.uniform(0.9, 1.1) * (rng.random() < 0.85)
        box = (line.x, line.y), (across, 2 * line.radius), rng.uniform(0, 180)
        cv2.ellipse(marked, box, colour, thickness, cv2.LINE_8)
    blended = cv2.addWeighted(marked, width / thickness, picture, 1 - width / thickness, 0)
    return Spoiled(blended, width > 0.025 * disc.radius)


FAULTS: tuple[tuple[Fault, Reason, float], ...] = (
    (_defocus, Reason.OUT_OF_FOCUS, 1.3),
    (_shake, Reason.OUT_OF_FOCUS, 1.2),
    (_haze, Reason.OUT_OF_FOCUS, 0.7),
    (_darkness, Reason.TOO_DARK, 0.8),
    (_grain, Reason.TOO_DARK, 0.6),
    (_exposure, Reason.TOO_BRIGHT, 1.1),
    (_glare, Reason.TOO_BRIGHT, 2.4),
    (_compression, Reason.TOO_COMPRESSED, 0.9),
    (_obstruction, Reason.DISC_CUT_OFF, 2.4),
    (_tint, Reason.ALTERED, 0.9),
    (_enhancement, Reason.ALTERED, 0.9),
    (_annotation, Reason.ALTERED, 0.6),
)
"""Each with the reason that it stands for, and how often it is chosen."""
