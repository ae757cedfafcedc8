"""Screen labelled photos as a user would, and sum up the differences from the labels."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from cupdisc.backend import Backend
from cupdisc.bundle import Bundle
from cupdisc.cpu import CpuBackend
from cupdisc.drawing import draw_mask
from cupdisc.parallel import map_in_order
from cupdisc.sampling import Pixels
from cupdisc.screener import examine
from cupdisc_train.data.examples import disc_of
from cupdisc_train.data.manifest import Entry, ManifestError, read_entry_photo, read_mask
from cupdisc_train.evaluation import metrics
from cupdisc_train.evaluation.protocol import AsPublished

Values = dict[str, float | None]
"""One photo's measurements, errors and labels, by name."""


@dataclass(frozen=True)
class Report:
    """`figures` count every photo, also those in `retakes`, which counts each reason's code."""

    photos: int
    gradings: list[str]
    retakes: dict[str, int]
    figures: dict[str, metrics.Estimate]


@dataclass(frozen=True)
class _Scored:
    grading: str
    retake: str | None
    values: Values


def evaluate(
    entries: Sequence[Entry],
    backend: Backend,
    bundle: Bundle,
    grading: str | None = None,
    workers: int = 1,
    as_published: bool = False,
) -> Report:
    """With no `grading`, a photo whose cup was outlined is read in that outline's own."""
    unknown = {entry.grading for entry in entries if entry.has_cup} - set(bundle.gradings)
    if unknown and grading is None:
        known = ", ".join(bundle.gradings)
        raise ManifestError(
            f"the bundle has no grading {min(unknown)!r}: give --grading, one of {known}"
        )

    def score(entry: Entry) -> _Scored:
        own = entry.grading if entry.grading in bundle.gradings else None
        return _score(entry, backend, bundle, bundle.choose_grading(grading or own), as_published)

    scoring = map_in_order(score, entries, workers)
    scored = list(tqdm(scoring, total=len(entries), unit="photo", leave=False, disable=None))
    retakes = Counter(photo.retake.partition(":")[0] for photo in scored if photo.retake)
    gradings = sorted({photo.grading for photo in scored})
    return Report(len(scored), gradings, dict(retakes), figures([photo.values for photo in scored]))


def _score(
    entry: Entry, backend: Backend, bundle: Bundle, grading: str, as_published: bool
) -> _Scored:
    photo = read_entry_photo(entry)
    drawn = read_mask(entry, photo.width, photo.height) if entry.mask else None
    if as_published:
        if drawn is None:
            raise ManifestError(f"{entry.name} has no mask, and so no centre to give")
        assert isinstance(backend, CpuBackend)
        backend = AsPublished(backend, bundle, disc_of(drawn))
    seen = examine(photo, backend, bundle, grading)
    found = seen.measurement
    values = experts(entry, drawn) | {"vcdr": found.vcdr, "direct": found.vcdr_direct}
    if drawn is not None:
        mask = draw_mask(found.disc, found.cup, photo.width, photo.height)
        values |= metrics.compare_masks(mask, drawn, entry.has_cup)
    return _Scored(grading, seen.retake, values)


def experts(entry: Entry, drawn: Pixels | None) -> Values:
    """What the experts said of a photo."""
    ratio = entry.vcdr
    if ratio is None and drawn is not None and entry.has_cup:
        ratio = metrics.vertical_ratio(drawn)
    return {"expert": ratio, "glaucoma": entry.glaucoma}


def figures(
    photos: Sequence[Values], resamples: int = metrics.RESAMPLES
) -> dict[str, metrics.Estimate]:
    """Every figure that these photos' values allow."""
    wanted: dict[str, tuple[Callable[..., float], tuple[str, ...]]] = {}
    for measure in ("error", "dice", "boundary_px"):
        for region in ("disc", "cup", "rim"):
            wanted[f"{region}_{measure}"] = metrics.mean, (f"{region}_{measure}",)
    for ratio in ("vcdr", "direct"):
        wanted[f"{ratio}_mae"] = metrics.mean_absolute_error, (ratio, "expert")
        wanted[f"{ratio}_bias"] = metrics.bias, (ratio, "expert")
        wanted[f"{ratio}_r"] = metrics.pearson, (ratio, "expert")
        wanted[f"{ratio}_auc"] = metrics.auc, (ratio, "glaucoma")
    wanted["isnt_mae"] = metrics.mean, ("isnt_miss",)
    for rule in ("isnt", "expert_isnt"):
        wanted[f"{rule}_auc"] = metrics.auc, (f"{rule}_broken", "glaucoma")
    found = {}
    for name, (statistic, keys) in wanted.items():
        rows = [[photo.get(key) for key in keys] for photo in photos]
        known = np.array([row for row in rows if None not in row], float).reshape(-1, len(keys))
        if figure := metrics.estimate(statistic, *known.T, resamples=resamples):
            found[name] = figure
    return found
