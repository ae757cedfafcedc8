"""Other cameras' colours and portable cameras' faults, applied at random to RGB pixels."""

import math

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from cupdisc.geometry.sampling import Pixels
from cupdisc.outputs.drawing import encode

Picture = cv2.typing.MatLike


def degrade(pixels: Pixels, radius: float, strength: float, rng: Generator) -> Pixels:
    """`radius` is the disc's, in these pixels. `strength`, 0 to 1, scales each fault's chance."""
    picture: Picture = pixels
    faults = (
        (0.9, recolour),
        (0.08, to_grey),
        (0.6, shade),
        (0.15, _glare),
        (0.12, _flare),
        (0.35, _blur),
        (0.1, _shake),
        (0.1, sharpen),
        (0.3, _expose),
        (0.25, _noise),
        (0.2, _compress),
        (0.2, reduce_palette),
    )
    for chance, fault in faults:
        if rng.random() < chance * strength:
            picture = fault(picture, radius, rng)
    return np.asarray(picture, np.uint8)


def recolour(picture: Picture, radius: float, rng: Generator) -> Picture:
    gamma = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.1, 3))
    curves = 255 * np.linspace(0, 1, 256)[:, None] ** gamma
    mixing = np.diag(np.exp(rng.normal(0, 0.12, 3))) + rng.normal(0, 0.05, (3, 3))
    return cv2.transform(cv2.LUT(picture, curves.round().astype(np.uint8)[None]), mixing)


def to_grey(picture: Picture, radius: float, rng: Generator) -> Picture:
    weights = (0.3, 0.59, 0.11) if rng.random() < 0.5 else (0.0, 1.0, 0.0)  # the second is red-free
    return cv2.transform(picture, np.array([weights] * 3))


def shade(picture: Picture, radius: float, rng: Generator) -> Picture:
    """Uneven light, and haze."""
    size = picture.shape[1::-1]
    light = np.clip(rng.normal(128, 20, (3, 3, 1)) + rng.normal(0, 4, (3, 3, 3)), 40, 255)
    picture = cv2.multiply(picture, cv2.resize(light.astype(np.uint8), size), scale=1 / 128)
    if rng.random() < 0.4:
        veil = np.clip(rng.normal(rng.uniform(90, 200), 20, (2, 2, 3)), 0, 255).astype(np.uint8)
        share = rng.uniform(0, 0.55)
        picture = cv2.addWeighted(picture, 1 - share, cv2.resize(veil, size), share, 0)
    return picture


def _glare(picture: Picture, radius: float, rng: Generator) -> Picture:
    """Reflections from a lens: spots and streaks, none large enough to hide a cup."""
    spots = np.zeros_like(picture)
    for _ in range(rng.integers(1, 7)):
        centre = (rng.random(2) * picture.shape[1::-1]).tolist()
        axes = (rng.uniform((0.05, 0.05), (0.9, 0.3)) * min(radius, 25) + 1).tolist()
        colour = (rng.uniform(60, 255) * rng.uniform(0.7, 1, 3)).tolist()
        cv2.ellipse(spots, (centre, axes, rng.uniform(0, 180)), colour, cv2.FILLED)
    return cv2.add(picture, cv2.GaussianBlur(spots, (0, 0), rng.uniform(0.4, 2)))


def _flare(picture: Picture, radius: float, rng: Generator) -> Picture:
    """One round, soft reflection near the middle, which may hide a part of the cup."""
    rows, columns = picture.shape[:2]
    x, y = rng.normal((columns / 2, rows / 2), radius * 0.4).tolist()
    size = radius * rng.uniform(0.1, 0.5)
    across, down = np.arange(columns, dtype=np.float32), np.arange(rows, dtype=np.float32)
    depth = 1 - np.hypot(across - x, down[:, None] - y) / size
    share = ((depth / rng.uniform(0.1, 1) + 0.5).clip(0, 1) * rng.uniform(0.5, 1)).astype("f")
    white = np.full(picture.shape, rng.uniform(225, 256, 3), np.uint8)
    return cv2.blendLinear(picture, white, 1 - share, share)


def _blur(picture: Picture, radius: float, rng: Generator) -> Picture:
    """Defocus or few pixels; with unequal widths, astigmatism."""
    sigma = 0.3 + radius * min(rng.exponential(0.03), 0.11)
    return cv2.GaussianBlur(picture, (0, 0), sigma, sigmaY=sigma * rng.uniform(0.6, 1.5))


def _shake(picture: Picture, radius: float, rng: Generator) -> Picture:
    return streaked(picture, 1 + min(radius, 60) * rng.uniform(0.05, 0.35), rng)


def streaked(picture: Picture, length: float, rng: Generator) -> Picture:
    """As by a camera that moved `length` pixels in a straight line."""
    half, angle = math.ceil(length / 2), rng.uniform(0, math.pi)
    steps = np.linspace(-0.5, 0.5, 4 * half)[:, None] * length
    x, y = np.rint(half + steps * (math.cos(angle), math.sin(angle))).astype(int).T
    streak = np.zeros((2 * half + 1,) * 2, np.float32)
    np.add.at(streak, (y, x), 1 / len(steps))
    return cv2.filter2D(picture, -1, streak)


def sharpen(picture: Picture, radius: float, rng: Generator) -> Picture:
    amount = rng.uniform(0.3, 1.5)
    soft = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.7, 2.5))
    return cv2.addWeighted(picture, 1 + amount, soft, -amount, 0)


def _expose(picture: Picture, radius: float, rng: Generator) -> Picture:
    return cv2.convertScaleAbs(picture, alpha=float(np.exp(rng.triangular(-2.3, 0, 0.6))))


def _noise(picture: Picture, radius: float, rng: Generator) -> Picture:
    return with_noise(picture, 0.5 + rng.exponential(5), rng)


def with_noise(picture: Picture, sigma: float, rng: Generator) -> Picture:
    noise = np.asarray(rng.standard_normal(picture.shape, np.float32))
    return cv2.addWeighted(picture, 1, noise, sigma, 0, dtype=cv2.CV_8U)


def _compress(picture: Picture, radius: float, rng: Generator) -> Picture:
    return through_jpeg(picture, int(rng.integers(8, 96)))


def through_jpeg(picture: Picture, quality: int) -> Picture:
    data = encode(np.asarray(picture, np.uint8), ".jpg", quality)
    decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    assert decoded is not None
    return cv2.cvtColor(decoded, cv2.COLOR_BGR2RGB)


def reduce_palette(picture: Picture, radius: float, rng: Generator) -> Picture:
    """Of a whole photo's 256 colours, the disc gets few, and the cup the fewest."""
    image = Image.fromarray(picture)
    colours = image.reduce(4).quantize(int(np.exp(rng.uniform(2, 4))))
    return np.asarray(image.quantize(palette=colours, dither=Image.Dither.NONE).convert("RGB"))
