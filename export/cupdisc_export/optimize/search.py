"""One run's search. Each round aims at a cost, tries each view briefly, and trains the best."""

import logging
import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

from cupdisc_export.optimize import shapes
from cupdisc_export.optimize.candidates import Budget, Candidate, Cost, Stage
from cupdisc_export.optimize.pruning import load_scaled, prune
from cupdisc_export.optimize.workbench import Workbench
from cupdisc_train import run
from cupdisc_train.distributed import DistributedContext
from cupdisc_train.loop import train
from cupdisc_train.recipe import Recipe
from cupdisc_train.tasks import BuiltInTask, SanTask
from cupdisc_train.teachers import Outlines, Teachers
from cupdisc_train.tensors import read_tensors, write_tensors

RUNS = "runs"

BATCH = 16
TRIAL_SHARE, QUANTISED_SHARE = 1 / 16, 1 / 10
"""Of the steps."""

FASTER = 0.65
"""After a round that kept its accuracy, the next aims at this share of its cost."""

HEADROOM = 0.96
"""A shape is chosen this far within its aim, since two timings never quite agree."""

log = logging.getLogger("cupdisc")


@dataclass
class Search:
    """Every candidate learns from the starting run, on the same samples."""

    bench: Workbench
    manifests: Sequence[Path]
    steps: int
    context: DistributedContext
    candidates: list[Candidate] = field(default_factory=list)
    _outlines: Outlines = field(default_factory=dict)

    @cached_property
    def start(self) -> Candidate:
        return self._candidate(f"{self.bench.kind}-start", "start", lambda: self.bench.start)

    def run(self, budget: Budget, rounds: int) -> None:
        """The aim falls while accuracy holds, then halves the gap to the aim at which it broke."""
        limit = budget.limit if budget.limited else Cost(self.start.cost.ms, math.inf)
        Teachers(self._recipe, self.context.device)  # fail now if they cannot teach it
        parent, broke = self.start, 0.0
        for number in range(1, rounds + 1):
            held = parent.cost.over(limit)
            if broke:
                aim = math.sqrt(held * broke)
            else:
                aim = 1.0 if number == 1 and held > 1 else min(1.0, held * FASTER)
            most = Cost(limit.ms * aim, limit.mb * aim)
            tasks = self._shapes(parent, most)
            if not tasks:
                log.info("%s has no other shape to try", self.bench.kind)
                break
            best = self._round(f"{self.bench.kind}-{number}", parent, tasks, most)
            if best.drop <= budget.max_drop:
                parent = best
            else:
                broke = max(aim, best.cost.over(limit))

    def _shapes(self, parent: Candidate, aim: Cost) -> list[BuiltInTask]:
        """For each view, the widest shape that fits. If none does, the smallest of all."""

        def fits(task: BuiltInTask) -> bool:
            return self.bench.cost_of_shape(task).over(aim) <= HEADROOM

        recipe = self._recipe if parent is self.start else run.read_record(Path(parent.run)).recipe
        log.info("timing the shapes that %s could be pruned to", parent.name)
        found = []
        for task in shapes.zoomed(recipe.network):
            ladder = shapes.narrower(task)
            found += ladder[bisect_left(ladder, True, key=fits) :][:1]
            if found[-1:] == [task]:  # it needs no pruning, so a still smaller view only loses
                break
        done = {(each.views, each.widths) for each in self.candidates if each.stage != "trial"}
        return [
            task
            for task in found or ladder[-1:]
            if (shapes.views_text(task), shapes.widths_text(task)) not in done
        ]

    def _round(
        self, name: str, parent: Candidate, tasks: Sequence[BuiltInTask], aim: Cost
    ) -> Candidate:
        def trial(task: BuiltInTask) -> Candidate:
            own = f"{name}-trial-{shapes.views_text(task).replace(',', '-')}"
            return self._candidate(
                own,
                "trial",
                lambda: self._train(own, self._pruned(own, Path(parent.run), task), TRIAL_SHARE),
            )

        best = min(map(trial, tasks), key=lambda each: (each.cost.over(aim) > 1, each.drop))
        trained = self._candidate(name, "trained", lambda: self._train(name, Path(best.run), 1))
        networks = self.bench.judge.staged.description.networks
        if not any(networks[network].quantised for network in self.bench.in_float):
            return trained
        last = f"{name}-quantised"
        quantised = self._candidate(
            last, "quantised", lambda: self._train(last, Path(trained.run), QUANTISED_SHARE, True)
        )
        return min(trained, quantised, key=lambda each: each.drop)

    def _candidate(self, name: str, stage: Stage, make: Callable[[], Path]) -> Candidate:
        found = self.bench.journal.once(
            name, Candidate, lambda: self.bench.assess(name, stage, make())
        )
        log.info(
            "%s: view %s, widths %s, %.3g ms, %.3g MB, a drop of %.4f",
            *(name, found.views, found.widths, found.cost.ms, found.cost.mb, found.drop),
        )
        self.candidates.append(found)
        return found

    def _pruned(self, name: str, parent: Path, task: BuiltInTask) -> Path:
        """A run of no steps: the parent's weights in this shape."""
        folder, record = self.bench.out / RUNS / f"{name}-pruned", run.read_record(parent)
        if (folder / run.RECORD).exists():
            return folder
        torch.manual_seed(0)
        same = shapes.with_views_of(record.recipe.network, task)
        wide, graphs = shapes.built(same, len(record.gradings))
        narrow, pruned = shapes.built(task, len(record.gradings))
        load_scaled(wide, read_tensors(parent / run.WEIGHTS))
        for network, views in self.bench.views(same, graphs).items():
            prune(graphs[network], pruned[network], torch.from_numpy(np.concatenate(views)))
        write_tensors(folder / run.WEIGHTS, narrow.state_dict())
        recipe = msgspec.structs.replace(record.recipe, network=task, start=str(parent))
        run.write_record(folder, replace(record, recipe=recipe, descends_from=record.ancestors))
        return folder

    def _train(self, name: str, start: Path, share: float, quantised: bool = False) -> Path:
        recipe, folder = self._recipe, self.bench.out / RUNS / name
        slower = 0.1 if quantised else 1
        recipe = msgspec.structs.replace(
            recipe,
            network=run.read_record(start).recipe.network,
            steps=math.ceil(self.steps * share),
            start=str(start),
            learning_rate=recipe.learning_rate * slower,
            backbone_learning_rate=(rate := recipe.backbone_learning_rate) and rate * slower,
            quantised=quantised,
            frozen_statistics=quantised,
        )
        log.info("training %s for %d steps", name, recipe.steps)
        train(recipe, self.manifests, folder, self.context, False, self._outlines)
        return folder

    @cached_property
    def _recipe(self) -> Recipe:
        """The start's own, with the start as the teacher."""
        start, recipe = self.bench.start, self.bench.record.recipe
        changes: dict[str, Any] = {
            "network": shapes.changed(recipe.network, crops=None, pretrained=""),
            "batch": min(recipe.batch, BATCH),
            "seed": recipe.seed + 1,
            "validation": self.bench.validation,
            "fold": 0,
        }
        if recipe.optimiser == "adamw":  # a pruned backbone has as much to learn as the heads
            changes["backbone_learning_rate"] = None
        if isinstance(recipe.network, SanTask):
            changes |= {"teachers": (str(start),), "taught_share": 0.8, "mixed_share": 0.25}
        else:
            changes |= {"imitates": str(start), "teachers": _teachers_at_hand(start, recipe)}
        return msgspec.structs.replace(recipe, **changes)


def _teachers_at_hand(start: Path, recipe: Recipe) -> tuple[str, ...]:
    """The run's teachers, where its recipe says or else beside it."""
    found = []
    for teacher in map(Path, recipe.teachers):
        places = teacher, start.parent / teacher, start.parent / teacher.name
        if there := [place for place in places if (place / run.WEIGHTS).exists()]:
            found.append(str(there[0].resolve()))
        else:
            log.warning("%s learned from %s, which is neither there nor beside it", start, teacher)
    return tuple(found)
