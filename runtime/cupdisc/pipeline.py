"""A photo's way from pixels to a result. Start reading at `Pipeline.screen`.

Screening, the viewfinder, evaluation, export, the teachers and the importer all go through here.
"""

import math
from dataclasses import dataclass, replace

from cupdisc.backends.interface import Backend, Detection, NetworkOutputs, Survey
from cupdisc.bundle import MEASURING, Bundle, Thresholds
from cupdisc.clinical import gate
from cupdisc.clinical.findings import findings
from cupdisc.clinical.laterality import which_eye
from cupdisc.clinical.measurement import Measurement, measure_consensus
from cupdisc.clinical.reasons import Reason
from cupdisc.clinical.rim import Eye
from cupdisc.geometry.border import inside_border
from cupdisc.geometry.orientation import AXES, Orientation, for_pixels, unstretched
from cupdisc.geometry.sampling import DETAIL, Frame, block_size
from cupdisc.geometry.shapes import Circle
from cupdisc.inputs.arrays import looks_swapped
from cupdisc.inputs.photo import Photo
from cupdisc.result import Result
from cupdisc.tracing import dist, exp, traceable

NEAR_EDGE = 1.4
"""No outline reaches this many of the locator's radii from its centre."""

POSSIBLE = 0.1
"""The presence from which a better view may yet show a disc."""

SETTLED = 0.3
"""A pass of the locator that moves the disc further than this, in radii, is made again."""


@dataclass(frozen=True)
class Inspection:
    """A photo before it is measured: where its disc is, and any `reason` to send it back.

    `frame` holds the pixels that the disc was found in.
    """

    photo: Photo
    frame: Frame
    survey: Survey
    detection: Detection
    has_disc: bool
    reason: Reason | None

    @property
    def quality(self) -> float:
        """From 0 to 1: the gate's chance that this is a disc whose ratio can be read."""
        return gate.quality_of(self.detection)

    @property
    def near_edge(self) -> bool:
        """Whether only `analyse` can tell if the whole disc is in the photo."""
        disc, edges = self.detection.disc, self.photo.edges
        room = disc.x - edges.left, edges.right - disc.x, disc.y - edges.top, edges.bottom - disc.y
        return min(room) < NEAR_EDGE * max(disc.half_size)


@dataclass(frozen=True)
class Analysis:
    """SAN's and CSAR's outputs, and any `reason` not to report them.

    `consensus` is the mean of all gradings. It decides the retake, the risk and the advice, so that
    those do not depend on which grading was chosen.
    """

    outputs: NetworkOutputs
    consensus: Measurement
    reason: Reason | None


@dataclass(frozen=True)
class Pipeline:
    """`model` is the name that its results carry."""

    backend: Backend
    bundle: Bundle
    grading: str
    orientation: Orientation = "upright"
    model: str = ""

    def screen(self, photo: Photo, eye: Eye | None = None) -> tuple[Result, Photo]:
        """The result, and the photo with its channel order settled, for drawing."""
        inspection = self.inspect(photo)  # survey the frame, locate the disc, gate the picture
        if inspection.reason:
            return self.retake(inspection.reason, inspection.quality), inspection.photo
        analysis = self.analyse(inspection)  # outline it, measure, and gate the measurement
        if analysis.reason:
            return self.retake(analysis.reason, inspection.quality), inspection.photo
        return self.report(inspection, analysis, eye), inspection.photo  # interval, risk, advice

    def inspect(self, photo: Photo, guess: Circle | None = None) -> Inspection:
        """`guess` is where the disc was in a video's last frame."""
        frame, survey = self._straighten(photo)
        if frame.bgr != photo.frame.bgr:
            photo = replace(photo, frame=replace(photo.frame, bgr=frame.bgr))
        return self._locate_and_gate(photo, frame, survey, guess)

    def track(self, photo: Photo, guess: Circle, survey: Survey) -> Inspection:
        """As `inspect`, with an earlier frame's `survey`: enough to guide by, but not to report."""
        return self._locate_and_gate(photo, replace(photo.frame, axes=guess.axes), survey, guess)

    def analyse(self, inspection: Inspection) -> Analysis:
        return self.measure(
            inspection, self.backend.analyse(inspection.frame, inspection.detection)
        )

    def measure(self, inspection: Inspection, outputs: NetworkOutputs) -> Analysis:
        consensus, limits = measure_consensus(outputs), self.bundle.description.thresholds
        reason = gate.check_measurement(
            inspection.detection.disc, consensus, inspection.photo.edges, limits
        )
        return Analysis(outputs, consensus, reason)

    def report(self, inspection: Inspection, analysis: Analysis, eye: Eye | None = None) -> Result:
        """The measured result, whatever the gate said. `eye` overrides the file and the picture."""
        described, eye = self.bundle.description, eye or inspection.photo.eye
        if not eye and described.fitted.states_eye:
            eye = which_eye(inspection.survey, inspection.detection, described.thresholds.min_eye)
        found = findings(
            analysis.outputs, analysis.consensus, self.bundle, self.grading, eye, inspection.quality
        )
        if size := inspection.photo.pixel_mm:
            found["disc_width_mm"] = found["disc"].width * size[0]
            found["disc_height_mm"] = found["disc"].height * size[1]
        return Result(file=None, status="measured", model=self.model, grading=self.grading, **found)

    def retake(self, reason: Reason, quality: float | None = None) -> Result:
        return Result(
            file=None,
            status="retake",
            quality=quality,
            reason=reason.text(),
            code=reason,
            model=self.model,
            grading=self.grading,
        )

    def _locate_and_gate(
        self, photo: Photo, frame: Frame, survey: Survey, guess: Circle | None
    ) -> Inspection:
        limits = self.bundle.description.thresholds
        detail = min(self.bundle.view(name).detail for name in MEASURING)
        frame, detection = locate(photo, self.backend, limits, frame, survey, guess, detail)
        reason = gate.check_picture(survey, detection, limits)
        has_disc = reason not in gate.NOTHING_TO_SEE and detection.presence >= limits.min_presence
        return Inspection(photo, frame, survey, detection, has_disc, reason)

    @traceable
    def _straighten(self, photo: Photo) -> tuple[Frame, Survey]:
        """The frame as the other networks need it: with no wide border, upright, round and RGB."""
        axes = for_pixels(AXES[self.orientation], photo.pixel_aspect or 1)
        frame = replace(photo.frame, axes=axes)
        survey = self.backend.survey(frame)
        if box := inside_border(survey.view, frame.surround):
            frame = frame.within(box)
            survey = self.backend.survey(frame)
        if photo.maybe_bgr and looks_swapped(survey.view):
            frame = replace(frame, bgr=not frame.bgr)
        stretch = survey.outputs["stretch"].item()
        if math.log(self.bundle.description.thresholds.min_stretch) < abs(stretch) < 1:
            frame = replace(frame, axes=unstretched(frame.axes, exp(stretch)))
        return frame, survey


@traceable
def locate(
    photo: Photo,
    backend: Backend,
    limits: Thresholds,
    frame: Frame | None = None,
    survey: Survey | None = None,
    guess: Circle | None = None,
    detail: float = DETAIL,
) -> tuple[Frame, Detection]:
    """The disc, and the frame that it was found in. `frame` is the photo's own unless given.

    A JPEG is decoded again if the disc's views, of blocks `detail` radii wide, need more pixels.
    """
    frame = frame or photo.frame
    detection = backend.locate(frame, guess and replace(guess, axes=frame.axes), survey)
    if guess and not detection.presence >= limits.min_presence:
        detection = backend.locate(frame, None, survey)
    if not detection.presence >= POSSIBLE:
        return frame, detection
    disc, searched = detection.disc, detection.searched
    moved = dist((disc.x, disc.y, disc.radius), (searched.x, searched.y, searched.radius))
    finer = photo.at_scale(block_size(disc.radius * detail))
    if finer.scale < frame.scale:
        frame = replace(finer, axes=frame.axes).within(frame.box)
    elif moved <= SETTLED * disc.radius:
        return frame, detection
    return frame, backend.locate(frame, disc)
