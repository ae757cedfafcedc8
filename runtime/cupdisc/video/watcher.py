"""Following the disc from frame to frame, and telling one eye from the next."""

import math
from dataclasses import dataclass, replace

from cupdisc.clinical.reasons import Reason
from cupdisc.geometry.shapes import Circle
from cupdisc.inputs.arrays import Layout, copy_as_rgb
from cupdisc.inputs.photo import Photo, Source
from cupdisc.pipeline import Inspection
from cupdisc.result import EyeResult, Result
from cupdisc.screener import Screener
from cupdisc.video.eye_track import CONFIRMING, HIDING, DiscFrame, EyeTrack, KeptFrame
from cupdisc.video.guidance import guide, speed_of
from cupdisc.video.infrared import FLASH_PAUSE, Lighting
from cupdisc.video.tracking import DiscTracker
from cupdisc.video.vessels import VesselPattern

BLINK = 1.0
"""Seconds for which a disc may be gone before its eye has left."""

MOST_TRACKS = 4

_TOO_BRIEF = "The optic disc was in view too briefly. Hold the camera on it."


@dataclass(frozen=True)
class Moment:
    """One frame's guidance and disc, and the result of any eye that has just left."""

    frame: int
    guidance: str
    disc: Circle | None = None
    results: tuple[EyeResult, ...] = ()

    def as_dict(self) -> dict[str, object]:
        disc = self.disc and {
            name: round(getattr(self.disc, name), 1) for name in ("x", "y", "radius")
        }
        return {"frame": self.frame, "guidance": self.guidance, "disc": disc}


class Watcher:
    """Feed it one source's frames in order, then call `finish`.

    It copies each eye's best frame, so a frame's memory is the caller's again once `feed` returns.
    """

    def __init__(self, screener: Screener, name: str | None = None) -> None:
        self.screener, self._frame = screener, -1
        self._pipeline, self._name = screener.pipeline, name
        self._disc: Circle | None = None
        self._tracker = DiscTracker(screener.pipeline)
        self._seen_at = self._fed_at = -math.inf
        self._fed = 0  # frames since the source last paused
        self._lighting = Lighting()
        self._tracks: list[EyeTrack] = []  # the eye in view, then any that may be replacing it
        self._reported = False

    def feed(
        self, pixels: Source, seconds: float, *, layout: Layout = "rgb", frame: int | None = None
    ) -> Moment:
        """`seconds` is when the frame was taken, and `frame` its number, if some were dropped."""
        photo = self.screener.read(pixels, layout)
        self._frame = self._frame + 1 if frame is None else frame
        patience = FLASH_PAUSE if any(track.aimed_in_grey for track in self._tracks) else BLINK
        left = self._end_tracks() if seconds - self._seen_at > patience else []
        self._fed = 1 if seconds - self._fed_at > BLINK else self._fed + 1
        self._fed_at = seconds

        seen, grey, flash = self._inspect(photo, seconds)
        disc, fault, speed = seen.detection.disc if seen.has_disc else None, seen.reason, 0.0
        if disc:
            speed = speed_of(self._disc, disc, seconds - self._seen_at) if self._disc else 0.0
            shown = DiscFrame(VesselPattern(seen.detection.close_up), fault, grey, flash)
            track, shown = self._follow(seen, shown)
            left += self._settle(track, shown)
            fault, self._seen_at = shown.fault, seconds
        self._disc = disc
        guidance = guide(fault, disc, speed, photo, self.screener.orientation)
        return Moment(self._frame, guidance, disc, tuple(left))

    def end_eye(self) -> list[EyeResult]:
        """Say that the eye in view has left, as when the operator moves on."""
        results, self._fed = self._end_tracks(), 0
        return results

    def finish(self, error: str | None = None) -> list[EyeResult]:
        """The eye still in view. `error` says what of the source was lost, and gets a row too.

        A source that gave no result at all gets a retake.
        """
        results = self.end_eye()
        if error:
            results.append(self._row(self.screener.error(None, error)))
        if not self._reported:
            results.append(self._row(self._pipeline.retake(Reason.NO_DISC)))
        return results

    def _inspect(self, photo: Photo, seconds: float) -> tuple[Inspection, bool, bool]:
        """Look where the disc last was. Also says whether the frame is grey, and a flash photo."""
        seen = self._tracker.inspect(photo, seconds, self._disc)
        grey, flash = self._lighting.classify(seen, seconds)
        if flash and self._disc:  # a photo may have another size and field than the viewfinder
            seen, self._disc = self._tracker.inspect(photo, seconds, None), None
        return seen, grey, flash

    def _follow(self, seen: Inspection, shown: DiscFrame) -> tuple[EyeTrack, DiscFrame]:
        """Give a frame to the eye that it shows. It comes back with any fault that measuring finds.

        SAN and CSAR run only on an eye's first good frames, on a flash photo and near an edge.
        """
        known = self._recognise(shown)
        track = known or EyeTrack()
        if not shown.fault:
            analysis = None
            if track.good < CONFIRMING or shown.flash or seen.near_edge:
                analysis = self._pipeline.analyse(seen)
                if analysis.reason:
                    return self._follow(seen, replace(shown, fault=analysis.reason))
            if track.is_beaten_by(score := seen.quality * shown.pattern.sharpness):
                whole = self._tracker.surveyed  # or else `_result` screens the frame from the start
                result = self._pipeline.report(seen, analysis) if analysis and whole else None
                track.keep(KeptFrame(self._frame, score, _copied(seen.photo), result))
        if not known:
            if not shown.sharp and self._tracks and self._tracks[-1].anonymous:
                track = self._tracks[-1]
            else:
                self._tracks.append(track)
        track.add(shown, recognised=bool(known))
        return track, shown

    def _recognise(self, shown: DiscFrame) -> EyeTrack | None:
        if shown.flash and self._tracks:
            # Vessels look different in infrared, so a photo goes to the eye that was aimed at.
            aimed = max(reversed(self._tracks), key=lambda track: track.is_eye)
            if aimed.aimed_in_grey and not aimed.best:
                return aimed
        order = self._tracks if shown.sharp else self._tracks[::-1]
        return next((track for track in order if track.shows(shown)), None)

    def _settle(self, track: EyeTrack, shown: DiscFrame) -> list[EyeResult]:
        """Once one eye is surely in view, the others have left, unless they were this one too."""
        if not (shown.sharp and track.confirmed):
            gone = self._tracks[:-MOST_TRACKS]
            del self._tracks[:-MOST_TRACKS]
            return [self._result(other) for other in gone if other.is_eye]
        place = self._tracks.index(track)
        gone = self._tracks[:place] + [
            other for other in self._tracks[place + 1 :] if other.fault not in HIDING
        ]
        self._tracks = [track]
        return [
            self._result(other)
            for other in gone
            if other.is_eye and (other.best or not other.shows(shown))
        ]

    def _end_tracks(self) -> list[EyeResult]:
        tracks, self._tracks, self._disc = self._tracks, [], None
        eyes = [track for track in tracks if track.is_eye or self._can_measure(track)]
        return [self._result(track) for track in eyes or [t for t in tracks if t.best][:1]]

    def _can_measure(self, track: EyeTrack) -> bool:
        """A source of single photos cannot confirm them, so each stands alone, as in `screen`."""
        return bool(track.best) and (bool(track.flash) or track.good >= min(CONFIRMING, self._fed))

    def _result(self, track: EyeTrack) -> EyeResult:
        if self._can_measure(track):
            for kept in filter(None, (track.best, track.best_measured)):
                result = kept.result or self._pipeline.screen(kept.photo)[0]
                if result.status == "measured":
                    row, pixels = self._row(result), kept.photo.frame.pixels
                    return replace(row, frame=kept.number, frames=track.good, photo=pixels)
        if track.fault:
            return self._row(self._pipeline.retake(track.fault))
        brief = self._pipeline.retake(Reason.NO_DISC)
        return self._row(replace(brief, reason=Reason.NO_DISC.text(_TOO_BRIEF)))

    def _row(self, result: Result) -> EyeResult:
        self._reported = True
        named = replace(result, file=self._name)
        return EyeResult(**vars(named), frame=max(self._frame, 0), frames=0)


def _copied(photo: Photo) -> Photo:
    """At full size and in RGB, in memory of its own."""
    frame = photo.interleaved().at_scale(1)
    return replace(photo, frame=replace(frame, pixels=copy_as_rgb(frame), bgr=False), jpeg=None)
