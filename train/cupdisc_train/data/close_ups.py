"""Samples for SAN and CSAR: a view of the disc, with its outlines and its ratio."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cupdisc.geometry.sampling import Frame, View, as_input, sample, shrink
from cupdisc.geometry.shapes import Floats
from cupdisc_train.data.atrophy import with_atrophy
from cupdisc_train.data.examples import Example, Extent
from cupdisc_train.data.faults import degrade
from cupdisc_train.data.manifest import Entry
from cupdisc_train.data.placement import Jitter, into_view, misplace, turn

Sample = dict[str, NDArray[np.generic]]

MARGIN = 1.8
"""How much further than a view's reach a misplaced, tilted view can look."""


def extent_for(views: Sequence[View]) -> Extent:
    reach, detail = max(view.reach for view in views), min(view.detail for view in views)
    return Extent(reach * MARGIN, detail / 2)


def close_up(
    example: Example,
    views: Sequence[View],
    gradings: tuple[str, ...],
    jitter: Jitter,
    faults: float,
    rng: Generator,
    augment: bool,
) -> Sample:
    """`view` (3, rows, columns) and `labels` (2, rows, columns; disc, cup; no wrap), 0 to 1.

    Those are of the first of `views`, and with them come its `answers`. The others are teachers':
    `lesson0` and so on, placed alike but with no fault. A validation sample is not augmented but is
    still misplaced a little, or the view would give the disc away.
    """
    view, *teacher_views = views
    clean, frame, placement = photographed(example, views, jitter, faults, rng, augment)
    seen = {"view": (frame, view), "labels": (example.labels, replace(view, wrap=0))}
    seen |= {f"teacher_view{number}": (clean, each) for number, each in enumerate(teacher_views)}
    pictures = {key: as_input(sample(*what, placement)) for key, what in seen.items()}
    return answers(example, gradings, placement) | pictures


def photographed(
    example: Example,
    views: Sequence[View],
    jitter: Jitter,
    faults: float,
    rng: Generator,
    augment: bool,
    atrophy: bool = True,
) -> tuple[Frame, Frame, Floats]:
    """What these views need of the photo, clean and from another camera, and where they go."""
    error = jitter.misplacement if augment else 0.02
    circle = misplace(example.around, error, error, rng)
    detail = min(each.detail for each in views) * (rng.uniform(0.6, 1.2) if augment else 1)
    reach = max(each.reach * (1.15 if each.angles else 1.5) for each in views)
    clean = frame = shrink(example.frame, circle, reach, detail)
    if not augment:
        return clean, frame, circle.placement
    if atrophy:
        frame = with_atrophy(frame, example, faults, rng)
    if rng.random() < 0.12:
        frame = _cropped(frame, example, rng)
    radius = circle.radius / frame.scale
    frame = replace(frame, pixels=degrade(frame.pixels, radius, faults, rng))
    return clean, frame, turn(circle, jitter, rng)


def answers(example: Example, gradings: tuple[str, ...], placement: Floats) -> Sample:
    """`vcdr` is as placed. `outlined` is 0 for a photo that only a teacher can label."""
    vcdr = 0.0
    if example.entry.has_cup:
        cup, disc = (
            into_view(placement, edge)[:, 1] for edge in (example.cup_edge, example.disc_edge)
        )
        vcdr = float(np.ptp(cup) / np.ptp(disc))
    return {
        "grading": np.array(grading_index(example.entry, gradings)),
        "outlined": np.array(bool(example.entry.mask), np.float32),
        "vcdr": np.array(vcdr, np.float32),
        "isnt": example.rim,
    }


def grading_index(entry: Entry, gradings: tuple[str, ...]) -> int:
    """-1 where no cup was outlined."""
    return gradings.index(entry.grading) if entry.has_cup else -1


def _cropped(frame: Frame, example: Example, rng: Generator) -> Frame:
    """The frame as if the user had cropped the photo tightly around the disc."""
    origin = np.array([frame.left, frame.top])
    room = rng.uniform(0.02, 0.4, (2, 2)) * example.disc.radius
    first = (example.disc_edge.min(axis=0) - room[0] - origin) / frame.scale
    last = (example.disc_edge.max(axis=0) + room[1] - origin) / frame.scale
    (left, top), (right, bottom) = np.maximum(first, 0).astype(int), np.ceil(last).astype(int) + 1
    return frame.cut(slice(top, bottom), slice(left, right))
