"""What the runtime makes of a labelled photo, clean and with a fault, kept small."""

import zlib
from dataclasses import dataclass

import numpy as np

from cupdisc.backends.interface import Backend
from cupdisc.bundle import Bundle
from cupdisc.clinical import fitted
from cupdisc.clinical.findings import in_grading
from cupdisc.clinical.laterality import which_eye
from cupdisc.clinical.rim import Eye
from cupdisc.geometry.shapes import Floats
from cupdisc.inputs.photo import read_photo
from cupdisc.pipeline import Pipeline
from cupdisc_train.data.manifest import Entry, read_entry_photo, read_mask
from cupdisc_train.evaluation.corruptions import CORRUPTIONS, reduced
from cupdisc_train.evaluation.scoring import experts


@dataclass(frozen=True)
class Observation:
    """`miss` is the ratio's error, if the networks were not trained on the photo.

    `eye` is the side that the networks would state.
    """

    entry: Entry
    clean: bool
    miss: float | None
    eye: Eye | None
    uncertainty_features: Floats
    risk_features: Floats


def observe(entry: Entry, backend: Backend, bundle: Bundle, unseen: bool) -> list[Observation]:
    """A photo that counts for the interval is seen again with one fault, short of the worst.

    What the gate sends back is left out.
    """
    graded = unseen and entry.has_cup and entry.grading in bundle.gradings
    grading = entry.grading if graded else bundle.description.default_grading
    photo = read_entry_photo(entry)
    pipeline = Pipeline(backend, bundle, grading)
    passes, expert = [pipeline.inspect(photo)], None
    if graded:
        mask = read_mask(entry, photo.width, photo.height) if entry.vcdr is None else None
        expert = experts(entry, mask)["expert"]
        rng = np.random.default_rng(zlib.crc32(entry.name.encode()))
        corruptions = [
            corruption for corruption in CORRUPTIONS.values() if len(corruption.levels) > 1
        ]
        if not passes[0].reason:
            corruption, step = corruptions[rng.integers(len(corruptions))], int(rng.integers(4))
            spoiled = corruption.apply(*reduced(photo, passes[0].detection.disc), step, rng)
            passes.append(pipeline.inspect(read_photo(spoiled, layout="rgb")))
    return [
        Observation(
            entry,
            seen is passes[0],
            None
            if expert is None
            else abs(in_grading(analysis.outputs, bundle, grading).vcdr - expert),
            which_eye(seen.survey, seen.detection, bundle.description.thresholds.min_eye),
            fitted.uncertainty_features(analysis.consensus, seen.quality),
            fitted.risk_features(analysis.consensus, analysis.outputs.appearance),
        )
        for seen, analysis in zip(passes, map(pipeline.analyse, passes), strict=True)
        if not (seen.reason or analysis.reason)
    ]
