"""Samples for SAN and CSAR: a view of the disc, with its outlines and its ratio."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cupdisc.geometry import Floats
from cupdisc.sampling import Frame, View, as_input, sample, shrink
from cupdisc_train.data.examples import Example
from cupdisc_train.data.faults import degrade
from cupdisc_train.data.placement import Jitter, into_view, misplace, turn

Sample = dict[str, NDArray[np.generic]]

MARGIN = 1.8
"""How much further than a view's reach a misplaced, tilted view can look."""


def close_up(
    example: Example,
    view: View,
    gradings: tuple[str, ...],
    jitter: Jitter,
    faults: float,
    rng: Generator,
    augment: bool,
) -> Sample:
    """`view` (3, rows, columns) and `labels` (2, rows, columns; disc, cup; no wrap), 0 to 1.

    With them come its `answers`. A validation sample is not augmented but is still misplaced a
    little, or the view would give the disc away.
    """
    error = jitter.misplacement if augment else 0.02
    circle = misplace(example.around, error, error, rng)
    detail = view.spacing * (rng.uniform(0.6, 1.2) if augment else 1)
    frame = shrink(example.frame, circle, view.reach * (1.15 if view.angles else 1.5), detail)
    placement = circle.placement
    if augment:
        if rng.random() < 0.12:
            frame = _cropped(frame, example, rng)
        radius = circle.radius / frame.scale
        frame = replace(frame, pixels=degrade(frame.pixels, radius, faults, rng))
        placement = turn(circle, jitter, rng)
    return answers(example, gradings, placement) | {
        "view": as_input(sample(frame, view, placement)),
        "labels": as_input(sample(example.labels, replace(view, wrap=0), placement)),
    }


def answers(example: Example, gradings: tuple[str, ...], placement: Floats) -> Sample:
    """`grading` indexes `gradings`, and is -1 where no cup was outlined. `vcdr` is as placed."""
    grading, vcdr = -1, 0.0
    if example.entry.has_cup:
        grading = gradings.index(example.entry.grading)
        cup, disc = (
            into_view(placement, edge)[:, 1] for edge in (example.cup_edge, example.disc_edge)
        )
        vcdr = float(np.ptp(cup) / np.ptp(disc))
    return {"grading": np.array(grading), "vcdr": np.array(vcdr, np.float32), "isnt": example.rim}


def _cropped(frame: Frame, example: Example, rng: Generator) -> Frame:
    """The frame as if the user had cropped the photo tightly around the disc."""
    origin = np.array([frame.left, frame.top])
    room = rng.uniform(0.02, 0.4, (2, 2)) * example.disc.radius
    first = (example.disc_edge.min(axis=0) - room[0] - origin) / frame.scale
    last = (example.disc_edge.max(axis=0) + room[1] - origin) / frame.scale
    (left, top), (right, bottom) = np.maximum(first, 0).astype(int), np.ceil(last).astype(int) + 1
    return frame.cut(slice(top, bottom), slice(left, right))
