"""From observations to the bundle's small models. Each is None where there are too few labels."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, nnls
from scipy.special import expit

from cupdisc.clinical.fitted import Interval, Risk
from cupdisc.geometry.shapes import Floats
from cupdisc_train.data.glaucoma_samples import with_both_diagnoses
from cupdisc_train.data.manifest import Entry
from cupdisc_train.fitting.observations import Observation

COVERAGE = 0.9
SENSITIVITY = 0.85
RIDGES = 5.0, 5.0, 5.0, 10.0
"""For each of `risk_features`. The appearance is held back: it is fitted on cameras that its
network learned from, and is worth less on a new one."""

EYE_ACCURACY = 0.95
FEWEST = 19
"""Photos of a grading for an interval, of each diagnosis for a risk, and of each eye for a side."""


def fit_interval(seen: Sequence[Observation]) -> Interval | None:
    """Cross-conformal: each grading's factor is a quantile of its clean photos' scaled misses.

    The scale is the expected miss, learned from the faulty photos too.
    """
    by_grading = defaultdict(list)
    for each in seen:
        if each.miss is not None:
            by_grading[each.entry.grading].append(
                (each.clean, each.miss, *each.uncertainty_features)
            )
    tables = {name: np.array(rows) for name, rows in sorted(by_grading.items())}
    tables = {name: rows for name, rows in tables.items() if rows[:, 0].sum() >= FEWEST}
    if not tables:
        return None
    features = np.concatenate([rows[:, 2:] for rows in tables.values()])
    misses = np.concatenate([rows[:, 1] / (rows[:, 1].mean() + 1e-9) for rows in tables.values()])
    weights = nnls(features, misses)[0]
    weights[0] = max(weights[0], 0.25)  # experts disagree on the easiest photo too
    factors = {}
    for name, rows in tables.items():
        clean = rows[rows[:, 0] == 1]
        scores = np.sort(clean[:, 1] / (clean[:, 2:] @ weights))
        (factors[name],) = _short(scores[[math.ceil(COVERAGE * (len(scores) + 1)) - 1]])
    return Interval(_short(weights), factors)


def enough_diagnoses(entries: Sequence[Entry]) -> bool:
    """Whether a risk can be fitted on these photos."""
    both = with_both_diagnoses(entries)
    counts = Counter(entry.glaucoma for entry in entries if entry.dataset in both)
    return min(counts[True], counts[False]) >= FEWEST


def fit_risk(seen: Sequence[Observation], prior: Risk | None = None) -> Risk | None:
    """Each set has an intercept of its own, so its share of glaucoma teaches the features nothing.

    The score takes the mean of those. The operating point is the highest at which the sets'
    mean sensitivity reaches `SENSITIVITY`. The weights are drawn towards the `prior`'s, or 0.
    """
    entries = [each.entry for each in seen]
    if not enough_diagnoses(entries):
        return None
    both = with_both_diagnoses(entries)
    known = [e for e in seen if e.entry.glaucoma is not None and e.entry.dataset in both]
    ill = np.array([each.entry.glaucoma for each in known], bool)
    risk_features, names = (
        np.array([each.risk_features for each in known]),
        [each.entry.dataset for each in known],
    )
    sets = np.equal.outer(names, sorted(set(names))).astype(float)
    centre, spread = risk_features.mean(0), risk_features.std(0) + 1e-6
    penalties = [*RIDGES] + [0.01] * sets.shape[1]
    expected = np.zeros(len(penalties))
    expected[: len(centre)] = spread * (*prior.weights, prior.appearance) if prior else 0
    features = np.hstack([(risk_features - centre) / spread, sets])
    solved = _logistic(features, ill, np.array(penalties), expected)
    weights = solved[: len(centre)] / spread
    bias = solved[len(centre) :].mean() - centre @ weights
    scores, shares = expit(risk_features[ill] @ weights + bias), sets[ill] @ (1 / sets[ill].sum(0))
    order = np.argsort(-scores)
    reached = np.searchsorted(np.cumsum(shares[order]), SENSITIVITY * sets.shape[1])
    return _risk(weights, bias, scores[order][reached])


def carry_over(
    risk: Risk, before: Sequence[Observation], after: Sequence[Observation]
) -> Risk | None:
    """`risk` for other networks, shifted and scaled so that the same photos score as they did."""
    earlier = {each.entry: each.risk_features for each in before}
    pairs = [
        (earlier[each.entry], each.risk_features)
        for each in after
        if each.clean and each.entry in earlier
    ]
    if len(pairs) < FEWEST:
        return None
    old, new = risk.log_odds(np.array(pairs)).T - risk.bias
    scale = np.clip(old.std() / (new.std() + 1e-9), 0.5, 2)
    bias = risk.bias + old.mean() - scale * new.mean()
    return _risk(scale * np.array([*risk.weights, risk.appearance]), bias, risk.refer_from)


def _risk(weights: Floats, bias: float, refer_from: float) -> Risk:
    *measured, appearance, bias, refer_from = _short(np.array([*weights, bias, refer_from]))
    return Risk(tuple(measured), bias, refer_from, appearance)


def tells_the_eye(seen: Sequence[Observation]) -> bool:
    """Networks that learned from too few labelled eyes state a side all the same, and at random."""
    right = [each.eye == each.entry.eye for each in seen if each.eye and each.entry.eye]
    return len(right) >= 2 * FEWEST and float(np.mean(right)) >= EYE_ACCURACY


def _logistic(
    features: Floats, labels: NDArray[np.bool_], penalties: Floats, expected: Floats
) -> Floats:
    """Logistic regression, with a ridge penalty for each weight's distance from `expected`."""

    def loss(weights: Floats) -> tuple[float, Floats]:
        odds, moved = features @ weights, weights - expected
        value = (np.logaddexp(0, odds) - labels * odds).sum() + penalties @ moved**2 / 2
        return value, features.T @ (expit(odds) - labels) + penalties * moved

    solved: Floats = minimize(loss, expected, jac=True, method="L-BFGS-B").x
    return solved


def _short(values: Floats) -> tuple[float, ...]:
    return tuple(float(f"{value:.4g}") for value in values)
