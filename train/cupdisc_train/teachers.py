"""Distillation: trained runs outline every sample, and their student learns from that.

A teacher sees the sample through its own view, with none of the synthetic faults. So any size of
network can teach any other, and the student learns to see through those faults. These outlines are
model-labelled.
"""

import hashlib
import logging
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
import xxhash
from torch import Tensor

from cupdisc.backends.cpu import CpuBackend
from cupdisc.bundle import Thresholds
from cupdisc.errors import CupdiscError
from cupdisc.geometry.sampling import View, tap_points, view_of
from cupdisc.geometry.shapes import directions
from cupdisc.pipeline import locate
from cupdisc_train import run
from cupdisc_train.data.close_ups import extent_for
from cupdisc_train.data.examples import SURE, Example, Extent, circle_example, load_example
from cupdisc_train.data.manifest import Entry, read_entry_photo
from cupdisc_train.networks.flips import flip_polar
from cupdisc_train.networks.layers import Standardise
from cupdisc_train.recipe import Recipe
from cupdisc_train.tasks import Batch, GateTask, GlaucomaTask, Graph, LocatorTask, SurveyTask
from cupdisc_train.tasks.close_up import CloseUpTask

RAYS = 144

Outlines = dict[tuple[str, ...], Tensor]
"""Teachers' answers, by the hashes of their weights and of a batch's views."""


class Teachers:
    """SANs give the outlines, CSARs vote on the cup's size, and a locator finds unmasked discs.

    On a CPU, students that share `known` and draw the same samples have them outlined only once.
    """

    def __init__(
        self, student: Recipe, device: torch.device, known: Outlines | None = None
    ) -> None:
        self._student, self._device = student, device
        self._known = known if device.type == "cpu" else None
        self.locator: CpuBackend | None = None
        self.photos: Counter[str] = Counter()
        self.hashes: list[str] = []
        self.descent: list[str] = []
        self.gradings: tuple[str, ...] = ()
        self._graphs: dict[str, list[Graph]] = {"san": [], "csar": [], "glaucoma": []}
        for folder in map(Path, student.teachers):
            self._add(folder, device)
        self._views = list(dict.fromkeys(g.view for each in self._graphs.values() for g in each))
        task = student.network
        self.views = [] if isinstance(task, GlaucomaTask) else self._views
        """Those that are taken of every sample. A glaucoma network's teachers see a photo once."""
        if isinstance(task, LocatorTask | SurveyTask) and self.views:
            raise CupdiscError("only a locator can teach a locator or a survey")
        needs_san = isinstance(task, GateTask) or (
            isinstance(task, CloseUpTask) and student.teachers
        )
        if needs_san and not self._graphs["san"]:
            raise CupdiscError("one of the teachers must be a SAN: only it gives outlines")

    @property
    def extent(self) -> Extent:
        """Of each photo, all that the student and its teachers look at."""
        task = self._student.network
        if self._views and isinstance(task, CloseUpTask | GlaucomaTask):
            return extent_for([task.view, *self._views])
        return task.extent

    def _add(self, folder: Path, device: torch.device) -> None:
        record, student = run.read_record(folder), self._student
        graphs, recipe = run.deployable_graphs(folder, record), record.recipe
        self.descent += record.ancestors
        self.photos |= Counter(record.photos)
        self.hashes.append(hashlib.sha256((folder / run.WEIGHTS).read_bytes()).hexdigest())
        if isinstance(recipe.network, LocatorTask):
            self.locator = CpuBackend(
                {name: graph.view for name, graph in graphs.items()},
                {name: graph.infer for name, graph in graphs.items()},
            )
            return
        alike = all(isinstance(each.network, GlaucomaTask) for each in (recipe, student))
        if not (alike or isinstance(recipe.network, CloseUpTask)):
            raise CupdiscError(
                f"{folder} cannot teach this network: a locator, a SAN or a CSAR can, "
                "and one glaucoma network can teach another"
            )
        held_out = {(each.validation, each.fold) for each in (recipe, student)}
        if student.validation and len(held_out) > 1:
            logging.getLogger("cupdisc").warning(
                "%s held out other photos, so this run's validation may flatter", folder
            )
        if not alike and self.gradings not in ((), record.gradings):
            raise CupdiscError(f"{folder} has other gradings than the teachers before it")
        self.gradings = self.gradings if alike else record.gradings
        ((name, graph),) = graphs.items()
        module: Any = graph.module
        module.to(device, memory_format=torch.channels_last)
        self._graphs[name].append(graph)

    def load(self, entry: Entry) -> Example | None:
        """The photo as the student needs it, or None if nothing says where its disc is."""
        example = load_example(entry, self.extent) if entry.mask else self._locate(entry)
        reads = isinstance(self._student.network, GateTask | GlaucomaTask) and self._views
        return self.read(example) if example and entry.shows == "disc" and reads else example

    @torch.no_grad()
    def read(self, example: Example) -> Example:
        """The example with the teachers' ratio and log-odds, of those that can give them."""
        views = (view_of(example.frame, example.disc, view)[None] for view in self._views)
        batch = {
            f"teacher_view{n}": torch.tensor(view, device=self._device)
            for n, view in enumerate(views)
        }
        if self._graphs["san"]:
            example = replace(example, teacher_ratio=float(self._consensus(batch)))
        if odds := [
            float(graph.module(batch[f"teacher_view{self._views.index(graph.view)}"]))
            for graph in self._graphs["glaucoma"]
        ]:
            example = replace(example, teacher_odds=fmean(odds))
        return example

    def _locate(self, entry: Entry) -> Example | None:
        """With no mask, the locator's circle stands in. On a negative, that is its mistake."""
        if not self.locator and entry.shows == "disc":
            return None
        photo = read_entry_photo(entry)
        presence, disc = 0.0, photo.frame.surround.inner(0, 0, 0.3)
        if self.locator:
            _, detection = locate(photo, self.locator, Thresholds())
            presence, disc = detection.presence, detection.disc
        if entry.shows == "disc" and presence < SURE:
            return None
        return circle_example(entry, photo, disc, presence, self.extent)

    def teach(self, batch: Batch) -> Batch:
        """The batch, with what the student's loss needs from the teachers."""
        if not isinstance(self._student.network, GateTask):
            return self._with_outlines(batch)
        views = {key: values for key, values in batch.items() if key.startswith("teacher_view")}
        if batch["view"].is_cuda:  # a CUDA graph needs the same shapes at every step
            return batch | {"teacher_ratio": self._consensus(views)}
        ratios, asked = batch["clean_ratio"].clone(), batch["usable"].isnan()
        if asked.any():
            ratios[asked] = self._consensus({key: values[asked] for key, values in views.items()})
        return batch | {"teacher_ratio": ratios}

    @torch.no_grad()
    def _consensus(self, batch: Batch) -> Tensor:
        """(batch,): the SANs' ratio, over all gradings. bf16 would blur the shifts that count."""
        ratios = []
        for graph in self._graphs["san"]:
            views = batch[f"teacher_view{self._views.index(graph.view)}"]
            with torch.autocast(views.device.type, enabled=False):
                radii = graph.module(views).mean(1)
                ratios.append(_ratios(radii @ _between(radii.shape[-1], views.device)))
        return torch.stack(ratios).mean(0)

    @torch.no_grad()
    def _with_outlines(self, batch: Batch) -> Batch:
        """The batch with `labels` (batch, gradings, 2, ...) and `vcdr` (batch, gradings).

        Those are the teachers', moved towards the experts' wherever there are any.
        """
        student, size = self._student, len(batch["view"])
        assert isinstance(student.network, CloseUpTask)
        view = student.network.view
        mixed = round(size * student.mixed_share)
        shares = torch.rand(mixed, 1, 1, 1, device=batch["view"].device) / 2
        pictures = [key for key in batch if "view" in key]
        batch = batch | {key: _mix(batch[key], shares) for key in pictures if mixed}
        radii = self._outlines(batch) if self._known is None else self._once(batch, self._known)
        trust = (1 - student.taught_share) * batch["outlined"][:, None]
        trust[:mixed] = 0
        grading = batch["grading"][:, None]
        own = grading == torch.arange(len(self.gradings), device=grading.device)
        trusts = torch.stack([(own | (grading < 0)) * trust, own * trust], 2)
        labels = _shares(radii, view).lerp(batch["labels"][:, None], trusts[..., None, None])
        labels[:, :, 1] = labels.amin(2)
        ratios = _ratios(radii).lerp(batch["vcdr"][:, None], trusts[..., 1])
        return batch | {"labels": labels, "vcdr": ratios}

    def _once(self, batch: Batch, known: Outlines) -> Tensor:
        views = (batch[f"teacher_view{number}"].numpy() for number in range(len(self.views)))
        key = *self.hashes, *(xxhash.xxh3_128_hexdigest(each.ravel("K").data) for each in views)
        if key not in known:
            known[key] = self._outlines(batch)
        return known[key]

    def _outlines(self, batch: Batch) -> Tensor:
        """(batch, gradings, 2, RAYS): the SANs' mean, its cup scaled to every teacher's ratio."""

        def teacher_view(graph: Graph) -> Tensor:
            return batch[f"teacher_view{self._views.index(graph.view)}"]

        outlines = []
        for number, graph in enumerate(self._graphs["san"]):
            views, polar = teacher_view(graph), graph.view.angles and graph.view.angles % 8 == 0
            kinds = (torch.arange(len(views), device=views.device) + number) % (4 if polar else 1)
            radii = graph.module(flip_polar(views, kinds, graph.view.wrap))
            radii = flip_polar(radii[..., None], kinds)
            outlines.append((radii * _between(radii.shape[-2], views.device)).sum(-2))
        disc, cup = torch.stack(outlines).mean(0).unbind(2)
        if votes := [graph.module(teacher_view(graph)) for graph in self._graphs["csar"]]:
            outlined = _ratios(torch.stack([disc, cup], 2))
            agreed = (outlined * len(outlines) + sum(votes)) / (len(outlines) + len(votes))
            cup = (cup * (agreed / outlined)[..., None]).clamp(0.05 * disc, disc)
        return torch.stack([disc, cup], 2)


def _mix(views: Tensor, shares: Tensor) -> Tensor:
    """The first views blended with the last: new eyes, which only a teacher can outline."""
    first, last = (Standardise()(part) for part in (views[: len(shares)], views[-len(shares) :]))
    return torch.cat([0.5 + first.lerp(last, shares) / 8, views[len(shares) :]])


def _ratios(radii: Tensor) -> Tensor:
    heights = radii * _sines(radii.device)
    disc, cup = (heights.amax(-1) - heights.amin(-1)).unbind(-1)
    return cup / disc.clamp(min=1e-3)


def _shares(radii: Tensor, view: View) -> Tensor:
    """(..., rows, columns) with no wrap: how much of each pixel lies within (..., RAYS) radii."""
    rays, distances = _pixels(view, radii.device)
    return ((radii[..., rays] - distances) / view.spacing + 0.5).clamp(0, 1)


@cache
def _pixels(view: View, device: torch.device) -> tuple[Tensor, Tensor]:
    """Each pixel's ray and its distance from the centre."""
    taps = tap_points(view)
    x, y = taps.reshape(view.rows, 2, view.columns, -1, 2).mean((1, 3)).transpose(2, 0, 1)
    rays = np.floor(np.arctan2(y, x) / (2 * np.pi) * RAYS).astype(np.int64) % RAYS
    rows = slice(view.wrap, view.rows - view.wrap)
    return torch.tensor(rays[rows], device=device), torch.tensor(
        np.hypot(x, y)[rows], device=device
    )


@cache
def _between(rays: int, device: torch.device) -> Tensor:
    """(rays, RAYS) weights that interpolate around the circle."""
    old, new = ((np.arange(count) + 0.5) / count for count in (rays, RAYS))
    weights = np.array([np.interp(new, old, one, period=1) for one in np.eye(rays)], np.float32)
    return torch.tensor(weights, device=device)


@cache
def _sines(device: torch.device) -> Tensor:
    return torch.tensor(directions(RAYS)[:, 1], dtype=torch.float32, device=device)
