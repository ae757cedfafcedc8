"""A recipe: one small TOML file that says what to train and how."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from cupdisc.errors import CupdiscError
from cupdisc_train.data.manifest import VALIDATION
from cupdisc_train.tasks import BuiltInTask, Task
from cupdisc_train.tasks.base import Count, Share, Weight
from cupdisc_train.tasks.close_up import CloseUpTask

BUILT_IN = Path(__file__).with_name("recipes")
RECORD = "run.json"

Settings = dict[str, Any]
"""Some of a recipe's keys, nested as in its file."""


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The keys are described in docs/training.md."""

    network: BuiltInTask
    steps: Count
    batch: Count
    learning_rate: Weight
    backbone_learning_rate: Weight | None = None
    optimiser: Literal["adamw", "sgd"] = "adamw"
    weight_decay: Share = 0.05
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0
    validation: Share = VALIDATION
    fold: Annotated[int, msgspec.Meta(ge=0)] = 0
    disc_only_weight: Weight = 1.0
    grading_weights: dict[str, Weight] = {}
    negative_share: Share = 0.2
    start: str = ""
    frozen_statistics: bool = False
    teachers: tuple[str, ...] = ()
    taught_share: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.5
    mixed_share: Share = 0.0
    imitates: str = ""
    quantised: bool = False
    copies: Annotated[int, msgspec.Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        if self.teachers and isinstance(self.network, CloseUpTask) and self.network.crops:
            raise ValueError("teachers cannot go with `crops`, which are not scaled by the disc")
        if self.fold and not 0 < self.fold * self.validation < 1:
            raise ValueError(f"a validation of {self.validation} has no fold {self.fold}")

    @property
    def task(self) -> Task[Any]:
        return self.network

    def for_fold(self, fold: int, folds: int, steps: int | None) -> "Recipe":
        """Between them, the folds hold out every training photo once."""
        share = math.ceil(1000 / folds) / 1000
        return msgspec.structs.replace(self, validation=share, fold=fold, steps=steps or self.steps)


class _Recorded(msgspec.Struct):
    recipe: Settings


def read_recipe(name: str, *changes: Settings) -> Recipe:
    """A built-in recipe by its name, or any other by its path, with each of `changes` made.

    A run's folder gives that run's recipe.
    """
    built_in = {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}
    path = built_in.get(name, Path(name))
    recorded = (path / RECORD).is_file()
    if not (recorded or path.is_file()):
        raise CupdiscError(
            f"no recipe {name!r}: give a TOML file, a run or one of {', '.join(built_in)}"
        )
    try:
        if recorded:
            settings = msgspec.json.decode((path / RECORD).read_bytes(), type=_Recorded).recipe
        else:
            settings = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
        for change in changes:
            settings = _merged(settings, change)
        return msgspec.convert(settings, Recipe)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise CupdiscError(f"{name}: {error}") from error


def parse_setting(text: str) -> Settings:
    """`key=value`, as a line of TOML. A value that is not TOML is text."""
    key, equals, value = text.partition("=")
    if not equals:
        raise CupdiscError(f"expected KEY=VALUE, not {text!r}")
    try:
        setting = msgspec.toml.decode(f"value = {value}")["value"]
    except msgspec.DecodeError:
        setting = value.strip()
    *tables, last = key.strip().split(".")
    nested = {last: setting}
    for table in reversed(tables):
        nested = {table: nested}
    return nested


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new
