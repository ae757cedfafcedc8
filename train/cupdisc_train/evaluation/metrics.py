"""The papers' measures, for one photo and over many."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from cupdisc.clinical.operating_point import auc as auc
from cupdisc.geometry.sampling import Pixels
from cupdisc.geometry.shapes import Floats

Region = NDArray[np.bool_]

DIRECTIONS = 24
RESAMPLES = 2000


def compare_masks(found: Pixels, expert: Pixels, has_cup: bool) -> dict[str, float]:
    """SAN's Eq. 13 to 15 on two (height, width) masks: 0 background, 1 rim, 2 cup."""
    window = _window(found, expert)
    found, expert = found[window], expert[window]
    edge_distances = _ray_caster(expert)
    regions = {"disc": (found > 0, expert > 0)}
    if has_cup:
        regions |= {"cup": (found == 2, expert == 2), "rim": (found == 1, expert == 1)}
    scores = {}
    for name, (ours, theirs) in regions.items():
        both, either = np.count_nonzero(ours & theirs), np.count_nonzero(ours | theirs)
        scores[f"{name}_error"] = 1 - both / either if either else 0.0
        scores[f"{name}_dice"] = 2 * both / (both + either) if either else 1.0
        if name != "rim":
            gaps = abs(edge_distances(ours) - edge_distances(theirs))
            scores[f"{name}_boundary_px"] = float(gaps.mean())
    return scores


def _window(*masks: Pixels) -> tuple[slice, slice]:
    """The rows and columns outside which all the masks are background."""

    def span(filled: Pixels) -> slice:
        places = np.flatnonzero(filled)
        return slice(places[0], places[-1] + 1)

    rows = span(np.max([mask.max(axis=1) for mask in masks], axis=0))
    return rows, span(np.max([mask[rows].max(axis=0) for mask in masks], axis=0))


def _ray_caster(expert: Pixels) -> Callable[[Region], Floats]:
    """How far a region reaches from `expert`'s centroid in each direction; 0 if not at all."""
    moments, (height, width) = cv2.moments(expert, binaryImage=True), expert.shape
    x, y = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    angles = np.arange(DIRECTIONS)[:, None] * (2 * np.pi / DIRECTIONS)
    steps = np.arange(0, np.hypot(max(x, width - x), max(y, height - y)) + 1, 0.25)
    rows = np.rint(y + np.sin(angles) * steps).astype(int).clip(-1, height)
    columns = np.rint(x + np.cos(angles) * steps).astype(int).clip(-1, width)
    places = (rows + 1) * (width + 2) + columns + 1
    return lambda region: (np.pad(region, 1).take(places) * steps).max(axis=1)


def vertical_ratio(mask: Pixels) -> float:
    disc = mask[_window(mask)]
    return len(disc[_window((disc == 2).view(np.uint8))]) / len(disc)


def mean(values: Floats) -> float:
    return float(values.mean())


def mean_absolute_error(found: Floats, expert: Floats) -> float:
    return float(abs(found - expert).mean())


def bias(found: Floats, expert: Floats) -> float:
    return float((found - expert).mean())


def pearson(found: Floats, expert: Floats) -> float:
    return float(np.corrcoef(found, expert)[0, 1]) if np.ptp(found) and np.ptp(expert) else np.nan


def slope(found: Floats, expert: Floats) -> float:
    """Of the least-squares line. Under 1, small values come out too large and large too small."""
    return float(np.cov(found, expert)[0, 1] / expert.var(ddof=1)) if np.ptp(expert) else np.nan


def within_eye_deviation(gaps: Floats) -> float:
    """The standard deviation of one reading, from the differences between two of each eye."""
    return float(np.sqrt(np.mean(gaps**2) / 2))


@dataclass(frozen=True)
class Estimate:
    """A figure, its 95% percentile bootstrap interval, and how many photos it rests on."""

    value: float
    low: float
    high: float
    photos: int


def estimate(
    statistic: Callable[..., float], *columns: Floats, resamples: int = RESAMPLES
) -> Estimate | None:
    """None where the statistic is undefined, as an AUC is with no ill eye."""
    photos = len(columns[0])
    if not photos or np.isnan(value := statistic(*columns)):
        return None
    rng = np.random.default_rng(0)
    draws = (rng.integers(0, photos, photos) for _ in range(resamples))
    values = [statistic(*(column[draw] for column in columns)) for draw in draws]
    low, high = np.nanpercentile(values or [value], (2.5, 97.5)).tolist()
    return Estimate(value, low, high, photos)
