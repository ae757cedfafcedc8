"""The interval and the risk of a new bundle, and whether it states the eye."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from cupdisc.backends.cpu import CpuBackend
from cupdisc.bundle import MEASURING, Bundle, NetworkName
from cupdisc.clinical.fitted import Fitted
from cupdisc.parallel import map_in_order
from cupdisc_export import record
from cupdisc_export.folds import fold_backends, fold_folders
from cupdisc_export.sources import Source
from cupdisc_train.data.manifest import VALIDATION, Entry
from cupdisc_train.fitting import models
from cupdisc_train.fitting.observations import Observation, observe

NEEDS = {
    "interval": "more photos with cups",
    "risk": "more diagnoses",
    "states_eye": "more photos with an eye",
}

log = logging.getLogger("cupdisc")


def fit(
    sources: dict[NetworkName, Source],
    entries: Sequence[Entry],
    chosen: tuple[Sequence[Entry], Sequence[Entry]],
    reference: CpuBackend,
    staged: Bundle,
    parent: Bundle | None,
    recorded_in: Path | None,
    threads: int,
) -> record.Fitting:
    """From the folds if there are any, else as recorded, else from the `chosen` photos.

    Those are the ones to calibrate on, and the held-out ones. What the labels do not allow is
    carried over from `parent`, the bundle that this one borrows from.
    """

    def observed(
        photos: Sequence[Entry], unseen: bool, backend: CpuBackend, bundle: Bundle = staged
    ) -> list[Observation]:
        each = map_in_order(lambda entry: observe(entry, backend, bundle, unseen), photos, threads)
        return [observation for both in each for observation in both]

    followed = (source for name, source in sources.items() if name in (*MEASURING, "glaucoma"))
    key, sets = record.key_of(*sorted(each.weights_sha256 for each in followed)), _hashes(entries)
    trained_on, held_out = chosen

    @cache
    def chosen_observed() -> list[Observation]:
        unseen = [entry for entry in held_out if entry not in trained_on]
        return observed(trained_on, False, reference) + observed(unseen, True, reference)

    if parent and "survey" not in sources:
        states_eye = parent.description.fitted.states_eye
    else:
        states_eye = models.tells_the_eye(chosen_observed())
    if folders := fold_folders({name: source.folder for name, source in sources.items()}):
        log.info("fitting the interval and the risk on what each fold did not see")
        folds = fold_backends(folders, entries, reference, staged)
        seen = [each for unseen, backend in folds for each in observed(unseen, True, backend)]
    else:
        seen = chosen_observed()
    recorded = None if folders else record.read(recorded_in, "fitted", record.Fitting, key)
    if recorded and sets.items() <= recorded.sets.items():
        fitted, sets = recorded.fitted, recorded.sets
    else:
        diagnosed = _new_to_glaucoma_network(entries, sources, staged)
        known = {each.entry: each for each in seen if each.clean}
        rest = observed([e for e in diagnosed or () if e not in known], False, reference)
        scored = known.values() if diagnosed is None else [*filter(None, map(known.get, diagnosed))]
        earlier = parent.description.fitted.risk if parent and "glaucoma" not in sources else None
        if parent and earlier:
            before = observed(trained_on, False, CpuBackend.load(parent, "int8"), parent)
            earlier = models.carry_over(earlier, before, seen)
        risk = models.fit_risk([*scored, *rest], earlier) or earlier
        fitted = Fitted(models.fit_interval(seen), risk)
    fitted = replace(fitted, states_eye=states_eye)
    for name, need in NEEDS.items():
        if not getattr(fitted, name):
            log.warning(
                "the bundle states no %s: that takes %s", name.removeprefix("states_"), need
            )
    return record.Fitting(key, fitted, sets)


def _hashes(entries: Sequence[Entry]) -> dict[str, str]:
    rows = defaultdict(list)
    for each in entries:
        if each.split == "train":
            rows[each.dataset].append(f"{each.name} {each.grading} {each.vcdr} {each.glaucoma}")
    return {name: record.key_of(*sorted(lines)) for name, lines in sorted(rows.items())}


def _new_to_glaucoma_network(
    entries: Sequence[Entry], sources: dict[NetworkName, Source], bundle: Bundle
) -> list[Entry] | None:
    """The diagnosed photos that it did not learn from; None if the bundle has no such network."""
    if "glaucoma" not in bundle.networks:
        return None
    share = sources["glaucoma"].validation if "glaucoma" in sources else VALIDATION
    sets = bundle.description.networks["glaucoma"].trained_on
    diagnosed = (each for each in entries if each.split == "train" and each.glaucoma is not None)
    return [each for each in diagnosed if each.dataset not in sets or each.held_out(share)]
