"""The papers' measures, for one photo and over many."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from cupdisc.geometry import Floats
from cupdisc.sampling import Pixels

Region = NDArray[np.bool_]

DIRECTIONS = 24
RESAMPLES = 2000


def compare_masks(found: Pixels, drawn: Pixels, has_cup: bool) -> dict[str, float]:
    """SAN's Eq. 13 to 15 on two (height, width) masks: 0 background, 1 rim, 2 cup."""
    left, top, width, height = cv2.boundingRect(found | drawn)
    found, drawn = (mask[top : top + height, left : left + width] for mask in (found, drawn))
    centre = np.argwhere(drawn).mean(axis=0)
    regions = {"disc": (found > 0, drawn > 0)}
    if has_cup:
        regions |= {"cup": (found == 2, drawn == 2), "rim": (found == 1, drawn == 1)}
    scores = {}
    for name, (ours, theirs) in regions.items():
        both, either = np.count_nonzero(ours & theirs), np.count_nonzero(ours | theirs)
        scores[f"{name}_error"] = 1 - both / either if either else 0.0
        scores[f"{name}_dice"] = 2 * both / (both + either) if either else 1.0
        if name != "rim":
            gaps = abs(_edge_distances(ours, centre) - _edge_distances(theirs, centre))
            scores[f"{name}_boundary_px"] = float(gaps.mean())
    return scores


def _edge_distances(region: Region, centre: Floats) -> Floats:
    """How far the region reaches from `centre` (row, column) in each direction; 0 if not at all."""
    angles = np.arange(DIRECTIONS)[:, None] * (2 * np.pi / DIRECTIONS)
    steps = np.arange(0, np.hypot(*region.shape), 0.25)
    rows = np.rint(centre[0] + np.sin(angles) * steps).astype(int).clip(-1, region.shape[0])
    columns = np.rint(centre[1] + np.cos(angles) * steps).astype(int).clip(-1, region.shape[1])
    distances: Floats = (np.pad(region, 1)[rows + 1, columns + 1] * steps).max(axis=1)
    return distances


def vertical_ratio(mask: Pixels) -> float:
    return float((np.ptp(np.flatnonzero((mask == 2).any(1))) + 1) / cv2.boundingRect(mask)[3])


def mean(values: Floats) -> float:
    return float(values.mean())


def mean_absolute_error(found: Floats, drawn: Floats) -> float:
    return float(abs(found - drawn).mean())


def bias(found: Floats, drawn: Floats) -> float:
    return float((found - drawn).mean())


def pearson(found: Floats, drawn: Floats) -> float:
    return float(np.corrcoef(found, drawn)[0, 1]) if np.ptp(found) and np.ptp(drawn) else np.nan


def auc(scores: Floats, ill: Floats) -> float:
    """The chance that an ill eye scores above a healthy one; a tie counts a half."""
    healthy, diseased = np.sort(scores[ill == 0]), scores[ill == 1]
    if not len(healthy) or not len(diseased):
        return np.nan
    below = np.searchsorted(healthy, diseased, "left") + np.searchsorted(healthy, diseased, "right")
    return float(below.mean() / (2 * len(healthy)))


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
