"""One eye's time in view: whether a frame shows it, its best frames, and their steadied result."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from cupdisc.backend import Readings
from cupdisc.examination import Examination
from cupdisc.geometry import Floats
from cupdisc.quality import dark_lines

SAME_EYE = 0.68
"""The correlation of vessel patterns from which two frames show one eye."""

KEPT = 32
NEARLY_AS_SHARP = 0.8


def vessel_pattern(close_up: Floats) -> Floats:
    """Thin dark lines alone, so that the disc's edge, which all eyes share, counts little."""
    green = cv2.GaussianBlur(close_up[1], (0, 0), 0.8)
    lines = dark_lines(green)
    return np.asarray(cv2.sqrt(lines / (green + 0.05)), np.float32)


def likeness(one: Floats, other: Floats) -> float:
    """The best correlation over the small shifts that locating leaves."""
    return float(cv2.matchTemplate(one, other[3:-3, 3:-3], cv2.TM_CCOEFF_NORMED).max())


@dataclass(frozen=True)
class Shot:
    frame: int
    merit: float
    readings: Readings


class Sitting:
    """Frames are compared with the best alone, so no chain of likenesses reaches another eye."""

    def __init__(self, frame: int, merit: float, seen: Examination, pattern: Floats) -> None:
        self.shots: list[Shot] = []
        self.frames = self.since_measured = 0
        self.add(frame, merit, seen, pattern)

    def shows(self, pattern: Floats) -> bool:
        return likeness(self.pattern, pattern) >= SAME_EYE

    def wants(self, merit: float, every: int) -> bool:
        """Whether a good frame is worth the networks: one in `every`, or a clearly better one."""
        self.frames += 1
        self.since_measured += 1
        return self.since_measured >= every or merit > 1.04 * self.shots[0].merit

    def add(self, frame: int, merit: float, seen: Examination, pattern: Floats) -> None:
        if not self.shots or merit > self.shots[0].merit:
            self.best, self.pattern = seen, pattern
        shots = [*self.shots, Shot(frame, merit, seen.readings)]
        self.shots, self.since_measured = sorted(shots, key=lambda shot: -shot.merit)[:KEPT], 0

    def steadied(self) -> tuple[Readings, int]:
        """The best frame's disc with the mean cup of those nearly as good, and their number."""
        best = self.shots[0]
        good = [shot.readings for shot in self.shots if shot.merit >= NEARLY_AS_SHARP * best.merit]
        shares = np.mean([each.radii[:, 1] / each.radii[:, 0].clip(1e-6) for each in good], axis=0)
        discs = best.readings.radii[:, 0]
        ratios = np.mean([each.ratios for each in good], axis=0)
        return replace(
            best.readings, radii=np.stack([discs, discs * shares], 1), ratios=ratios
        ), len(good)
