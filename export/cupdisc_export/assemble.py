"""Export, from top to bottom: convert, calibrate, quantise, verify, and only then write."""

import hashlib
import logging
import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import onnx

from cupdisc import bundle as bundles
from cupdisc.bundle import Bundle, Form, NetworkName
from cupdisc.cpu import CpuBackend
from cupdisc.errors import CupdiscError
from cupdisc_export import folds, quantise, record, verify
from cupdisc_export.calibration import find_ranges, views_seen
from cupdisc_export.draft import start_bundle
from cupdisc_export.graphs import to_onnx
from cupdisc_export.half import to_fp16
from cupdisc_export.photos import choose_photos, enough_photos
from cupdisc_export.sources import Source, read_sources
from cupdisc_export.storage import write_forms
from cupdisc_export.tensorrt_rules import broken_rules
from cupdisc_train.data.manifest import Entry
from cupdisc_train.fitting.models import fit

log = logging.getLogger("cupdisc")


class ExportError(CupdiscError):
    """A check failed, and no bundle was written."""


@dataclass(frozen=True)
class Settings:
    """The options of `cupdisc export`."""

    name: str
    grading: str | None
    photos: int | None
    calibration: Path | None
    unverified: bool
    threads: int


def export(runs: Sequence[Path], entries: Sequence[Entry], out: Path, settings: Settings) -> Bundle:
    if out.exists() and any(out.iterdir()):
        raise CupdiscError(f"{out} is not empty; choose a new --out")
    sources = read_sources(runs, not settings.unverified)
    validation = min(source.validation for source in sources.values())
    count = settings.photos or enough_photos(source.graph for source in sources.values())
    fitted, held_out = choose_photos(entries, validation, count)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".export-") as scratch:
        draft, reference = start_bundle(
            Path(scratch, "bundle"), sources, settings.name, settings.grading
        )
        log.info("calibrating on %d photos", len(fitted))
        views = views_seen(fitted, reference, draft, settings.threads)
        names = [entry.name for entry in fitted]
        calibrations: dict[str, record.Calibration | record.Fitting] = {}
        faults = []
        for name, source in sources.items():
            model, trunk = to_onnx(source.graph), source.graph.trunk
            forms: dict[Form, onnx.ModelProto] = {"fp32": model, "fp16": to_fp16(model, trunk)}
            if source.graph.quantised:
                key = record.key_of(source.weights_sha256, *names)
                calibrations[name] = calibration = record.read(
                    settings.calibration, name, record.Calibration, key
                ) or record.Calibration(key, find_ranges(model, trunk, views[name]))
                ranges = calibration.ranges
                forms["int8-qdq"] = quantise.for_tensorrt(model, trunk, ranges)
                forms["int8"] = quantise.for_cpu(model, trunk, ranges)
            _require_fit_for_tensorrt(name, forms)
            write_forms(draft.folder, name, forms)
            faults += verify.disagreements(draft, name, reference.networks[name], views[name][:32])
        hashes = {
            path.name: hashlib.sha256(path.read_bytes()).hexdigest()
            for path in sorted(draft.folder.iterdir())
        }
        calibrations["fitted"] = fitting = _fit(
            sources, entries, fitted, held_out, reference, draft, settings
        )
        draft = Bundle(
            draft.folder, replace(draft.description, sha256=hashes, fitted=fitting.fitted)
        )
        log.info("verifying on %d photos", len(held_out))
        figures = verify.accuracy(held_out, draft, settings.threads)
        figures |= verify.drifts(held_out, reference, draft, settings.threads)
        faults += verify.shortcomings(figures)
        figures = {name: round(value, 4) for name, value in figures.items() if math.isfinite(value)}
        if faults and not settings.unverified:
            raise ExportError(
                f"no bundle was written: {'; '.join(faults)}. "
                "Train for longer, or give --unverified for a trial"
            )
        for fault in faults:
            log.warning("unverified: %s", fault)
        text = bundles.sealed(replace(draft.description, validation=figures))
        (draft.folder / bundles.DESCRIPTION).write_bytes(text)
        draft.folder.replace(out)
    if settings.calibration:
        record.write_calibrations(settings.calibration, names, calibrations)
    return bundles.open_bundle(out)


def _fit(
    sources: dict[NetworkName, Source],
    entries: Sequence[Entry],
    seen: Sequence[Entry],
    held_out: Sequence[Entry],
    reference: CpuBackend,
    draft: Bundle,
    settings: Settings,
) -> record.Fitting:
    """From the folds if there are any, else as recorded, else from the photos at hand."""
    hashes = sorted(source.weights_sha256 for source in sources.values())
    key = record.key_of(*hashes, *sorted(entry.name for entry in entries if entry.split == "train"))
    pipeline = reference, draft, settings.threads
    if fold_folders := folds.fold_folders(sources):
        observations = folds.out_of_fold(fold_folders, entries, *pipeline)
    elif recorded := record.read(settings.calibration, "fitted", record.Fitting, key):
        return recorded
    else:
        unseen = [entry for entry in held_out if entry not in seen]
        observations = folds.observe_all(seen, False, *pipeline) + folds.observe_all(
            unseen, True, *pipeline
        )
    fitted = fit(observations)
    if not fitted.side and len(sources) < len(bundles.NETWORKS):  # it has those terms already
        fitted = replace(fitted, side=bundles.open_bundle().description.fitted.side)
    needs = {"interval": "--folds or more cups", "risk": "more diagnoses", "side": "more eyes"}
    for name, need in needs.items():
        if not getattr(fitted, name):
            log.warning("the bundle states no %s: that takes %s", name.replace("side", "eye"), need)
    return record.Fitting(key, fitted)


def _require_fit_for_tensorrt(network: NetworkName, forms: dict[Form, onnx.ModelProto]) -> None:
    for form, model in forms.items():
        if form != "int8" and (broken := broken_rules(model)):
            raise ExportError(
                f"{bundles.graph_file(network, form)} is not fit for TensorRT: {broken[0]}"
            )
