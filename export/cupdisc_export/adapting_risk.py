"""Teaching a bundle's glaucoma network a clinic's diagnoses."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from cupdisc.bundle import Bundle
from cupdisc_export.trainable import gentle_recipe, load_trainable, write_start
from cupdisc_train.data.manifest import Entry
from cupdisc_train.fitting.models import enough_diagnoses
from cupdisc_train.recipe import Recipe
from cupdisc_train.tasks import GlaucomaTask

HELD_OUT = 0.3
"""The share of the people whose photos set the risk, and so do not train the network."""

STEPS, BATCH, LEARNING_RATE = 150, 24, 2e-4


def held_out_diagnoses(entries: Sequence[Entry]) -> list[Entry]:
    known = (entry for entry in entries if entry.glaucoma is not None and entry.shows == "disc")
    return [entry for entry in known if entry.held_out(HELD_OUT)]


def glaucoma_recipes(
    parent: Bundle, entries: Sequence[Entry], locator: str, steps: int | None
) -> dict[Path, Recipe]:
    """By folder, its run, if it has enough to learn from. `locator` is the run that finds discs."""
    if "glaucoma" not in parent.networks or not enough_diagnoses(held_out_diagnoses(entries)):
        return {}
    task = msgspec.convert(parent.description.networks["glaucoma"].settings, GlaucomaTask)
    model, start = task.build(0), Path(locator).with_name("glaucoma.start")
    load_trainable(model, parent, "glaucoma")
    schedule = steps or STEPS, BATCH, LEARNING_RATE
    recipe = gentle_recipe(task, start, (locator, str(start)), schedule, HELD_OUT)
    write_start(recipe, model.state_dict(), parent, "glaucoma")
    return {start.with_suffix(""): recipe}
