"""The interval and the risk of a new bundle, and whether it states the eye."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from cupdisc.backends.cpu import CpuBackend
from cupdisc.bundle import MEASURING, Bundle, NetworkName
from cupdisc.clinical.fitted import Fitted, Risk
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


@dataclass
class Evidence:
    """What the new networks, which `reference` runs, make of a maker's photos.

    `chosen` are the ones to calibrate on, and the held-out ones. `parent` is the bundle that
    `staged` borrows from.
    """

    sources: dict[NetworkName, Source]
    entries: Sequence[Entry]
    chosen: tuple[Sequence[Entry], Sequence[Entry]]
    reference: CpuBackend
    staged: Bundle
    parent: Bundle | None
    threads: int

    def observe(
        self, photos: Sequence[Entry], unseen: bool, backend: CpuBackend, bundle: Bundle
    ) -> list[Observation]:
        each = map_in_order(lambda e: observe(e, backend, bundle, unseen), photos, self.threads)
        return [observation for both in each for observation in both]

    @cached_property
    def folds(self) -> dict[NetworkName, list[Path]]:
        return fold_folders({name: source.folder for name, source in self.sources.items()})

    @cached_property
    def of_chosen(self) -> list[Observation]:
        (trained_on, held_out), new = self.chosen, (self.reference, self.staged)
        unseen = [entry for entry in held_out if entry not in trained_on]
        return self.observe(trained_on, False, *new) + self.observe(unseen, True, *new)

    @cached_property
    def seen(self) -> list[Observation]:
        """Of what each fold did not see, or with no folds of the chosen photos."""
        if not self.folds:
            return self.of_chosen
        log.info("fitting the interval and the risk on what each fold did not see")
        folds = fold_backends(self.folds, self.entries, self.reference, self.staged)
        return [
            each for unseen, fold in folds for each in self.observe(unseen, True, fold, self.staged)
        ]


def fit(evidence: Evidence, recorded_in: Path | None) -> record.Fitting:
    """From the folds if there are any, else as recorded, else from the chosen photos."""
    followed = (each for name, each in evidence.sources.items() if name in (*MEASURING, "glaucoma"))
    key = record.key_of(*sorted(each.weights_sha256 for each in followed))
    sets = _hashes(evidence.entries)
    recorded = None if evidence.folds else record.read(recorded_in, "fitted", record.Fitting, key)
    if recorded and sets.items() <= recorded.sets.items():
        fitted, sets = recorded.fitted, recorded.sets
    else:
        fitted = Fitted(models.fit_interval(evidence.seen), _risk(evidence))
    fitted = replace(fitted, states_eye=_states_eye(evidence))
    for name, need in NEEDS.items():
        if not getattr(fitted, name):
            log.warning(
                "the bundle states no %s: that takes %s", name.removeprefix("states_"), need
            )
    return record.Fitting(key, fitted, sets)


def _states_eye(evidence: Evidence) -> bool:
    if evidence.parent and "survey" not in evidence.sources:
        return evidence.parent.description.fitted.states_eye
    return models.tells_the_eye(evidence.of_chosen)


def _risk(evidence: Evidence) -> Risk | None:
    """Drawn towards the parent's, which is carried over where the diagnoses are too few."""
    known = {each.entry: each for each in evidence.seen if each.clean}
    diagnosed = _new_to_glaucoma_network(evidence.entries, evidence.sources, evidence.staged)
    scored = list(known.values())
    if diagnosed is not None:
        rest = [entry for entry in diagnosed if entry not in known]
        scored = [known[entry] for entry in diagnosed if entry in known]
        scored += evidence.observe(rest, False, evidence.reference, evidence.staged)
    earlier = _parents_risk(evidence)
    return models.fit_risk(scored, earlier) or earlier


def _parents_risk(evidence: Evidence) -> Risk | None:
    """None with a new glaucoma network, whose log-odds have another scale."""
    parent = evidence.parent
    if not parent or "glaucoma" in evidence.sources or not (risk := parent.description.fitted.risk):
        return None
    before = evidence.observe(evidence.chosen[0], False, CpuBackend.load(parent, "int8"), parent)
    return models.carry_over(risk, before, evidence.seen)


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
