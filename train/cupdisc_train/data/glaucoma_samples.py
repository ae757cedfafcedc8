"""Samples for the glaucoma network, and how often each photo is drawn."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from cupdisc.geometry.sampling import View, as_input, sample
from cupdisc.geometry.shapes import Floats
from cupdisc_train.data.close_ups import Sample, photographed
from cupdisc_train.data.examples import Example
from cupdisc_train.data.manifest import Entry
from cupdisc_train.data.placement import Jitter

UNDIAGNOSED = 0.25
"""The share of the samples that photos with no diagnosis get, where teachers label them."""

FIELD_EDGE = 0.3
"""The share of the samples in which the field of view ends beside the disc."""


def with_both_diagnoses(entries: Sequence[Entry]) -> set[str]:
    """The sets with ill and healthy eyes. In any other, the camera gives the diagnosis away."""
    ill, healthy = ({e.dataset for e in entries if e.glaucoma is kind} for kind in (True, False))
    return ill & healthy


def balanced_weights(examples: Sequence[Example]) -> Floats:
    """A set's ill eyes weigh as much as its healthy ones, so its camera says nothing of either.

    A set counts by the root of the smaller of the two groups.
    """
    entries = [example.entry for example in examples]
    both, sizes = with_both_diagnoses(entries), Counter((e.dataset, e.glaucoma) for e in entries)
    shares = {name: min(sizes[name, True], sizes[name, False]) ** 0.5 for name in both}
    weights = np.array(
        [
            0 if e.glaucoma is None else shares.get(e.dataset, 0) / sizes[e.dataset, e.glaucoma]
            for e in entries
        ]
    )
    read = np.isfinite([(each.teacher_ratio, each.teacher_odds) for each in examples]).any(1)
    taught = read & np.array([entry.glaucoma is None for entry in entries])
    shared: Floats = weights / weights.sum() * (1 - UNDIAGNOSED)
    shared += taught / max(taught.sum(), 1) * UNDIAGNOSED
    return shared


def glaucoma_sample(
    example: Example, view: View, jitter: Jitter, faults: float, rng: Generator, augment: bool
) -> Sample:
    """`view`, and `retest_view` of another photo of the eye, or else of this one taken again.

    The teachers' readings are the mean over the two. What is not known is NaN.
    """

    def taken(photo: Example) -> Floats:
        # Atrophy is a sign of glaucoma, so none is made up.
        _, frame, placement = photographed(photo, [view], jitter, faults, rng, augment, False)
        pixels = as_input(sample(frame, view, placement))
        return pixels * _field(view, rng) if augment and rng.random() < FIELD_EDGE else pixels

    retest, diagnosis = example.retest or example, example.entry.glaucoma
    labels = {
        "glaucoma": math.nan if diagnosis is None else diagnosis,
        "ratio": (example.teacher_ratio + retest.teacher_ratio) / 2,
        "odds": (example.teacher_odds + retest.teacher_odds) / 2,
    }
    views: Sample = {"view": taken(example), "retest_view": taken(retest)}
    return views | {name: np.array(value, np.float32) for name, value in labels.items()}


def _field(view: View, rng: Generator) -> Floats:
    """(rows, columns): 1 within a round field of view, and 0 past its edge.

    A clinic may aim at the disc when it suspects glaucoma, and at the macula when it does not.
    """
    radius, gap = rng.uniform(5, 8), rng.uniform(1.1, 2)
    angle = rng.normal(0, 0.3) + math.pi * rng.integers(2)
    steps = (np.arange(view.columns, dtype=np.float32) + 0.5) * view.spacing - view.reach
    x, y = (radius - gap) * math.cos(angle), (radius - gap) * math.sin(angle)
    inside: Floats = ((radius - np.hypot(steps - x, steps[:, None] - y)) / view.spacing).clip(0, 1)
    return inside
