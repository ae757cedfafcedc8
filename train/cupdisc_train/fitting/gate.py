"""Setting the retake gate for a camera whose ordinary photos the usual limits would send back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cupdisc.bundle import Thresholds
from cupdisc_train.fitting.observations import Observation

LIMITS = (
    "min_light",
    "max_grain",
    "max_burnt",
    "max_glare",
    "min_contrast",
    "min_focus",
    "min_vessels",
)
"""Each bounds the sign of its name."""

FEWEST, USUAL, FURTHEST = 5, 0.05, 2.0


def fit_gate(seen: Sequence[Observation]) -> dict[str, float]:
    """The limits to change: those that stop a twentieth of the outlined photos for no gain.

    Such a limit moves just past them, by a factor of 2 at most. It stays if the photos that it
    stops are measured worse than the rest, by 0.02 or more.
    """
    known = [each for each in seen if each.clean and each.found and each.miss is not None]
    misses, changed = np.array([each.miss for each in known]), {}
    for name in LIMITS:
        usual, sign = getattr(Thresholds(), name), 1 if name.startswith("max") else -1
        values = np.array([getattr(each.quality, name[4:]) for each in known])
        stopped = sign * values > sign * usual
        if stopped.sum() < max(FEWEST, USUAL * len(known)):
            continue
        others = misses[~stopped].mean() if (~stopped).sum() >= FEWEST else 0.05
        if misses[stopped].mean() < others + 0.02:
            wanted = np.quantile(values, 0.5 + 0.48 * sign) * 1.1**sign
            changed[name] = float(f"{np.clip(wanted, usual / FURTHEST, usual * FURTHEST):.3g}")
    return changed


def measured(seen: Sequence[Observation], changed: dict[str, float]) -> list[Observation]:
    """Those that the gate lets through, with these limits changed."""

    def within(each: Observation, limits: Thresholds) -> bool:
        pairs = ((name, getattr(each.quality, name[4:]), getattr(limits, name)) for name in LIMITS)
        return all(
            value <= limit if name.startswith("max") else value >= limit
            for name, value, limit in pairs
        )

    usual, new = Thresholds(), replace(Thresholds(), **changed)
    return [
        each
        for each in seen
        if not each.retake or (each.found and not within(each, usual) and within(each, new))
    ]
