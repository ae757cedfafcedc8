"""Whether a photo may be measured, and whether its measurement may be reported.

The networks judge the picture. What is geometry or plain arithmetic is tested here. A NaN passes
no test.
"""

import numpy as np

from cupdisc.backends.interface import Detection, Survey
from cupdisc.bundle import Thresholds
from cupdisc.clinical.laterality import nasal_chances
from cupdisc.clinical.measurement import Measurement
from cupdisc.clinical.reasons import GATE_FAULTS, Reason
from cupdisc.geometry.shapes import Box, Circle, Ellipse, Floats
from cupdisc.tracing import dist, traceable

NOTHING_TO_SEE = (Reason.NOT_FUNDUS, Reason.NO_DISC)

SURELY = 0.9
"""The gate's chance from which a picture is called no retina, and not just without a disc."""


def quality_of(detection: Detection) -> float:
    """The gate's chance that this is an optic disc whose ratio can be read."""
    quality: float = detection.gate["quality"].item()
    return quality


@traceable
def check_picture(survey: Survey, detection: Detection, limits: Thresholds) -> Reason | None:
    """The first reason for a retake that the picture gives, before it is measured."""
    found, fault = detection.presence >= limits.min_presence, _fault(detection, limits)
    _, down, _, up = nasal_chances(survey, detection)
    if found and fault in (None, Reason.NO_DISC) and not down + up <= limits.max_sideways:
        return Reason.SIDEWAYS
    if not found or fault in NOTHING_TO_SEE:
        return Reason.NOT_FUNDUS if _is_blank(survey.view) else fault or Reason.NO_DISC
    if not survey.outputs["discs"][0] <= limits.max_two_discs:
        return Reason.TWO_DISCS
    if not 2 * detection.disc.radius >= limits.min_disc_pixels:
        return Reason.TOO_SMALL
    if fault in (None, Reason.ALTERED) and not _colour(detection.close_up) >= limits.min_colour:
        return Reason.NO_COLOUR
    return fault


def _fault(detection: Detection, limits: Thresholds) -> Reason | None:
    if quality_of(detection) >= limits.min_quality:
        return None
    chances = detection.gate["faults"]
    fault = GATE_FAULTS[chances.argmax()]
    # Plain retina looks much like skin, and "no disc" is true of both.
    return Reason.NO_DISC if fault is Reason.NOT_FUNDUS and chances.max() < SURELY else fault


@traceable
def check_measurement(
    found: Circle, measured: Measurement, edges: Box, limits: Thresholds
) -> Reason | None:
    """The outline must lie in the photo, and SAN agree with the locator and with CSAR."""
    if _overhang(measured.disc, edges) > limits.max_overhang:
        return Reason.DISC_CUT_OFF
    gap = dist((found.x, found.y), (measured.disc.x, measured.disc.y)) / found.radius
    agreed = measured.disagreement <= limits.max_disagreement and gap <= limits.max_centre_gap
    return None if agreed else Reason.NETWORKS_DISAGREE


def _is_blank(view: Floats) -> bool:
    """As from a covered lens. Each sixteenth of the view is averaged, for the sensor's noise."""
    side = view.shape[1] // 4
    means = view.reshape(3, 4, side, 4, side).sum(4).sum(2) / side**2
    blank: bool = np.ptp(means, axis=(1, 2)).max() < 4 / 255
    return blank


@traceable
def _colour(close_up: Floats) -> float:
    """Near 0 for a grey picture, and for one with no red."""
    red, green, blue = close_up.reshape(3, -1).sum(1).tolist()
    brightest = max(red, green, blue) + 1e-6
    colour: float = min(brightest - min(red, green, blue), red) / brightest
    return colour


@traceable
def _overhang(disc: Ellipse, edges: Box) -> float:
    """How much of the disc's width or height lies past the nearest edge."""
    room_across = min(disc.x - edges.left, edges.right - disc.x) / disc.width
    room_down = min(disc.y - edges.top, edges.bottom - disc.y) / disc.height
    return 0.5 - min(room_across, room_down)
