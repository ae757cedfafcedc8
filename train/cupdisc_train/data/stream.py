"""The endless, seeded stream of training samples."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from cupdisc.geometry.sampling import View
from cupdisc.geometry.shapes import Floats
from cupdisc_train.data.close_ups import Sample
from cupdisc_train.data.examples import Example
from cupdisc_train.data.glaucoma_samples import balanced_weights
from cupdisc_train.data.manifest import Entry
from cupdisc_train.recipe import Recipe
from cupdisc_train.tasks import GateTask, GlaucomaTask

EASY_NEGATIVE = 0.15
"""How often a negative that fools no locator is sampled, against one that always does."""

FURTHEST = 2.5
"""In standard deviations: a ratio further out is drawn no more often, as it may be a mistake."""


class SampleStream(Dataset[Sample]):
    """Sample n depends on the seed and n alone, so a resumed run sees what an unbroken one does.

    `teacher_views` are the views that the teachers take of each sample.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        recipe: Recipe,
        gradings: tuple[str, ...],
        teacher_views: Sequence[View] = (),
    ) -> None:
        self.examples, self.recipe = examples, recipe
        self.gradings, self.teacher_views = gradings, teacher_views
        balanced = isinstance(recipe.network, GlaucomaTask)
        self._bounds = np.cumsum(
            balanced_weights(examples) if balanced else _weights(examples, recipe)
        )

    def choose(self, chances: Floats | float) -> Any:
        """The index of an example for each number from 0 to 1."""
        return np.searchsorted(self._bounds, chances * self._bounds[-1])

    def __getitem__(self, index: int) -> Sample:
        rng = np.random.default_rng([self.recipe.seed, index])
        example = self.examples[self.choose(rng.random())]
        return self.recipe.network.sample(example, self.gradings, rng, True, self.teacher_views)


def _weights(examples: Sequence[Example], recipe: Recipe) -> Floats:
    """A grading, or a set with none, counts by the root of its size, so a small clinic has a say.

    For the gate so do its ill eyes, or it would take their looks for a fault. Pictures with no
    readable disc make up `negative_share`.
    """
    entries = [example.entry for example in examples]
    gate = isinstance(recipe.network, GateTask)
    groups = [(e.grading or e.dataset, e.shows, gate and bool(e.glaucoma)) for e in entries]
    sizes = Counter(groups)
    weights = np.array(
        [
            recipe.grading_weights.get(group[0], 1)
            * (1 if entry.has_cup else recipe.disc_only_weight)
            / sizes[group] ** 0.5
            for entry, group in zip(entries, groups, strict=True)
        ]
    )
    weights *= _favouring_extremes(entries, recipe.extreme_weight)
    negative = np.array([entry.shows != "disc" for entry in entries])
    if not negative.any():
        return weights
    mistaken = weights * [EASY_NEGATIVE + example.presence for example in examples]
    odds = recipe.negative_share / (1 - recipe.negative_share)
    scale = odds * weights[~negative].sum() / mistaken[negative].sum()
    return np.where(negative, mistaken * scale, weights)


def _favouring_extremes(entries: Sequence[Entry], strength: float) -> Floats:
    """Factors that grow with a ratio's distance from its grading's mean, and average 1 in each."""
    factors = np.ones(len(entries))
    for grading in {entry.grading for entry in entries if entry.vcdr is not None}:
        own = [n for n, e in enumerate(entries) if e.grading == grading and e.vcdr is not None]
        ratios = np.array([entries[n].vcdr for n in own])
        squares = (ratios - ratios.mean()) ** 2 / (ratios.var() + 1e-9)
        raised = 1 + strength * squares.clip(max=FURTHEST**2)
        factors[own] = raised / raised.mean()
    return factors
