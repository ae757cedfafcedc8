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
from cupdisc.errors import CupdiscError
from cupdisc.geometry.shapes import Floats
from cupdisc.outputs.files import require_empty
from cupdisc_export import fitting, quantise, record, verify
from cupdisc_export.calibration import find_ranges, views_seen, views_with_faults
from cupdisc_export.graphs import to_onnx
from cupdisc_export.half import to_fp16
from cupdisc_export.photos import choose_photos, enough_photos
from cupdisc_export.sources import read_sources
from cupdisc_export.staging import stage_bundle
from cupdisc_export.storage import write_forms
from cupdisc_export.tensorrt_rules import broken_rules
from cupdisc_train.data.manifest import Entry
from cupdisc_train.tasks import GateTask, SurveyTask

log = logging.getLogger("cupdisc")


class ExportError(CupdiscError):
    """A check failed, and no bundle was written."""


@dataclass(frozen=True)
class Settings:
    """The options of `cupdisc export`."""

    name: str
    grading: str | None = None
    photos: int | None = None
    calibration: Path | None = None
    unverified: bool = False
    threads: int = 1


def export(
    runs: Sequence[Path],
    entries: Sequence[Entry],
    out: Path,
    settings: Settings,
    parent: Bundle | None = None,
) -> Bundle:
    """A network that no run holds comes from `parent`, or from the default bundle."""
    require_empty(out)
    sources = read_sources(runs, not settings.unverified)
    if set(bundles.NETWORKS) - {*sources, *bundles.OPTIONAL}:
        parent = parent or bundles.open_bundle()
    validation = min(source.validation for source in sources.values())
    count = settings.photos or enough_photos(source.graph for source in sources.values())
    negatives = [
        e for e in entries if e.shows != "disc" and e.split == "train" and e.held_out(validation)
    ]
    entries = [entry for entry in entries if entry.shows == "disc"]
    fitted, held_out = choose_photos(entries, validation, count)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".export-") as scratch:
        staged, reference = stage_bundle(
            Path(scratch, "bundle"), sources, parent, settings.name, settings.grading
        )
        log.info("calibrating on %d photos", len(fitted))
        views = views_seen(fitted, reference, staged, settings.threads)

        def calibration_views(name: NetworkName) -> list[Floats]:
            task = sources[name].task
            if isinstance(task, GateTask | SurveyTask):
                return views_with_faults(fitted, task, reference)
            return views[name]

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
                ) or record.Calibration(key, find_ranges(model, trunk, calibration_views(name)))
                ranges = calibration.ranges
                forms["int8-qdq"] = quantise.for_tensorrt(model, trunk, ranges)
                forms["int8"] = quantise.for_cpu(model, trunk, ranges)
            _require_fit_for_tensorrt(name, forms)
            write_forms(staged.folder, name, forms)
            faults += verify.parity_failures(
                staged, name, reference.networks[name], views[name][:32]
            )
        hashes = {
            path.name: hashlib.sha256(path.read_bytes()).hexdigest()
            for path in sorted(staged.folder.iterdir())
        }
        calibrations["fitted"] = models = fitting.fit(
            sources,
            entries,
            (fitted, held_out),
            reference,
            staged,
            parent,
            settings.calibration,
            settings.threads,
        )
        described = replace(staged.description, sha256=hashes, fitted=models.fitted)
        staged = Bundle(staged.folder, described)
        log.info("verifying on %d photos", len(held_out))
        figures = verify.accuracy(held_out, staged, settings.threads)
        figures |= verify.negatives_measured(negatives, staged, settings.threads)
        figures |= verify.drifts(held_out, reference, staged, settings.threads)
        faults += verify.shortcomings(figures)
        figures = {name: round(value, 4) for name, value in figures.items() if math.isfinite(value)}
        if faults and not settings.unverified:
            raise ExportError(
                f"no bundle was written: {'; '.join(faults)}. "
                "Train for longer, or give --unverified for a trial"
            )
        for fault in faults:
            log.warning("unverified: %s", fault)
        text = bundles.sealed(replace(staged.description, validation=figures))
        (staged.folder / bundles.DESCRIPTION).write_bytes(text)
        staged.folder.replace(out)
    if settings.calibration:
        sets = {entry.dataset for entry in entries}
        record.write_calibrations(settings.calibration, sets, names, calibrations)
    return bundles.open_bundle(out)


def _require_fit_for_tensorrt(network: NetworkName, forms: dict[Form, onnx.ModelProto]) -> None:
    for form, model in forms.items():
        if form != "int8" and (broken := broken_rules(model)):
            raise ExportError(
                f"{bundles.graph_file(network, form)} is not fit for TensorRT: {broken[0]}"
            )
