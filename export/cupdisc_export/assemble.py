"""Export, from top to bottom: convert, calibrate, quantise, verify, and only then write."""

import logging
import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cupdisc import bundle as bundles
from cupdisc.bundle import Bundle
from cupdisc.outputs.files import require_empty
from cupdisc_export import fitting, record, verify
from cupdisc_export.conversion import ExportError, convert
from cupdisc_export.photos import choose_photos, enough_photos
from cupdisc_export.sources import read_sources
from cupdisc_export.staging import stage_bundle
from cupdisc_train.data.manifest import Entry
from cupdisc_train.fitting.models import FEWEST

log = logging.getLogger("cupdisc")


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
        converted = convert(
            sources, (fitted, held_out), reference, staged, settings.calibration, settings.threads
        )
        staged = converted.bundle
        evidence = fitting.Evidence(
            sources, entries, (fitted, held_out), reference, staged, parent, settings.threads
        )
        models = fitting.fit(evidence, settings.calibration)
        described = replace(staged.description, fitted=models.fitted)
        staged = Bundle(staged.folder, described)
        log.info("verifying on %d photos", len(held_out))
        figures = verify.accuracy(held_out, staged, settings.threads)
        figures |= verify.negatives_measured(negatives, staged, settings.threads)
        figures |= converted.drifts
        faults = converted.faults + verify.shortcomings(figures)
        if "glaucoma" in sources and not models.fitted.risk:
            faults.append(
                f"the glaucoma network needs {FEWEST} ill and as many healthy photos that it did "
                "not learn from, to set the risk on"
            )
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
        names = [entry.name for entry in fitted]
        record.write_calibrations(settings.calibration, sets, names, converted.calibrations)
        record.write(settings.calibration, "fitted", models)
    return bundles.open_bundle(out)
