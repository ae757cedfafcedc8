"""Each trained network as its ONNX files: calibrated, quantised, compared with PyTorch, mended."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import onnx

from cupdisc.backends.cpu import CpuBackend
from cupdisc.bundle import Bundle, Form, NetworkName, graph_file
from cupdisc.errors import CupdiscError
from cupdisc_export import record, verify
from cupdisc_export.calibration import calibration_views, find_ranges, views_seen
from cupdisc_export.graphs import to_onnx
from cupdisc_export.half import to_fp16
from cupdisc_export.mending import MARGINS, layers_to_leave
from cupdisc_export.quantise import int8_forms
from cupdisc_export.sources import Source
from cupdisc_export.storage import write_forms
from cupdisc_export.tensorrt_rules import broken_rules
from cupdisc_train.data.manifest import Entry

log = logging.getLogger("cupdisc")


class ExportError(CupdiscError):
    """A check failed, and no bundle was written."""


@dataclass(frozen=True)
class Converted:
    """`bundle` has its files and their hashes. `faults` names those that differ from PyTorch."""

    bundle: Bundle
    calibrations: dict[NetworkName, record.Calibration]
    drifts: dict[str, float]
    faults: list[str]

    @property
    def int8_drifts(self) -> bool:
        return any("int8" in line for line in self.faults + verify.shortcomings(self.drifts))


def convert(
    sources: dict[NetworkName, Source],
    chosen: tuple[Sequence[Entry], Sequence[Entry]],
    reference: CpuBackend,
    staged: Bundle,
    recorded_in: Path | None,
    threads: int,
) -> Converted:
    """Write the sources' files into `staged`. `chosen` are the calibration and held-out photos."""
    fitted, held_out = chosen
    log.info("calibrating on %d photos", len(fitted))
    views = views_seen(fitted, reference, staged, threads)
    compared = {name: views[name][: verify.PARITY_VIEWS] for name in sources}
    models = {name: to_onnx(source.graph) for name, source in sources.items()}

    def calibrate(name: NetworkName, source: Source) -> record.Calibration:
        key = record.key_of(source.weights_sha256, *(entry.name for entry in fitted))
        if recorded := record.read(recorded_in, name, record.Calibration, key):
            return recorded
        shown = calibration_views(source.task, views[name], fitted, reference)
        return record.Calibration(key, find_ranges(models[name], source.graph.trunk, shown))

    def write(calibrations: dict[NetworkName, record.Calibration]) -> Converted:
        faults = []
        for name, source in sources.items():
            forms = _forms(name, models[name], source.graph.trunk, calibrations.get(name))
            write_forms(staged.folder, name, forms)
            faults += verify.parity_failures(staged, name, reference.networks[name], compared[name])
        hashes = {
            path.name: hashlib.sha256(path.read_bytes()).hexdigest()
            for path in sorted(staged.folder.iterdir())
        }
        bundle = Bundle(staged.folder, replace(staged.description, sha256=hashes))
        log.info("comparing each precision with PyTorch on %d photos", len(held_out))
        drifts = verify.drifts(held_out, reference, bundle, threads)
        return Converted(bundle, calibrations, drifts, faults)

    converted = write(
        {n: calibrate(n, each) for n, each in sources.items() if each.graph.quantised}
    )
    if not converted.int8_drifts:
        return converted
    log.info("INT8 drifts too far: looking for the layers to leave in float")
    measured = views_seen(held_out, reference, staged, threads, only_measured=True)

    def mend(name: NetworkName, margin: float) -> record.Calibration:
        model, trunk, old = models[name], sources[name].graph.trunk, converted.calibrations[name]
        shown = compared[name], measured[name]
        layers = layers_to_leave(name, model, trunk, old.ranges, *shown, margin)
        if layers:
            log.info("%s keeps these layers in float: %s", name, ", ".join(layers))
        return record.Calibration(old.key, old.ranges, layers)

    for margin in MARGINS:
        mended = {name: mend(name, margin) for name in converted.calibrations}
        if mended != converted.calibrations:
            converted = write(mended)
        if not converted.int8_drifts:
            break
    return converted


def _forms(
    name: NetworkName, model: onnx.ModelProto, trunk: str, calibration: record.Calibration | None
) -> dict[Form, onnx.ModelProto]:
    forms: dict[Form, onnx.ModelProto] = {"fp32": model, "fp16": to_fp16(model, trunk)}
    if calibration:
        forms |= int8_forms(model, trunk, calibration.ranges, calibration.in_float)
    for form, each in forms.items():
        if form != "int8" and (broken := broken_rules(each)):
            raise ExportError(f"{graph_file(name, form)} is not fit for TensorRT: {broken[0]}")
    return forms
