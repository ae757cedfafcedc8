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
from cupdisc_train.recipe import Recipe
from cupdisc_train.tasks import GateTask, GlaucomaTask

EASY_NEGATIVE = 0.15
"""How often a negative that fools no locator is sampled, against one that always does."""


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
    negative = np.array([entry.shows != "disc" for entry in entries])
    if not negative.any():
        return weights
    mistaken = weights * [EASY_NEGATIVE + example.presence for example in examples]
    odds = recipe.negative_share / (1 - recipe.negative_share)
    scale = odds * weights[~negative].sum() / mistaken[negative].sum()
    return np.where(negative, mistaken * scale, weights)
