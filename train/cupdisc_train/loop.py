"""The one training loop."""

import hashlib
import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader
from tqdm import tqdm

from cupdisc.errors import CupdiscError
from cupdisc.parallel import map_in_order
from cupdisc_train import curves, run
from cupdisc_train.data.crops import CropStore
from cupdisc_train.data.examples import Example
from cupdisc_train.data.glaucoma_samples import with_both_diagnoses
from cupdisc_train.data.manifest import Entry, read_manifest
from cupdisc_train.data.pool import pool_of
from cupdisc_train.data.retests import with_retests
from cupdisc_train.data.stream import SampleStream
from cupdisc_train.distributed import DistributedContext
from cupdisc_train.learner import Learner
from cupdisc_train.recipe import Recipe
from cupdisc_train.tasks import Batch, GlaucomaTask
from cupdisc_train.tasks.close_up import CloseUpTask
from cupdisc_train.teachers import Outlines, Teachers
from cupdisc_train.validation import Validation

CHECKPOINT_SECONDS = 60
VALIDATIONS = 20


def train(
    recipe: Recipe,
    manifests: Sequence[Path],
    folder: Path,
    context: DistributedContext,
    validate: bool = True,
    known: Outlines | None = None,
) -> None:
    """Train into `folder`, or go on from the checkpoint there. `known` is as for `Teachers`."""
    if recipe.batch % context.size:
        raise CupdiscError(
            f"a batch of {recipe.batch} cannot be shared by {context.size} processes"
        )
    listed = [row for path in manifests for row in read_manifest(path) if row.split == "train"]
    listed = [row for row in listed if row.shows in recipe.network.learns_from]
    held_out = {row for row in listed if row.held_out(recipe.validation, recipe.fold)}
    fitted = [row for row in listed if row not in held_out]
    teachers = Teachers(recipe, context.device, known)
    record = _describe(recipe, listed, fitted, teachers)
    checkpoint = context.ask_leader(partial(run.open_run, folder, record, manifests))
    learner = Learner(recipe, len(record.gradings), teachers, context, checkpoint)
    if context.leads:
        curves.rewind(folder, learner.step)
    if learner.step < recipe.steps:
        examples = with_retests(_read(listed if validate else fitted, teachers, context))
        sampled = [each for each in examples if each.entry not in held_out]
        stream = SampleStream(sampled, recipe, record.gradings, teachers.views)
        unseen = [each for each in examples if each.entry in held_out and _has_truth(each, recipe)]
        validation = Validation(unseen, recipe.network, record.gradings)
        _fit(learner, _batches(examples, stream, learner), validation, folder)
    if (
        context.leads
    ):  # also when nothing was left to do: a kill may have come between the two files
        run.save(folder, learner.checkpoint(), learner.average.state_dict())


def _describe(
    recipe: Recipe, listed: Sequence[Entry], fitted: Sequence[Entry], teachers: Teachers
) -> run.Record:
    used = [entry for entry in fitted if entry.mask or teachers.locator or entry.shows != "disc"]
    if all(entry.shows != "disc" for entry in used):
        raise CupdiscError("the manifests have no photo with a mask and a split of 'train'")
    gradings = {entry.grading for entry in listed if entry.has_cup} | set(teachers.gradings)
    outlines = isinstance(recipe.network, CloseUpTask)
    if outlines and teachers.views and gradings != set(teachers.gradings):
        raise CupdiscError(
            f"the teachers lack the grading {min(gradings - {*teachers.gradings})!r}"
        )
    if outlines and not gradings:
        raise CupdiscError("the manifests have no training photo that is graded 'disc+cup'")
    diagnosing = isinstance(recipe.network, GlaucomaTask)
    if diagnosing and not with_both_diagnoses(used):
        raise CupdiscError(
            "no set has both ill and healthy training photos in its `glaucoma` column; "
            "photos with no mask count only with a locator among the teachers"
        )
    listing = [f"{row.name} {row.grading} {row.has_cup}" for row in listed if row.mask]
    listing += [f"{row.name} {row.shows}" for row in listed if row.shows != "disc"]
    listing += [f"{row.name} {row.glaucoma}" for row in listed if diagnosing]
    fingerprint = hashlib.sha256("\n".join(listing + teachers.hashes).encode()).hexdigest()
    photos = Counter(entry.dataset for entry in used) | teachers.photos
    descent = teachers.descent
    if recipe.start:
        earlier = run.read_record(Path(recipe.start))
        if outlines and set(earlier.gradings) != gradings:
            raise CupdiscError(f"{recipe.start} has other gradings: {', '.join(earlier.gradings)}")
        photos |= Counter(earlier.photos)
        descent = [*descent, *earlier.ancestors]
    return run.Record(
        recipe,
        tuple(sorted(gradings)),
        dict(photos),
        fingerprint,
        descends_from=tuple(dict.fromkeys(descent)),
    )


def _has_truth(example: Example, recipe: Recipe) -> bool:
    """Whether a held-out photo can be scored: SAN and CSAR need an expert's outline for that."""
    return bool(example.entry.mask) or not isinstance(recipe.network, CloseUpTask)


def _read(
    entries: Sequence[Entry], teachers: Teachers, context: DistributedContext
) -> list[Example]:
    reading = map_in_order(teachers.load, entries, context.threads)
    return list(filter(None, tqdm(reading, "reading", len(entries), unit="photo", **_bar(context))))


def _batches(examples: list[Example], stream: SampleStream, learner: Learner) -> Iterable[Batch]:
    """Of the stream's photos. `examples` are those and the held-out ones."""
    recipe, context = stream.recipe, learner.context
    task, on_gpu = recipe.network, context.device.type == "cuda"
    numbers = [context.share(step, recipe.batch) for step in range(learner.step, recipe.steps)]
    if isinstance(task, CloseUpTask) and task.crops:
        store = CropStore(
            stream.examples, task.view, task.crops, stream.gradings, recipe.seed, context.device
        )
        return store.batches(iter(numbers))
    pooled = on_gpu and recipe.copies
    if pooled and (pool := pool_of(examples, task, stream.teacher_views, recipe.copies, context)):
        return pool.batches(stream, learner.step)
    return DataLoader(
        stream,
        batch_sampler=[list(batch) for batch in numbers],
        num_workers=context.threads - 1 if on_gpu else 0,  # on a CPU, the network needs the cores
        pin_memory=on_gpu,
    )


def _fit(learner: Learner, batches: Iterable[Batch], validation: Validation, folder: Path) -> None:
    context, steps = learner.context, learner.recipe.steps
    saved, recent = time.monotonic(), []
    progress = tqdm(batches, "training", steps, initial=learner.step, unit="step", **_bar(context))
    for batch in progress:
        recent.append(learner.learn(context.take(batch)))
        if learner.step % math.ceil(steps / VALIDATIONS) == 0 or learner.step == steps:
            loss = context.mean(torch.stack(recent).mean())
            recent.clear()
            if not math.isfinite(loss):
                raise CupdiscError(
                    f"the loss is {loss} at step {learner.step}: lower the learning rate"
                )
            progress.set_postfix(loss=f"{loss:.4f}")
            if context.leads:
                figures = validation.errors(learner.average, context)
                curves.append(folder, learner.step, {("train", "loss"): loss} | figures)
        if context.leads and time.monotonic() - saved > CHECKPOINT_SECONDS:
            run.save(folder, learner.checkpoint(), learner.average.state_dict())
            saved = time.monotonic()


def _bar(context: DistributedContext) -> dict[str, Any]:
    return {"disable": None if context.leads else True, "leave": False}
