"""Quantising a run as export would, and timing and scoring it beside the run that it came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx
import torch

from cupdisc.bundle import NetworkName
from cupdisc.geometry.sampling import View
from cupdisc.geometry.shapes import Floats
from cupdisc_export import record
from cupdisc_export.calibration import calibration_views, find_ranges, views_seen
from cupdisc_export.graphs import open_model, to_onnx
from cupdisc_export.mending import layers_to_leave, sensitivities
from cupdisc_export.optimize import shapes
from cupdisc_export.optimize.candidates import Candidate, Cost, Stage
from cupdisc_export.optimize.journal import Journal
from cupdisc_export.optimize.judge import Judge, drop_between
from cupdisc_export.optimize.latency import Networks, in_turns
from cupdisc_export.photos import choose_photos, enough_photos
from cupdisc_export.quantise import for_cpu
from cupdisc_export.sources import read_sources
from cupdisc_export.verify import PARITY_VIEWS
from cupdisc_train import run
from cupdisc_train.data.manifest import Entry
from cupdisc_train.tasks import BuiltInTask, Graph

CALIBRATION = "calibration"

Graphs = dict[NetworkName, Graph]
Views = dict[NetworkName, list[Floats]]


@dataclass(frozen=True)
class Baseline:
    """A starting run in FP32."""

    cost: Cost
    errors: dict[str, float]


@dataclass
class Workbench:
    """For one starting run. `entries` show discs, and `photos` is as for export."""

    start: Path
    out: Path
    entries: Sequence[Entry]
    validation: float
    photos: int | None
    judge: Judge
    journal: Journal
    _seen: dict[tuple[bool, tuple[View, ...]], Views] = field(default_factory=dict)

    @cached_property
    def record(self) -> run.Record:
        return run.read_record(self.start)

    @property
    def kind(self) -> str:
        return str(self.record.recipe.network.__struct_config__.tag)

    @cached_property
    def baseline(self) -> Baseline:
        def measure() -> Baseline:
            size = sum(model.ByteSize() for model in self._float_models.values()) / 1e6
            cost = Cost(in_turns(self.in_float)[0], size)
            return Baseline(cost, self.judge.errors(self.in_float))

        return self.journal.once(f"{self.kind} in fp32", Baseline, measure)

    @cached_property
    def in_float(self) -> Networks:
        return _opened(self._graphs, self._float_models)

    def milliseconds(self, networks: Networks) -> float:
        """Scaled by the start's time now and at first, so that all candidates can be compared."""
        own, start = in_turns(networks, self.in_float)
        return self.baseline.cost.ms * own / start

    def cost_of_shape(self, task: BuiltInTask) -> Cost:
        """Before any training: the weights' values do not bear on it."""

        def measure() -> Cost:
            (model, graphs), models = shapes.built(task, len(self.record.gradings)), {}
            for values in model.parameters():  # export would store equal tensors once
                values.add_(torch.rand_like(values) / 100)
            for name, graph in graphs.items():
                models[name] = plain = to_onnx(graph)
                if graph.quantised:
                    view = np.zeros((1, 3, graph.view.rows, graph.view.columns), np.float32)
                    ranges = find_ranges(plain, graph.trunk, [view])
                    models[name] = for_cpu(plain, graph.trunk, ranges)
            return self._cost(graphs, models)

        key = f"{self.kind} {shapes.views_text(task)} {shapes.widths_text(task)}"
        return self.journal.once(key, Cost, measure)

    def views(self, task: BuiltInTask, graphs: Graphs) -> Views:
        """Those that export would calibrate these graphs on."""
        fitted, seen = self._chosen(graphs)[0], self._views_seen(graphs, False)
        return {n: calibration_views(task, seen[n], fitted, self.judge.reference) for n in graphs}

    def assess(self, name: str, stage: Stage, folder: Path) -> Candidate:
        """A trial is calibrated on fewer views, and not mended. Others leave their calibration."""
        sources = read_sources([folder], True)
        graphs = {network: source.graph for network, source in sources.items()}
        task = next(iter(sources.values())).task
        models = {network: to_onnx(graph) for network, graph in graphs.items()}
        views, in_float = self.views(task, graphs), 0
        for network in (network for network in graphs if graphs[network].quantised):
            model, trunk, layers = models[network], graphs[network].trunk, tuple[str, ...]()
            ranges = find_ranges(model, trunk, views[network][: 32 if stage == "trial" else None])
            if stage != "trial":
                compared = self._views_seen(graphs, False)[network][:PARITY_VIEWS]
                measured = self._views_seen(graphs, True)[network]
                layers = layers_to_leave(network, model, trunk, ranges, compared, measured)
                names = [entry.name for entry in self._chosen(graphs)[0]]
                key = record.key_of(sources[network].weights_sha256, *names)
                calibration = record.Calibration(key, ranges, layers)
                record.write(self.out / CALIBRATION / name, network, calibration)
            models[network] = for_cpu(model, trunk, ranges, layers)
            in_float += len(layers)
        cost, errors = self._cost(graphs, models), self.judge.errors(_opened(graphs, models))
        drop = drop_between(self.baseline.errors, errors)
        texts = shapes.views_text(task), shapes.widths_text(task)
        return Candidate(name, self.kind, stage, str(folder), *texts, cost, errors, drop, in_float)

    def sensitivities(self, candidate: Candidate) -> list[tuple[str, str, float, bool]]:
        """Network, layer, how far INT8 there moves the outputs, and whether it is left in float."""
        folder, rows = Path(candidate.run), []
        graphs = run.load_graphs(folder, run.read_record(folder))
        for network in (network for network in graphs if graphs[network].quantised):
            recorded = record.read(
                self.out / CALIBRATION / candidate.name, network, record.Calibration
            )
            assert recorded
            graph, views = graphs[network], self._views_seen(graphs, False)[network]
            moves = sensitivities(to_onnx(graph), graph.trunk, recorded.ranges, views)
            rows += [(str(network), n, move, n in recorded.in_float) for n, move in moves.items()]
        return rows

    @cached_property
    def _graphs(self) -> Graphs:
        return run.load_graphs(self.start, self.record)

    @cached_property
    def _float_models(self) -> dict[NetworkName, onnx.ModelProto]:
        return {name: to_onnx(graph) for name, graph in self._graphs.items()}

    def _cost(self, graphs: Graphs, models: dict[NetworkName, onnx.ModelProto]) -> Cost:
        size = sum(model.ByteSize() for model in models.values()) / 1e6
        return Cost(self.milliseconds(_opened(graphs, models)), size)

    def _chosen(self, graphs: Graphs) -> tuple[list[Entry], list[Entry]]:
        count = self.photos or enough_photos(graphs.values())
        return choose_photos(self.entries, self.validation, count)

    def _views_seen(self, graphs: Graphs, held_out: bool) -> Views:
        """Of the calibration photos, or of the held-out ones that are measured."""
        key = held_out, tuple(graph.view for graph in graphs.values())
        if key not in self._seen:
            models = {name: to_onnx(graph) for name, graph in graphs.items()}
            backend, bundle = self.judge.with_networks(_opened(graphs, models))
            photos = self._chosen(graphs)[held_out]
            seen = views_seen(photos, backend, bundle, self.judge.threads, held_out)
            self._seen[key] = {name: seen[name] for name in graphs}
        return self._seen[key]


def _opened(graphs: Graphs, models: dict[NetworkName, onnx.ModelProto]) -> Networks:
    return {name: (graphs[name].view, open_model(model)) for name, model in models.items()}
