"""Inspecting a video's frames with no more work than a steady view needs."""

import math

from cupdisc.backends.interface import Survey
from cupdisc.geometry.shapes import Circle
from cupdisc.inputs.photo import Photo
from cupdisc.pipeline import Inspection, Pipeline

RESIZED = 1.15
"""A disc that has grown or shrunk by this much is sought afresh, since tracking may have crept."""

SURVEY_LASTS = 0.25
"""Seconds for which a frame's survey serves the next ones, while the gate says the same of them."""


class DiscTracker:
    """`surveyed` says whether the last frame had a survey of its own, as a reported one must."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self.surveyed = pipeline, True
        self._radius = 0.0  # the disc's, when the whole frame was last searched
        self._survey: Survey | None = None
        self._surveyed_at = -math.inf
        self._state: object = None

    def inspect(self, photo: Photo, seconds: float, guess: Circle | None) -> Inspection:
        """`guess` is where the disc was in the last frame."""
        if guess and not self._radius / RESIZED < guess.radius < self._radius * RESIZED:
            guess = None
        recent = 0 <= seconds - self._surveyed_at < SURVEY_LASTS
        if guess and self._survey and recent and not photo.maybe_bgr:
            seen = self._pipeline.track(photo, guess, self._survey)
            if _state_of(seen) == self._state:
                self.surveyed = False
                return seen
        seen = self._pipeline.inspect(photo, guess)
        self._survey = Survey(seen.survey.view, seen.survey.outputs)  # without any hold on pixels
        self.surveyed, self._surveyed_at, self._state = True, seconds, _state_of(seen)
        if not guess:
            self._radius = seen.detection.disc.radius
        return seen


def _state_of(seen: Inspection) -> object:
    return seen.reason, seen.has_disc, seen.photo.edges
