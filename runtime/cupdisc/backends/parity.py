"""How far a back end's answer on the sample photo lies from the CPU's in float32."""

import numpy as np

from cupdisc.backends.cpu import CpuBackend
from cupdisc.backends.interface import Backend, NetworkOutputs
from cupdisc.bundle import Bundle
from cupdisc.clinical.findings import in_grading
from cupdisc.clinical.gate import quality_of
from cupdisc.clinical.laterality import nasal_chances
from cupdisc.errors import DeviceError
from cupdisc.inputs.photo import SAMPLE, read_photo

TOLERANCE = 0.02
"""The most that export lets any precision move a ratio."""


def disagreement(backend: Backend, bundle: Bundle) -> float:
    """The largest difference in any grading's ratios or outlines, or in any network's chances.

    Outlines count by their mean distance, in disc diameters. NaN if either answer holds one.
    """
    frame = read_photo(SAMPLE).at_scale(1)
    chances, outputs = [], []
    for each in (backend, CpuBackend.load(bundle, "fp32")):
        survey = each.survey(frame)
        detection = each.locate(frame, None, survey)
        outputs.append(each.analyse(frame, detection))
        chances.append(
            [
                detection.presence,
                quality_of(detection),
                *survey.outputs["discs"],
                *survey.outputs["stretch"],
                *nasal_chances(survey, detection),
                np.tanh(outputs[-1].appearance / 2) / 2,  # as a chance, less a half
            ]
        )
    ours, theirs = outputs
    gaps = [*np.subtract(chances[0], chances[1]), *(ours.ratios - theirs.ratios)]
    for grading in bundle.gradings:
        gaps += _gaps(ours, theirs, bundle, grading)
    return float(np.abs(gaps).max())


def _gaps(
    ours: NetworkOutputs, theirs: NetworkOutputs, bundle: Bundle, grading: str
) -> list[float]:
    found, expected = in_grading(ours, bundle, grading), in_grading(theirs, bundle, grading)
    shifts = np.subtract(found.outlines, expected.outlines)
    distances = [float(np.hypot(*shift.T).mean()) / expected.disc.major for shift in shifts]
    return [found.vcdr - expected.vcdr, found.hcdr - expected.hcdr, *distances]


def require_parity(
    backend: Backend, bundle: Bundle, remedy: str = "report what `cupdisc selftest` prints"
) -> None:
    gap = disagreement(backend, bundle)
    if not gap <= TOLERANCE:
        raise DeviceError(
            f"{backend.device} differs from the CPU by {gap:.3f} on the sample photo, "
            f"and is refused; {remedy}"
        )
