"""From trained runs and a budget to verified bundles."""

import logging
import math
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from cupdisc.backends.cpu import CpuBackend, open_graph
from cupdisc.bench.size import loaded_files
from cupdisc.bundle import DESCRIPTION, NETWORKS, OPTIONAL, NetworkName, open_bundle
from cupdisc.errors import CupdiscError
from cupdisc_export import record
from cupdisc_export.assemble import Settings, export
from cupdisc_export.conversion import ExportError
from cupdisc_export.graphs import open_model, to_onnx
from cupdisc_export.optimize.candidates import Budget, Candidate, Cost, best_first
from cupdisc_export.optimize.journal import Journal
from cupdisc_export.optimize.judge import Judge, drop_between
from cupdisc_export.optimize.latency import Networks
from cupdisc_export.optimize.search import Search
from cupdisc_export.optimize.workbench import CALIBRATION, Baseline, Workbench
from cupdisc_export.sources import Source, read_sources
from cupdisc_export.staging import stage_bundle
from cupdisc_train.data.manifest import VALIDATION, Entry, read_manifest
from cupdisc_train.distributed import DistributedContext

BUNDLES, BEST = "bundles", "best"

FEWEST_CUPS = 20

REFUSALS = 2
"""After export has refused this many candidates, no more are offered to it."""

log = logging.getLogger("cupdisc")


@dataclass(frozen=True)
class Request:
    """The options of `cupdisc optimize`."""

    latency: float | None
    speedup: float | None
    size: float | None
    max_drop: float
    steps: int
    rounds: int | None
    keep: int


@dataclass(frozen=True)
class Exported:
    """A bundle of one candidate of each run, timed and scored again from its own files."""

    name: str
    candidates: tuple[str, ...]
    cost: Cost
    errors: dict[str, float]
    drop: float


@dataclass(frozen=True)
class Outcome:
    """`bundles` has the best first. `sensitivities` are of that one, or of the best candidates."""

    budget: Budget
    baselines: dict[str, Baseline]
    candidates: list[Candidate]
    bundles: list[Exported]
    sensitivities: list[tuple[str, str, float, bool]]

    @property
    def met(self) -> bool:
        return any(not self.budget.excess(best.cost, best.drop) for best in self.bundles[:1])


def optimize(
    runs: Sequence[Path],
    manifests: Sequence[Path],
    out: Path,
    request: Request,
    settings: Settings,
    context: DistributedContext,
) -> Outcome:
    """Search each run for its share of the budget, then export the best ways to combine them."""
    runs, out = [folder.resolve() for folder in runs], out.resolve()
    sources = read_sources(runs, not settings.unverified)
    entries = [entry for path in manifests for entry in read_manifest(path)]
    validation = _validation(sources)
    held_out = [e for e in entries if e.split == "train" and e.held_out(validation)]
    judge = _judge(sources, held_out, settings)
    if not settings.unverified:
        _require_evidence(sources, judge)
    journal = Journal(out, _identity(sources, entries, out, request, settings))
    if journal.resumed:
        log.info("going on with the search in %s", out)
    discs = [entry for entry in entries if entry.shows == "disc"]
    benches = [
        Workbench(each, out, discs, validation, settings.photos, judge, journal) for each in runs
    ]
    searches = [Search(bench, manifests, request.steps, context) for bench in benches]

    log.info("timing and scoring the start, on %d outlined photos", len(judge.outlined))
    in_fp32 = Cost.total(bench.baseline.cost for bench in benches)
    latency = min(
        request.latency or math.inf, in_fp32.ms / request.speedup if request.speedup else math.inf
    )
    budget = Budget(Cost(latency, request.size or math.inf), request.max_drop)
    log.info("in FP32 it takes %.3g ms and %.3g MB", in_fp32.ms, in_fp32.mb)
    starts = Cost.total(search.start.cost for search in searches)
    for search in searches:
        own, limit = search.start.cost, budget.limit
        share = Cost(limit.ms * own.ms / starts.ms, limit.mb * own.mb / starts.mb)
        search.run(replace(budget, limit=share), request.rounds or (2 if budget.limited else 3))

    torch.set_num_threads(1)  # export runs a photo a thread
    ways = best_first([search.candidates for search in searches], budget)
    bundles = _export_best(ways, benches, entries, budget, request.keep, settings)
    by_name = {each.name: each for search in searches for each in search.candidates}
    best = [by_name[name] for name in bundles[0].candidates] if bundles else ways[0]
    layers = list[tuple[str, str, float, bool]]
    sensitivities = [
        row
        for bench, each in zip(benches, best, strict=True)
        for row in journal.once(f"{each.name} by layer", layers, partial(bench.sensitivities, each))
    ]
    baselines = {bench.kind: bench.baseline for bench in benches}
    outcome = Outcome(budget, baselines, list(by_name.values()), bundles, sensitivities)
    shutil.rmtree(out / BEST, ignore_errors=True)
    if outcome.met:
        shutil.copytree(out / BUNDLES / bundles[0].name, out / BEST)
    return outcome


def _validation(sources: dict[NetworkName, Source]) -> float:
    shares = {source.folder: source.validation for source in sources.values()}
    for folder in (folder for folder, share in shares.items() if not share):
        log.warning(
            "%s trained on the photos that will validate: drops are overstated, and the "
            "bundles' intervals may be too narrow. Train it with --set validation=%s",
            *(folder, VALIDATION),
        )
    return min(share or VALIDATION for share in shares.values())


def _judge(sources: dict[NetworkName, Source], held_out: list[Entry], settings: Settings) -> Judge:
    parent = open_bundle() if set(NETWORKS) - {*sources, *OPTIONAL} else None
    with tempfile.TemporaryDirectory() as scratch:
        staged, reference = stage_bundle(
            Path(scratch, "start"), sources, parent, settings.name, settings.grading
        )
    given = {name: open_model(to_onnx(source.graph)) for name, source in sources.items()}
    backend = CpuBackend(reference.views, {**reference.networks, **given})
    return Judge(held_out, staged, backend, settings.threads)


def _require_evidence(sources: dict[NetworkName, Source], judge: Judge) -> None:
    """Without it, a network that has lost much could seem to have lost nothing."""
    advice = "give more with --data, or --unverified for a trial"
    if (cups := sum(entry.has_cup for entry in judge.outlined)) < FEWEST_CUPS:
        raise CupdiscError(
            f"a drop is judged on {FEWEST_CUPS} or more held-out photos with cups, "
            f"and the manifests have {cups}: {advice}"
        )
    for source in sources.values():
        if "no_retina" in source.task.learns_from and not judge.negatives:
            raise CupdiscError(
                f"{source.folder} must go on turning away pictures with no retina, "
                f"and the manifests hold out none: {advice}"
            )


def _identity(
    sources: dict[NetworkName, Source],
    entries: Sequence[Entry],
    out: Path,
    request: Request,
    settings: Settings,
) -> dict[str, object]:
    """All that a resumed search must share with its beginning."""
    options = vars(request) | vars(settings)
    free = "rounds", "keep", "threads", "calibration"
    return {
        "runs": {str(source.folder): source.weights_sha256 for source in sources.values()},
        "--data": record.key_of(*(f"{entry.name} {entry.split}" for entry in entries)),
        "its folder's path": str(out),
        **{f"--{k.replace('_', '-')}": v for k, v in options.items() if k not in free},
    }


def _export_best(
    ways: Sequence[Sequence[Candidate]],
    benches: Sequence[Workbench],
    entries: Sequence[Entry],
    budget: Budget,
    keep: int,
    settings: Settings,
) -> list[Exported]:
    """Up to `keep`, the best first. Once one meets the budget, the unchanged start is left out."""
    journal, bundles, refused = benches[0].journal, list[Exported](), 0
    for way in ways:
        met = any(not budget.excess(each.cost, each.drop) for each in bundles)
        if len(bundles) == keep or refused == REFUSALS:
            break
        if met and all(each.stage == "start" for each in way):
            continue
        name = "+".join(each.name for each in way)
        try:
            work = partial(_export, name, way, benches, entries, settings)
            bundles.append(journal.once(f"{name} as a bundle", Exported, work))
        except ExportError as error:
            log.warning("%s: %s", name, error)
            refused += 1
    return sorted(bundles, key=lambda each: budget.rank(each.cost, [each.drop]))


def _export(
    name: str,
    way: Sequence[Candidate],
    benches: Sequence[Workbench],
    entries: Sequence[Entry],
    settings: Settings,
) -> Exported:
    out, judge = benches[0].out, benches[0].judge
    folder = out / BUNDLES / name
    if not (folder / DESCRIPTION).exists():
        log.info("exporting %s", name)
        with tempfile.TemporaryDirectory() as scratch:
            for each in way:
                for file in (out / CALIBRATION / each.name).glob("*.json"):
                    shutil.copy(file, scratch)
            runs = [Path(each.run) for each in way]
            export(runs, entries, folder, replace(settings, calibration=Path(scratch)))
    bundle, costs = open_bundle(folder), []
    networks: Networks = {}
    for bench in benches:
        files = {network: bundle.graph(network, "int8") for network in bench.in_float}
        own = {network: (bundle.view(network), open_graph(file)) for network, file in files.items()}
        size = sum(
            p.stat().st_size for network in own for p in loaded_files(bundle, network, "int8")
        )
        costs.append(Cost(bench.milliseconds(own), size / 1e6))
        networks = {**networks, **own}
    starts = {network: each for bench in benches for network, each in bench.in_float.items()}
    before = benches[0].baseline.errors if len(benches) == 1 else judge.errors(starts)
    errors = judge.errors(networks)
    names = tuple(each.name for each in way)
    return Exported(name, names, Cost.total(costs), errors, drop_between(before, errors))
