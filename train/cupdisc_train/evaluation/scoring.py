"""Screen labelled photos as a user would, and sum up the differences from the labels."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tqdm import tqdm

from cupdisc.backends.interface import Backend
from cupdisc.bundle import Bundle
from cupdisc.clinical.reasons import Reason
from cupdisc.errors import TableError
from cupdisc.geometry.orientation import Orientation
from cupdisc.geometry.sampling import Pixels
from cupdisc.inputs.photo import Photo
from cupdisc.outputs.drawing import draw_mask
from cupdisc.parallel import Outcome, map_in_order
from cupdisc.pipeline import Pipeline
from cupdisc.result import Result
from cupdisc_train.data.examples import disc_of
from cupdisc_train.data.manifest import Entry, read_entry_photo, read_mask
from cupdisc_train.evaluation import metrics
from cupdisc_train.evaluation.figures import Values, figures, figures_by_cup_size, retest_figures
from cupdisc_train.evaluation.protocol import analyse_as_published


@dataclass(frozen=True)
class Report:
    """`figures` count every photo, also those in `retakes`, which counts each reason's code.

    `astray` counts the photos that screening would measure with a disc Dice under a half.
    """

    photos: int
    gradings: list[str]
    retakes: dict[str, int]
    astray: int
    figures: dict[str, metrics.Estimate]


@dataclass(frozen=True)
class Scored:
    grading: str
    retake: Reason | None
    values: Values


def evaluate(entries: Sequence[Entry], backend: Backend, bundle: Bundle, **options: Any) -> Report:
    """`options` are those of `score_photos`."""
    scored = score_photos(entries, backend, bundle, **options)
    retakes = Counter(photo.retake.value for photo in scored if photo.retake)
    overlaps = (photo.values.get("disc_dice") for photo in scored if not photo.retake)
    astray = sum(1 for dice in overlaps if dice is not None and dice < 0.5)
    gradings = sorted({photo.grading for photo in scored})
    values = [photo.values for photo in scored]
    measured = [
        (e, each.values) for e, each in zip(entries, scored, strict=True) if not each.retake
    ]
    found = figures(values) | figures_by_cup_size(values) | retest_figures(measured)
    return Report(len(scored), gradings, dict(retakes), astray, found)


def score_photos(
    entries: Sequence[Entry],
    backend: Backend,
    bundle: Bundle,
    grading: str | None = None,
    workers: int = 1,
    as_published: bool = False,
    orientation: Orientation = "upright",
) -> list[Scored]:
    """With no `grading`, a photo whose cup was outlined is read in that outline's own."""
    unknown = {entry.grading for entry in entries if entry.has_cup} - set(bundle.gradings)
    if unknown and grading is None:
        known = ", ".join(bundle.gradings)
        raise TableError(
            f"the bundle has no grading {min(unknown)!r}: give --grading, one of {known}"
        )

    def score(entry: Entry) -> Scored:
        own = entry.grading if entry.grading in bundle.gradings else None
        photo, labels = _read(entry)
        pipeline = Pipeline(backend, bundle, bundle.choose_grading(grading or own), orientation)
        seen = pipeline.inspect(photo)
        if not as_published:
            analysis = pipeline.analyse(seen)
        elif labels is None:
            raise TableError(f"{entry.name} has no mask, and so no centre to give")
        else:
            analysis = analyse_as_published(pipeline, seen, disc_of(labels))
        values = _compare(pipeline.report(seen, analysis), entry, labels)
        return Scored(pipeline.grading, seen.reason or analysis.reason, values)

    return _score_all(score, entries, workers)


def score_gradings(
    entries: Sequence[Entry], backend: Backend, bundle: Bundle, workers: int = 1
) -> dict[str, list[Values]]:
    """The photos' values in each of the bundle's gradings, from one pass over each photo."""

    def score(entry: Entry) -> dict[str, Values]:
        photo, labels = _read(entry)
        pipeline = Pipeline(backend, bundle, bundle.choose_grading(None))
        seen = pipeline.inspect(photo)
        analysis = pipeline.analyse(seen)
        return {
            name: _compare(replace(pipeline, grading=name).report(seen, analysis), entry, labels)
            for name in bundle.gradings
        }

    photos = _score_all(score, entries, workers)
    return {name: [photo[name] for photo in photos] for name in bundle.gradings}


def _read(entry: Entry) -> tuple[Photo, Pixels | None]:
    photo = read_entry_photo(entry)
    return photo, read_mask(entry, photo.width, photo.height) if entry.mask else None


def _score_all(
    score: Callable[[Entry], Outcome], entries: Sequence[Entry], workers: int
) -> list[Outcome]:
    scoring = map_in_order(score, entries, workers)
    return list(tqdm(scoring, total=len(entries), unit="photo", leave=False, disable=None))


def _compare(reported: Result, entry: Entry, labels: Pixels | None) -> Values:
    values = experts(entry, labels) | {"vcdr": reported.vcdr, "risk": reported.risk}
    values |= {"quality": reported.quality, "refer": reported.advice == "refer"}
    values |= {"direct": reported.vcdr_direct, "eye_stated": reported.eye is not None}
    if entry.eye and reported.eye:
        values["eye_right"] = reported.eye == entry.eye
    if entry.glaucoma is not None:
        right = (reported.advice == "refer") == entry.glaucoma
        values["sensitivity" if entry.glaucoma else "specificity"] = right
    low, high, expert = reported.vcdr_low, reported.vcdr_high, values["expert"]
    if low is not None and high is not None and expert is not None:
        values |= {"interval_covers": low <= expert <= high, "interval_width": high - low}
    if labels is not None:
        assert reported.disc
        assert reported.cup
        mask = draw_mask(reported.disc, reported.cup, labels.shape[1], labels.shape[0])
        values |= metrics.compare_masks(mask, labels, entry.has_cup)
    return values


def experts(entry: Entry, labels: Pixels | None) -> Values:
    """What the experts said of a photo."""
    ratio = entry.vcdr
    if ratio is None and labels is not None and entry.has_cup:
        ratio = metrics.vertical_ratio(labels)
    return {"expert": ratio, "glaucoma": entry.glaucoma}
