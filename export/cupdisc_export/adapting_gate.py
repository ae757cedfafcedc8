"""Teaching a bundle's locator and gate another camera's usual photos and false discs."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from cupdisc.bundle import Bundle
from cupdisc_export.trainable import gentle_recipe, load_trainable, write_start
from cupdisc_train.data.manifest import Entry
from cupdisc_train.recipe import Recipe
from cupdisc_train.tasks import GateTask, LocatorTask

USUAL_RETAKES = 0.05
"""A gate that sends back more of a camera's outlined photos than this has to learn that camera."""

STEPS, BATCH, LEARNING_RATE = 150, 32, 1e-4
"""Short and gentle, since the pictures that the networks first learned from are not at hand."""


def locator_recipe(parent: Bundle, scratch: Path, steps: int | None) -> Recipe:
    """Its `start` is the parent's locator as a run, which also finds discs for other networks."""
    task = msgspec.convert(parent.description.networks["locator-near"].settings, LocatorTask)
    model, start = task.build(0), scratch / "locator.start"
    load_trainable(model.wide, parent, "locator-wide")
    load_trainable(model.near, parent, "locator-near")
    recipe = gentle_recipe(task, start, (str(start),), (steps or STEPS, BATCH, LEARNING_RATE))
    write_start(recipe, model.state_dict(), parent, "locator-near")
    return recipe


def gate_recipes(
    parent: Bundle, entries: Sequence[Entry], retakes: float, locator: Recipe, san: str
) -> dict[Path, Recipe]:
    """By folder, the runs that these photos call for, if any. `san` is the run that teaches."""
    shown, scratch = {entry.shows for entry in entries}, Path(locator.start).parent
    if shown == {"disc"} and retakes <= USUAL_RETAKES:
        return {}
    task = msgspec.convert(parent.description.networks["gate"].settings, GateTask)
    model = task.build(0)
    load_trainable(model, parent, "gate")
    schedule = locator.steps, BATCH, LEARNING_RATE
    gate = gentle_recipe(task, scratch / "gate.start", (locator.start, san), schedule)
    write_start(gate, model.state_dict(), parent, "gate")
    return {scratch / "gate": gate} | (
        {scratch / "locator": locator} if "no_retina" in shown else {}
    )
