"""Distillation: trained runs outline each training photo, and their student learns from that.

A teacher sees each photo once, plain and mirrored, through its own view. So any size of network
can teach any other, and a lesson costs nothing per step. These outlines are model-labelled.
"""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from cupdisc.bundle import Thresholds
from cupdisc.cpu import CpuBackend
from cupdisc.errors import CupdiscError
from cupdisc.geometry import Circle, Floats, directions, fit_ellipse, outline
from cupdisc.photo import Photo
from cupdisc.sampling import Frame, Pixels, as_input, sample, shrink
from cupdisc_train import run
from cupdisc_train.data.examples import Example, disc_of, make_example
from cupdisc_train.data.manifest import Entry, read_entry_photo, read_mask
from cupdisc_train.recipe import Recipe
from cupdisc_train.tasks import Graph, LocatorTask

RAYS = 180


class Teachers:
    """SANs give the outlines, CSARs vote on the cup's size, and a locator finds unmasked discs."""

    def __init__(self, student: Recipe, device: torch.device) -> None:
        self._extent = student.network.extent
        self.locator: CpuBackend | None = None
        self.photos: Counter[str] = Counter()
        self.hashes: list[str] = []
        self.descent: list[str] = []
        self._graphs: dict[str, list[tuple[Graph, tuple[str, ...]]]] = {"san": [], "csar": []}
        for folder in map(Path, student.teachers):
            record = run.read_record(folder)
            graphs, recipe = run.deployable_graphs(folder, record), record.recipe
            self.descent += record.ancestors
            self.photos |= Counter(record.photos)
            self.hashes.append(hashlib.sha256((folder / run.WEIGHTS).read_bytes()).hexdigest())
            if student.validation and (recipe.validation, recipe.fold) != (
                student.validation,
                student.fold,
            ):
                logging.getLogger("cupdisc").warning(
                    "%s held out other photos, so this run's validation may flatter", folder
                )
            if isinstance(recipe.network, LocatorTask):
                self.locator = CpuBackend(
                    {name: graph.view for name, graph in graphs.items()},
                    {name: graph.infer for name, graph in graphs.items()},
                )
                continue
            ((name, graph),) = graphs.items()
            graph.module.to(device)
            self._graphs[name].append((graph, record.gradings))
        self.gradings = sorted({name for _, names in self._graphs["san"] for name in names})
        if student.teachers and not self.gradings:
            raise CupdiscError("one of the teachers must be a SAN: only it draws outlines")

    def outline(self, entries: Iterable[Entry]) -> Iterator[Example]:
        """An example for each photo in each of the teachers' gradings."""
        for entry in entries:
            if not entry.mask and not self.locator:
                continue
            photo = read_entry_photo(entry)
            if not (disc := self._find_disc(entry, photo)):
                continue
            frame = photo.at_scale(1)
            outlines, ratios = (self._opinions(name, frame, disc) for name in ("san", "csar"))
            first = None
            for grading in self.gradings:
                radii = _agree(outlines[grading], ratios.get(grading, []))
                taught = replace(entry, grading=grading, has_cup=True, vcdr=None)
                whole = Photo(photo.width, photo.height, frame)
                example = make_example(taught, whole, _mask(disc, radii, photo), self._extent)
                first = first or example
                yield replace(example, frame=first.frame)  # one copy of the pixels serves all

    def _find_disc(self, entry: Entry, photo: Photo) -> Circle | None:
        if entry.mask:
            return disc_of(read_mask(entry, photo.width, photo.height))
        assert self.locator
        presence, disc = self.locator.locate(photo.frame)
        return disc if presence >= Thresholds().min_presence else None

    def _opinions(self, network: str, frame: Frame, disc: Circle) -> dict[str, list[Floats]]:
        """By grading, each teacher's answer: (2, RAYS) radii from a SAN, a ratio from a CSAR."""
        opinions: dict[str, list[Floats]] = {}
        for graph, gradings in self._graphs[network]:
            near = shrink(frame, disc, graph.view.reach, graph.view.detail)
            placements = disc.placement, disc.placement * (-1, 1, 1)
            views = [as_input(sample(near, graph.view, placement)) for placement in placements]
            plain, mirrored = graph.infer(np.stack(views))
            if network == "san":
                plain, mirrored = _on_rays(plain), _on_rays(mirrored, mirrored=True)
            for grading, answer in zip(gradings, (plain + mirrored) / 2, strict=True):
                opinions.setdefault(grading, []).append(answer)
        return opinions


def _on_rays(radii: Floats, mirrored: bool = False) -> Floats:
    """(..., RAYS) radii from any number of rays, of a view that may have been `mirrored`."""
    old, new = ((np.arange(count) + 0.5) / count for count in (radii.shape[-1], RAYS))
    old = 0.5 - old if mirrored else old
    return np.apply_along_axis(lambda values: np.interp(new, old, values, period=1), -1, radii)


def _agree(outlines: list[Floats], ratios: list[Floats]) -> Floats:
    """The mean outlines, with the cup scaled to the mean of every teacher's ratio."""
    disc, cup = np.mean(outlines, axis=0)
    unit = Circle(0, 0, 1)
    drawn = fit_ellipse(unit, cup).height / fit_ellipse(unit, disc).height
    agreed = (drawn * len(outlines) + sum(ratios)) / (len(outlines) + len(ratios))
    return np.stack([disc, np.clip(cup * agreed / drawn, 0.05 * disc, disc)])


def _mask(around: Circle, radii: Floats, photo: Photo) -> Pixels:
    mask = np.zeros((photo.height, photo.width), np.uint8)
    for label, reach in enumerate(radii, 1):
        inset = 0.5 * directions(RAYS)  # OpenCV fills every pixel that an edge touches
        points = np.rint(16 * (outline(around, reach) - inset)).astype(np.int32)
        cv2.fillPoly(mask, [points], [label], shift=4)
    return mask
