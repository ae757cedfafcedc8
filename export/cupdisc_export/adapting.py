"""Fitting a bundle to another camera or grading: fine-tune, export, compare."""

import logging
import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from cupdisc.backends.cpu import CpuBackend
from cupdisc.bundle import Bundle, NetworkName
from cupdisc.errors import CupdiscError
from cupdisc.outputs.files import require_empty
from cupdisc.parallel import map_in_order
from cupdisc_export.adapting_gate import gate_recipes, locator_recipe
from cupdisc_export.adapting_risk import glaucoma_recipes, held_out_diagnoses
from cupdisc_export.assemble import Settings, export
from cupdisc_export.folds import fold_backends, fold_folders
from cupdisc_export.trainable import for_grading, task_of, write_start
from cupdisc_train import run
from cupdisc_train.data.examples import load_example
from cupdisc_train.data.manifest import Entry, read_manifest
from cupdisc_train.distributed import DistributedContext
from cupdisc_train.evaluation.figures import figures
from cupdisc_train.evaluation.metrics import Estimate
from cupdisc_train.evaluation.scoring import score_gradings, score_photos
from cupdisc_train.loop import train
from cupdisc_train.recipe import Recipe

FEWEST, USUAL_PHOTOS, FOLDS = 20, 50, 3
FOLD_SHARE = (FOLDS - 1) / FOLDS
"""A fold learns from this share of the photos, and for as large a share of the steps."""

SCHEDULES: dict[NetworkName, tuple[int, int, float]] = {
    "san": (120, 6, 8e-4),
    "csar": (70, 16, 5e-4),
}
"""Steps, batch and learning rate for `USUAL_PHOTOS`. Four times as many get twice the steps."""

log = logging.getLogger("cupdisc")


@dataclass(frozen=True)
class Comparison:
    """`before` is in `nearest`, the parent's best grading. `after` is cross-validated.

    If it `taught_glaucoma`, each `risk_auc` is of the photos that that network did not learn from.
    """

    bundle: Bundle
    nearest: str
    before: dict[str, Estimate]
    after: dict[str, Estimate]
    taught_gate: bool = False
    taught_glaucoma: bool = False

    @property
    def helped(self) -> bool:
        """By more than chance would, in the cup or the ratio; and with no harm to the other."""
        dice, error = (
            self.after[key].value - self.before[key].value for key in ("cup_dice", "vcdr_mae")
        )
        return (dice > 0.005 or error < -0.003) and dice > -0.005 and error < 0.003


def adapt(
    manifests: Sequence[Path], out: Path, parent: Bundle, settings: Settings, steps: int | None
) -> Comparison:
    require_empty(out)
    entries = [row for path in manifests for row in read_manifest(path) if row.split == "train"]
    graded = [entry for entry in entries if entry.has_cup]
    gradings = sorted({entry.grading for entry in graded})
    if len(graded) < FEWEST or len(gradings) > 1:
        raise CupdiscError(
            f"adapt needs {FEWEST} or more training photos with cups, all of one grading; "
            f"the manifests have {len(graded)}, of {', '.join(gradings) or 'none'}. "
            "With diagnoses alone, `cupdisc calibrate` sets the operating point"
        )
    (grading,), threads, backend = gradings, settings.threads, CpuBackend.load(parent, "int8")
    scored = score_gradings(graded, backend, parent, threads)
    before = {name: figures(photos, 0) for name, photos in scored.items()}
    nearest = max(before, key=lambda name: before[name]["cup_dice"].value)
    log.info("fine-tuning on %d photos, from the %s grading", len(graded), nearest)
    with tempfile.TemporaryDirectory() as scratch:
        runs = {name: Path(scratch, name) for name in SCHEDULES}
        recipes = {name: _recipe(parent, name, nearest, graded, runs[name], steps) for name in runs}
        jobs = {runs[name]: recipe for name, recipe in recipes.items()} | {
            Path(scratch, f"{name}-{fold}"): recipe.for_fold(
                fold, FOLDS, math.ceil(recipe.steps * FOLD_SHARE)
            )
            for name, recipe in recipes.items()
            for fold in range(FOLDS)
        }
        least = parent.description.thresholds.min_quality
        retakes = fmean((photo["quality"] or 0) < least for photo in scored[nearest])
        locator = locator_recipe(parent, Path(scratch), steps)
        gates = gate_recipes(parent, entries, retakes, locator, recipes["san"].start)
        glaucoma = glaucoma_recipes(parent, entries, locator.start, steps)
        jobs |= gates | glaucoma
        # Fits side by side use the cores better than threads do.
        context = DistributedContext(torch.device("cpu"))
        list(
            map_in_order(
                lambda job: train(jobs[job], manifests, job, context, validate=False),
                jobs,
                threads,
            )
        )
        for name, folder in runs.items():
            (folder / run.FOLDS).mkdir()
            for fold in range(FOLDS):
                Path(scratch, f"{name}-{fold}").rename(folder / run.FOLDS / str(fold))
        bundle = export(
            [*runs.values(), *gates, *glaucoma],
            entries,
            out,
            replace(settings, grading=grading),
            parent,
        )
        folds = fold_backends(fold_folders(runs), graded, CpuBackend.load(bundle, "fp32"), bundle)
        after = [
            each.values
            for unseen, fold in folds
            for each in score_photos(unseen, fold, bundle, grading, threads)
        ]
    sides = before[nearest], figures(after, 0)
    if glaucoma:
        for side, each in zip(sides, (parent, bundle), strict=True):
            side |= _risk_auc(held_out_diagnoses(entries), each, threads)
    return Comparison(bundle, nearest, *sides, bool(gates), bool(glaucoma))


def _risk_auc(entries: Sequence[Entry], bundle: Bundle, threads: int) -> dict[str, Estimate]:
    backend, grading = CpuBackend.load(bundle, "int8"), bundle.choose_grading(None)
    found = figures(
        [each.values for each in score_photos(entries, backend, bundle, grading, threads)], 0
    )
    return {name: found[name] for name in ("risk_auc",) if name in found}


def _recipe(
    parent: Bundle,
    name: NetworkName,
    nearest: str,
    graded: Sequence[Entry],
    folder: Path,
    steps: int | None,
) -> Recipe:
    """A recipe that starts from the parent's network, which is written as a run beside `folder`."""
    task, (usual, batch, rate), grading = (
        task_of(parent, name),
        SCHEDULES[name],
        (graded[0].grading,),
    )
    rng, start = np.random.default_rng(0), folder.with_suffix(".start")
    examples = [load_example(entry, task.extent) for entry in graded[:: -(-len(graded) // 32)]]
    views = np.stack([task.sample(example, grading, rng, True)["view"] for example in examples])
    recipe = Recipe(
        task,
        steps or round(usual * max(1, len(graded) / USUAL_PHOTOS) ** 0.5),
        batch,
        learning_rate=rate,
        backbone_learning_rate=rate / 3,
        validation=0.0,
        start=str(start),
    )
    write_start(
        recipe, for_grading(parent, name, nearest, torch.from_numpy(views)), parent, name, grading
    )
    return recipe
