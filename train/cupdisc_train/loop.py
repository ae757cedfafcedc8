"""The one training loop."""

import hashlib
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, default_collate
from tqdm import tqdm

from cupdisc.errors import CupdiscError
from cupdisc.parallel import map_in_order
from cupdisc_train import curves, run
from cupdisc_train.data.crops import CropStore
from cupdisc_train.data.examples import Example, load_example
from cupdisc_train.data.manifest import Entry, read_manifest
from cupdisc_train.data.stream import SampleStream
from cupdisc_train.learner import Learner
from cupdisc_train.recipe import Recipe
from cupdisc_train.tasks import Batch, LocatorTask
from cupdisc_train.teachers import Teachers
from cupdisc_train.team import Team

CHECKPOINT_SECONDS = 60
VALIDATIONS = 20


def train(
    recipe: Recipe, manifests: Sequence[Path], folder: Path, team: Team, validate: bool = True
) -> None:
    """Train into `folder`, or go on from the checkpoint there."""
    if recipe.batch % team.size:
        raise CupdiscError(f"a batch of {recipe.batch} cannot be shared by {team.size} processes")
    listed = [row for path in manifests for row in read_manifest(path) if row.split == "train"]
    held_out = {row for row in listed if row.held_out(recipe.validation, recipe.fold)}
    fitted = [row for row in listed if row not in held_out]
    teachers = Teachers(recipe, team.device)
    record = _describe(recipe, listed, fitted, teachers)
    checkpoint = team.ask_leader(partial(run.open_run, folder, record, manifests))
    learner = Learner(recipe, len(record.gradings), team, checkpoint)
    if team.leads:
        curves.rewind(folder, learner.step)
    if learner.step < recipe.steps:
        load = partial(load_example, extent=recipe.network.extent)
        outlined = [row for row in (listed if validate else fitted) if row.mask]
        reading = map_in_order(load, outlined, team.threads)
        examples = list(tqdm(reading, "reading", len(outlined), unit="photo", **_bar(team)))
        drawn = [example for example in examples if example.entry not in held_out]
        taught = (
            list(teachers.outline(tqdm(fitted, "teaching", unit="photo", **_bar(team))))
            if recipe.teachers
            else []
        )
        batches = _batches(drawn, taught, record, learner)
        _fit(
            learner, batches, [each for each in examples if each.entry in held_out], record, folder
        )
    if team.leads:  # also when nothing was left to do: a kill may have come between the two files
        run.save(folder, learner.checkpoint(), learner.average.state_dict())


def _describe(
    recipe: Recipe, listed: Sequence[Entry], fitted: Sequence[Entry], teachers: Teachers
) -> run.Record:
    used = [entry for entry in fitted if entry.mask or teachers.locator]
    if not used:
        raise CupdiscError("the manifests have no photo with a mask and a split of 'train'")
    gradings = {entry.grading for entry in listed if entry.has_cup} | set(teachers.gradings)
    if not gradings and not isinstance(recipe.network, LocatorTask):
        raise CupdiscError("the manifests have no training photo that is graded 'disc+cup'")
    listing = [f"{row.name} {row.grading} {row.has_cup}" for row in listed if row.mask]
    fingerprint = hashlib.sha256("\n".join(listing + teachers.hashes).encode()).hexdigest()
    photos = Counter(entry.dataset for entry in used) | teachers.photos
    descent = teachers.descent
    if recipe.start:
        earlier = run.read_record(Path(recipe.start))
        if set(earlier.gradings) != gradings:
            raise CupdiscError(f"{recipe.start} has other gradings: {', '.join(earlier.gradings)}")
        photos |= Counter(earlier.photos)
        descent = [*descent, *earlier.ancestors]
    return run.Record(
        recipe, tuple(sorted(gradings)), dict(photos), fingerprint, descends_from=tuple(descent)
    )


def _batches(
    drawn: list[Example], taught: list[Example], record: run.Record, learner: Learner
) -> Iterable[Batch]:
    recipe, team = record.recipe, learner.team
    task, on_gpu = recipe.network, team.device.type == "cuda"
    numbers = [team.share(step, recipe.batch) for step in range(learner.step, recipe.steps)]
    if not isinstance(task, LocatorTask) and task.crops:
        store = CropStore(
            drawn + taught, task.view, task.crops, record.gradings, recipe.seed, team.device
        )
        return store.batches(iter(numbers))
    return DataLoader(
        SampleStream(drawn, taught, recipe, record.gradings),
        batch_sampler=[list(batch) for batch in numbers],
        num_workers=team.threads - 1 if on_gpu else 0,  # on a CPU, the network needs the cores
        pin_memory=on_gpu,
    )


def _fit(
    learner: Learner,
    batches: Iterable[Batch],
    held_out: Sequence[Example],
    record: run.Record,
    folder: Path,
) -> None:
    team, steps = learner.team, record.recipe.steps
    saved, recent = time.monotonic(), []
    progress = tqdm(batches, "training", steps, initial=learner.step, unit="step", **_bar(team))
    for batch in progress:
        recent.append(learner.learn(_on(team.device, batch)))
        if learner.step % math.ceil(steps / VALIDATIONS) == 0 or learner.step == steps:
            loss = team.mean(torch.stack(recent).mean())
            recent.clear()
            if not math.isfinite(loss):
                raise CupdiscError(
                    f"the loss is {loss} at step {learner.step}: lower the learning rate"
                )
            progress.set_postfix(loss=f"{loss:.4f}")
            if team.leads:
                figures = _validate(learner.average, record, held_out, team.device)
                curves.append(folder, learner.step, {("train", "loss"): loss} | figures)
        if team.leads and time.monotonic() - saved > CHECKPOINT_SECONDS:
            run.save(folder, learner.checkpoint(), learner.average.state_dict())
            saved = time.monotonic()


def _bar(team: Team) -> dict[str, Any]:
    return {"disable": None if team.leads else True, "leave": False}


def _on(device: torch.device, batch: Batch) -> Batch:
    def layout(values: torch.Tensor) -> torch.memory_format:
        return torch.channels_last if values.ndim == 4 else torch.preserve_format

    return {
        key: values.to(device, non_blocking=True, memory_format=layout(values))
        for key, values in batch.items()
    }


def _validate(
    model: nn.Module, record: run.Record, examples: Sequence[Example], device: torch.device
) -> dict[tuple[str, str], float]:
    """Each error's mean over each set's held-out photos."""
    task: Any = record.recipe.network
    errors = defaultdict(list)
    for index, example in enumerate(examples):
        sample = task.sample(example, record.gradings, np.random.default_rng(index), augment=False)
        for name, error in task.errors(model, _on(device, default_collate([sample]))).items():
            if not error.isnan():
                errors[example.entry.dataset, name].append(error.item())
    return {key: float(np.mean(values)) for key, values in errors.items()}
