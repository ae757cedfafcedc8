"""The endless, seeded stream of training samples."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from torch.utils.data import Dataset

from cupdisc_train.data.close_ups import Sample
from cupdisc_train.data.examples import Example
from cupdisc_train.recipe import Recipe


class SampleStream(Dataset[Sample]):
    """Sample n depends on the seed and n alone, so a resumed run sees what an unbroken one does.

    A grading is drawn in proportion to the root of its size: a small clinic still gets its say.
    """

    def __init__(
        self,
        drawn: Sequence[Example],
        taught: Sequence[Example],
        recipe: Recipe,
        gradings: tuple[str, ...],
    ) -> None:
        self.examples, self.recipe, self.gradings = [*drawn, *taught], recipe, gradings
        sizes = Counter(example.entry.grading for example in drawn)
        weights = np.array(
            [
                recipe.grading_weights.get(entry.grading, 1)
                * (1 if entry.has_cup else recipe.disc_only_weight)
                / sizes[entry.grading] ** 0.5
                for entry in (example.entry for example in drawn)
            ]
        )
        if taught:
            weights *= (1 - recipe.taught_share) / (weights.sum() or 1)
            weights = np.append(weights, np.full(len(taught), recipe.taught_share / len(taught)))
        self.bounds = np.cumsum(weights)

    def __getitem__(self, index: int) -> Sample:
        rng = np.random.default_rng([self.recipe.seed, index])
        example = self.examples[int(np.searchsorted(self.bounds, rng.random() * self.bounds[-1]))]
        return self.recipe.network.sample(example, self.gradings, rng, augment=True)
