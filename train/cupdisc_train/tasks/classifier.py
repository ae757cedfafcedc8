"""What the gate's and the survey's tasks share."""

import math
from collections.abc import Hashable

from torch import Tensor

from cupdisc.geometry.sampling import View
from cupdisc_train.data.examples import WHOLE_PHOTO, Extent
from cupdisc_train.tasks.base import BaseTask, Batch, Count


class ClassifierTask(BaseTask, frozen=True, kw_only=True):
    view: View
    widths: tuple[Count, ...]

    def __post_init__(self) -> None:
        multiple = 2 ** max(len(self.widths), 2)
        if self.view.angles or self.view.columns % multiple:
            raise ValueError(f"the view is a square whose columns are a multiple of {multiple}")

    @property
    def extent(self) -> Extent:
        return Extent(WHOLE_PHOTO, self.view.detail)

    @property
    def sampling(self) -> Hashable:
        return type(self), self.view, self.faults


def nasal_misses(chances: Tensor, batch: Batch) -> Tensor:
    """Per photo, 1 where the likeliest side is not the nose's; NaN where the eye is unknown."""
    right = batch["nasal"].gather(1, chances.argmax(1, keepdim=True))[:, 0]
    return (1 - right).where(batch["nasal"].sum(1) == 1, math.nan)
