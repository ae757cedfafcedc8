"""Following the disc from frame to frame, and telling one eye from the next."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

from cupdisc import quality
from cupdisc.arrays import Layout
from cupdisc.cpu import CpuBackend
from cupdisc.examination import conclude, examine, findings
from cupdisc.geometry import Circle, Ellipse, Floats
from cupdisc.judge import first_fault, reason
from cupdisc.photo import Photo, Source
from cupdisc.result import EyeResult
from cupdisc.sampling import views_around
from cupdisc.screener import Screener
from cupdisc.video.guidance import guide, speed_of
from cupdisc.video.sitting import Sitting, vessel_pattern

BLINK = 1.0
"""Seconds for which a disc may be gone before its eye has left."""

MEASURE_EVERY = 5
SETTLED = 3
"""Good frames of another eye after which the one before it has left."""

GLIMPSE = 8
"""Poor frames of a disc that make it an eye to take again, and no flicker."""


@dataclass(frozen=True)
class Moment:
    """One frame's guidance and disc, and the result of any eye that has just left."""

    frame: int
    guidance: str
    disc: Circle | None = None
    results: tuple[EyeResult, ...] = ()

    def as_dict(self) -> dict[str, object]:
        disc = self.disc and {name: round(value, 1) for name, value in vars(self.disc).items()}
        return {"frame": self.frame, "guidance": self.guidance, "disc": disc}


class Watcher:
    """Feed it one source's frames in order, then call `finish`. It keeps no frame's pixels."""

    def __init__(self, screener: Screener, name: str | None = None) -> None:
        self.screener, self._frame = screener, -1
        self._result = partial(EyeResult, file=name, model=screener.model, grading=screener.grading)
        self._disc: Circle | None = None
        self._seen_at = 0.0
        self._sittings: list[Sitting] = []  # the eye in view, and perhaps one that is replacing it
        self._faults: Counter[str] = Counter()
        self._reported = False

    def feed(
        self, pixels: Source, seconds: float, *, layout: Layout = "rgb", frame: int | None = None
    ) -> Moment:
        """`seconds` is when the frame was taken, and `frame` its number, if some were dropped."""
        self._frame = self._frame + 1 if frame is None else frame
        left = self.end_eye() if seconds - self._seen_at > BLINK else []
        photo = self.screener.read(pixels, layout)
        disc, close_up = self._follow(photo)
        signs, limits = quality.assess(close_up), self.screener.bundle.description.thresholds
        fault: str | None = "too_dark" if signs.light < limits.min_light else "no_disc"
        speed = 0.0
        if disc:
            outline = Ellipse(disc.x, disc.y, 2 * disc.radius, 2 * disc.radius, 0)
            fault = first_fault(outline, signs, photo.edges, False, limits)
            fault = fault or self._take(photo, close_up, signs.merit, left)
            if fault:
                self._faults[fault] += 1
            speed = speed_of(self._disc, disc, seconds - self._seen_at) if self._disc else 0.0
            self._seen_at = seconds
        self._disc = disc
        guidance = guide(fault, disc, speed, photo, self.screener.orientation)
        return Moment(self._frame, guidance, disc, tuple(left))

    def finish(self) -> list[EyeResult]:
        """The eye still in view. A source that gave no result at all gets a retake."""
        results = self.end_eye()
        if not self._reported:
            results.append(self._retake("no_disc"))
        return results

    def _follow(self, photo: Photo) -> tuple[Circle | None, Floats]:
        """The disc, if one is in view, and the close-up of the likeliest place."""
        backend, least = (
            self.screener.backend,
            self.screener.bundle.description.thresholds.min_presence,
        )
        if isinstance(backend, CpuBackend):
            presence, disc = backend.locate(photo.frame, self._disc)
            if presence < least and self._disc:
                presence, disc = backend.locate(photo.frame)
            (close_up,) = views_around(photo.frame, disc, [quality.VIEW])
        else:  # a GPU runs every network in less time than it would save
            readings = backend.read(photo.frame)
            presence, disc, close_up = readings.presence, readings.disc, readings.close_up
        return disc if presence >= least else None, close_up

    def _take(
        self, photo: Photo, close_up: Floats, merit: float, left: list[EyeResult]
    ) -> str | None:
        """Give a good frame to the eye that it shows. Returns the fault that the networks find."""
        pattern, screener = vessel_pattern(close_up), self.screener
        own = next((sitting for sitting in self._sittings if sitting.shows(pattern)), None)
        if own is None or own.wants(merit, MEASURE_EVERY):
            seen = examine(photo, screener.backend, screener.bundle, screener.grading)
            if seen.retake:
                return seen.retake.partition(":")[0]
            seen = replace(seen, photo=photo.without_pixels())
            if own:
                own.add(self._frame, merit, seen, pattern)
            else:
                self._sittings[1:] = [Sitting(self._frame, merit, seen, pattern)]
        if own is self._sittings[0]:
            del self._sittings[1:]
        elif own and own.frames + 1 >= SETTLED:
            earlier = self._sittings.pop(0)
            left += [self._measured(earlier)] if earlier.frames else []
        return None

    def end_eye(self) -> list[EyeResult]:
        """Say that the eye in view has left, as when the operator moves on."""
        results = [
            self._measured(each) for n, each in enumerate(self._sittings) if each.frames or not n
        ]
        if not results and sum(self._faults.values()) >= GLIMPSE:
            results.append(self._retake(self._faults.most_common(1)[0][0]))
        self._sittings, self._faults, self._disc = [], Counter(), None
        return results

    def _measured(self, sitting: Sitting) -> EyeResult:
        screener, best, (readings, count) = self.screener, sitting.best, sitting.steadied()
        seen = conclude(best.photo, best.photo.edges, readings, screener.bundle, screener.grading)
        found = findings(seen, screener.bundle, None, screener.orientation)
        self._reported = True
        return self._result(status="measured", frame=sitting.shots[0].frame, frames=count, **found)

    def _retake(self, code: str) -> EyeResult:
        self._reported = True
        return self._result(
            status="retake", reason=reason(code), frame=max(self._frame, 0), frames=0
        )
