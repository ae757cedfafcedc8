"""Samples for the gate: discs with and without a fault, and things that pass for a disc."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from cupdisc.clinical.reasons import GATE_FAULTS, Reason
from cupdisc.geometry.sampling import Frame, Pixels, View, as_input, sample, shrink
from cupdisc.geometry.shapes import Circle, Floats
from cupdisc_train.data.atrophy import with_atrophy
from cupdisc_train.data.close_ups import Sample
from cupdisc_train.data.examples import SURE, Example
from cupdisc_train.data.faults import (
    Picture,
    degrade,
    recolour,
    shade,
    sharpen,
    through_jpeg,
    to_grey,
    with_noise,
)
from cupdisc_train.data.gate_faults import FAULTS
from cupdisc_train.data.locator_samples import border_colour, elsewhere
from cupdisc_train.data.negatives import synthetic_negative
from cupdisc_train.data.placement import QUARTER_TURN, Jitter, misplace, nasal_sides, turn

REACH = 1.8
"""Of the patch that is spoiled, in disc radii: enough for every view of it."""

CLEAN, ELSEWHERE = 0.36, 0.08
"""The shares of a readable photo's samples that get no fault, and that miss its disc."""

_CHANCES = np.array([weight for *_, weight in FAULTS]) / sum(weight for *_, weight in FAULTS)


def gate_sample(
    example: Example,
    view: View,
    teacher_views: Sequence[View],
    faults: float,
    rng: Generator,
    augment: bool,
) -> Sample:
    """`usable` is 1, 0, or NaN where the teachers decide, by how far their ratio has moved.

    `fault` indexes `GATE_FAULTS`, or is -1. `nasal` is as `nasal_sides` gives it.
    """
    readable = example.entry.shows == "disc"
    disc, usable, reason = example.disc, float(readable), None
    if example.entry.shows == "no_retina":
        reason = Reason.NOT_FUNDUS
    elif not readable:  # where the locator is not sure, its circle is often on a reflection
        reason = Reason.OUT_OF_FOCUS if example.presence >= SURE else Reason.NO_DISC
    kind = rng.random() if augment else ELSEWHERE
    if kind < (0.2 if reason is Reason.NOT_FUNDUS else ELSEWHERE):
        disc = _not_the_disc(example, rng)
        if readable and _misses(disc, example.disc):
            usable, reason = 0.0, Reason.NO_DISC
        elif readable:
            disc = example.disc
    frame = shrink(
        example.frame, disc, REACH, view.detail * (rng.uniform(1, 1.6) if augment else 1)
    )
    if augment and not usable:
        frame, reason = _false_disc(frame, disc, reason, faults, rng)
    elif augment:
        frame = with_atrophy(frame, example, faults / 2, rng)
        frame = replace(frame, pixels=_another_camera(frame.pixels, disc.radius / frame.scale, rng))
        if rng.random() < (1 - CLEAN) * faults:
            frame, disc, usable, reason = _spoil(frame, disc, rng)
    placement = _placed(disc, rng) if augment else disc.placement
    pixels = sample(frame, view, placement)
    if augment and reason is not Reason.ALTERED and rng.random() < 0.12 * faults:
        pixels = _without_colour(pixels, rng)
    taught = {
        f"teacher_view{number}": as_input(sample(frame, each, disc.placement))
        if np.isnan(usable)
        else np.zeros((3, each.rows, each.columns), np.float32)
        for number, each in enumerate(teacher_views)
    }
    return taught | {
        "view": as_input(pixels),
        "usable": np.array(usable, np.float32),
        "clean_ratio": np.array(example.teacher_ratio, np.float32),
        "fault": np.array(GATE_FAULTS.index(reason) if reason else -1),
        "nasal": nasal_sides(example.entry.eye, placement) if usable else np.ones(4, np.float32),
    }


def _placed(disc: Circle, rng: Generator) -> Floats:
    placement = turn(misplace(disc, 0.04, 0.05, rng), Jitter(tilt=0.12, stretch=0.04), rng)
    return placement @ QUARTER_TURN if rng.random() < 0.1 else placement


def _not_the_disc(example: Example, rng: Generator) -> Circle:
    """Another spot; or the whole retina, which a locator may take for a disc with a cup."""
    if rng.random() < 0.25:
        return example.frame.surround.inner(0, 0, rng.uniform(0.6, 1.1))
    return elsewhere(example, rng)


def _misses(circle: Circle, disc: Circle) -> bool:
    apart = np.hypot(circle.x - disc.x, circle.y - disc.y) > 2 * disc.radius
    return bool(apart or circle.radius > 2.5 * disc.radius)


def _false_disc(
    frame: Frame, circle: Circle, reason: Reason | None, faults: float, rng: Generator
) -> tuple[Frame, Reason | None]:
    """No fault turns a false disc into a true one, and a reflection makes a likelier one."""
    if reason is Reason.NOT_FUNDUS and rng.random() < 0.25:
        plain = np.full((64, 64, 3), border_colour(rng))
        pixels = synthetic_negative(64, rng) if rng.random() < 0.7 else plain
        scale = max(1, round(circle.radius / 15))
        return Frame(pixels, scale, circle.x - 32 * scale, circle.y - 32 * scale), reason
    if reason is Reason.NO_DISC and rng.random() < 0.3:
        frame = replace(frame, pixels=_with_reflection(frame, circle, rng))
    pixels = degrade(frame.pixels, min(circle.radius / frame.scale, 40), 0.6 * faults, rng)
    return replace(frame, pixels=pixels), reason


def _with_reflection(frame: Frame, circle: Circle, rng: Generator) -> Pixels:
    """A window's or a lamp's, of about the circle's size, that the vessels show through."""
    at, light = _in_pixels(frame, circle), np.zeros_like(frame.pixels)
    box = (at.x, at.y), (at.radius * rng.uniform(1.2, 2.2, 2)).tolist(), rng.uniform(0, 180)
    colour = (rng.uniform(30, 160) * rng.uniform(0.5, 1, 3)).tolist()
    if rng.random() < 0.5:
        cv2.ellipse(light, box, colour, cv2.FILLED)
    else:
        cv2.fillConvexPoly(light, cv2.boxPoints(box).astype(np.int32), colour)
    soft = cv2.GaussianBlur(light, (0, 0), rng.uniform(0.5, 4))
    return np.asarray(cv2.add(frame.pixels, soft), np.uint8)


def _another_camera(pixels: Pixels, radius: float, rng: Generator) -> Pixels:
    """Changes that leave a photo as readable as it was."""
    picture: cv2.typing.MatLike = pixels
    for chance, change in ((0.5, recolour), (0.2, shade), (0.1, sharpen), (0.2, _deepen)):
        if rng.random() < chance:
            picture = change(picture, radius, rng)
    if rng.random() < 0.15:  # few pixels across the disc
        size, factor = picture.shape[1::-1], min(1, rng.uniform(13, 25) / radius)
        small = [max(1, round(side * factor)) for side in size]
        picture = cv2.resize(cv2.resize(picture, small, interpolation=cv2.INTER_AREA), size)
    if rng.random() < 0.25:
        picture = cv2.convertScaleAbs(
            picture, alpha=rng.uniform(min(1, 60 / (max(cv2.mean(picture)) + 1)), 1)
        )
    if rng.random() < 0.15:
        picture = with_noise(picture, rng.uniform(0.3, 2), rng)
    if rng.random() < 0.15:
        picture = through_jpeg(picture, int(rng.integers(60, 96)))
    return np.asarray(picture, np.uint8)


def _deepen(picture: Picture, radius: float, rng: Generator) -> Picture:
    """More contrast, from a higher black level. Nothing burns out."""
    black = np.array(cv2.mean(picture)) * rng.uniform(0.1, 0.5)
    return cv2.subtract(picture, black)


def _spoil(frame: Frame, disc: Circle, rng: Generator) -> tuple[Frame, Circle, float, Reason]:
    fault, reason, _ = FAULTS[rng.choice(len(FAULTS), p=_CHANCES)]
    spoiled = fault(frame.pixels, _in_pixels(frame, disc), rng.random(), rng)
    if seen := spoiled.disc:
        x, y = frame.left + seen.x * frame.scale, frame.top + seen.y * frame.scale
        disc = Circle(x, y, seen.radius * frame.scale)
    frame = replace(frame, pixels=np.asarray(spoiled.picture, np.uint8))
    return frame, disc, 0.0 if spoiled.hopeless else np.nan, reason


def _in_pixels(frame: Frame, circle: Circle) -> Circle:
    x, y = (circle.x - frame.left) / frame.scale, (circle.y - frame.top) / frame.scale
    return Circle(x, y, circle.radius / frame.scale)


def _without_colour(pixels: Pixels, rng: Generator) -> Pixels:
    """Grey, or green alone. Such a frame is judged as its colour photo would be, to aim by."""
    grey = np.asarray(to_grey(pixels, 0, rng), np.uint8)
    return grey * np.array([0, 1, 0], np.uint8) if rng.random() < 0.1 else grey
