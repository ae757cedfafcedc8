"""From each photo's values to the figures of a set."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from cupdisc_train.data.manifest import Entry
from cupdisc_train.evaluation import metrics

Values = dict[str, float | None]
"""One photo's measurements, errors and labels, by name."""

Statistics = dict[str, tuple[Callable[..., float], tuple[str, ...]]]
"""For each figure, its function and the names of the values that it takes."""

CUP_SIZES = {"small": (0, 0.45), "middle": (0.45, 0.7), "large": (0.7, np.inf)}
"""By the expert's ratio."""

_SHARES = "sensitivity specificity interval_covers interval_width eye_stated eye_right"


def figures(
    photos: Sequence[Values], resamples: int = metrics.RESAMPLES
) -> dict[str, metrics.Estimate]:
    """Every figure that these photos' values allow."""
    wanted: Statistics = {}
    for measure in ("error", "dice", "boundary_px"):
        for region in ("disc", "cup", "rim"):
            wanted[f"{region}_{measure}"] = metrics.mean, (f"{region}_{measure}",)
    for ratio in ("vcdr", "direct"):
        wanted[f"{ratio}_mae"] = metrics.mean_absolute_error, (ratio, "expert")
        wanted[f"{ratio}_bias"] = metrics.bias, (ratio, "expert")
        wanted[f"{ratio}_r"] = metrics.pearson, (ratio, "expert")
        wanted[f"{ratio}_slope"] = metrics.slope, (ratio, "expert")
        wanted[f"{ratio}_auc"] = metrics.auc, (ratio, "glaucoma")
    wanted["risk_auc"] = metrics.auc, ("risk", "glaucoma")
    wanted |= {name: (metrics.mean, (name,)) for name in _SHARES.split()}
    wanted["isnt_mae"] = metrics.mean, ("isnt_miss",)
    for rule in ("isnt", "expert_isnt"):
        wanted[f"{rule}_auc"] = metrics.auc, (f"{rule}_broken", "glaucoma")
    return _estimates(wanted, photos, resamples)


def figures_by_cup_size(photos: Sequence[Values]) -> dict[str, metrics.Estimate]:
    found: dict[str, metrics.Estimate] = {}
    for size, (low, high) in CUP_SIZES.items():
        sized = [p for p in photos if (ratio := p["expert"]) is not None and low <= ratio < high]
        wanted: Statistics = {
            f"{size}_cup_mae": (metrics.mean_absolute_error, ("vcdr", "expert")),
            f"{size}_cup_bias": (metrics.bias, ("vcdr", "expert")),
            f"{size}_cup_covers": (metrics.mean, ("interval_covers",)),
        }
        found |= _estimates(wanted, sized)
    return found


def retest_figures(measured: Sequence[tuple[Entry, Values]]) -> dict[str, metrics.Estimate]:
    """How well the first two photos of each eye agree."""
    eyes = defaultdict(list)
    for entry, values in measured:
        if entry.eye_name:
            eyes[entry.eye_name].append(np.array([values["vcdr"], values["refer"]], float))
    gaps = [photos[0] - photos[1] for photos in eyes.values() if len(photos) > 1]
    wanted: Statistics = {
        "retest_deviation": (metrics.within_eye_deviation, ("gap",)),
        "retest_advice_differs": (metrics.mean, ("differs",)),
    }
    return _estimates(wanted, [{"gap": gap, "differs": abs(refer)} for gap, refer in gaps])


def _estimates(
    wanted: Statistics, photos: Sequence[Values], resamples: int = metrics.RESAMPLES
) -> dict[str, metrics.Estimate]:
    found = {}
    for name, (statistic, keys) in wanted.items():
        rows = [[photo.get(key) for key in keys] for photo in photos]
        known = np.array([row for row in rows if None not in row], float).reshape(-1, len(keys))
        if figure := metrics.estimate(statistic, *known.T, resamples=resamples):
            found[name] = figure
    return found
