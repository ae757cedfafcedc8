"""Networks' errors on the validation photos, through the runtime, from the file on."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean

import numpy as np

from cupdisc.backends.cpu import CpuBackend
from cupdisc.bundle import MEASURING, Bundle, NetworkName, open_bundle
from cupdisc.clinical.fitted import Fitted
from cupdisc.errors import CupdiscError
from cupdisc.inputs.photo import Photo, read_photo
from cupdisc.parallel import map_in_order
from cupdisc.pipeline import Pipeline
from cupdisc_export.optimize.latency import Networks
from cupdisc_export.photos import in_turn
from cupdisc_train.data.manifest import Entry, read_entry_photo
from cupdisc_train.evaluation.corruptions import CORRUPTIONS, reduced
from cupdisc_train.evaluation.figures import figures
from cupdisc_train.evaluation.scoring import score_photos

MOST = 400
"""Validation photos, and as many pictures with no readable disc."""

OWN_ERRORS: dict[NetworkName, tuple[str, ...]] = {
    "san": ("disc_error", "cup_error", "vcdr_mae"),
    "csar": ("direct_mae",),
}
"""Any other network bears on a photo's whole way, and answers for all of these and more."""


class Judge:
    """`reference` has every network of the `staged` bundle in float."""

    def __init__(
        self, held_out: Sequence[Entry], staged: Bundle, reference: CpuBackend, threads: int
    ) -> None:
        known = [e for e in held_out if not e.has_cup or e.grading in staged.gradings]
        self.photos = in_turn(entry for entry in known if entry.shows == "disc")[:MOST]
        self.outlined = in_turn(entry for entry in known if entry.mask)[:MOST]
        self.negatives = in_turn(entry for entry in known if entry.shows != "disc")[:MOST]
        if not any(entry.has_cup for entry in self.outlined):
            raise CupdiscError(
                "no held-out photo has a cup outlined in one of the bundle's gradings, "
                "so accuracy cannot be judged: give more photos with --data"
            )
        # Any fixed risk ranks the eyes well enough to tell whether a network got worse at that.
        risk = open_bundle().description.fitted.risk
        fitted = Fitted(None, risk and replace(risk, appearance=risk.appearance or 1), True)
        self.staged = Bundle(staged.folder, replace(staged.description, fitted=fitted))
        self.reference, self.threads = reference, threads

    def with_networks(self, networks: Networks) -> tuple[CpuBackend, Bundle]:
        """The reference, with these in place of its own."""
        views, infers = dict(self.reference.views), dict(self.reference.networks)
        described = dict(self.staged.description.networks)
        for name, (view, infer) in networks.items():
            views[name], infers[name] = view, infer
            described[name] = replace(described[name], view=view)
        description = replace(self.staged.description, networks=described)
        return CpuBackend(views, infers), Bundle(self.staged.folder, description)

    def errors(self, networks: Networks) -> dict[str, float]:
        """Those that these networks answer for. Lower is better."""
        backend, bundle = self.with_networks(networks)
        measuring = set(networks) <= set(MEASURING)
        photos = self.outlined if measuring else [*dict.fromkeys(self.outlined + self.photos)]
        scored = score_photos(photos, backend, bundle, workers=self.threads)
        found = {n: each.value for n, each in figures([p.values for p in scored], 0).items()}
        errors = _picked(found, networks if measuring else MEASURING)
        if measuring:
            return errors
        pipeline = Pipeline(backend, bundle, bundle.choose_grading(None))
        rows = map_in_order(lambda photo: pipeline.screen(photo)[0], self._spoilt, self.threads)
        let_through = [row.status == "measured" for row in rows]
        errors["sent_back"] = fmean(bool(photo.retake) for photo in scored)
        errors["spoilt_measured"] = fmean(let_through)
        if self.negatives:
            rows = map_in_order(
                lambda entry: pipeline.screen(read_entry_photo(entry))[0],
                self.negatives,
                self.threads,
            )
            errors["negatives_measured"] = fmean(row.status == "measured" for row in rows)
        return errors | {f"1-{n}": 1 - found[n] for n in ("eye_right", "risk_auc") if n in found}

    @cached_property
    def _spoilt(self) -> list[Photo]:
        """Each photo with a fault that should send it back, at one of the two worst levels."""
        faults = [fault for fault in CORRUPTIONS.values() if fault.reasons]
        pipeline = Pipeline(self.reference, self.staged, self.staged.choose_grading(None))

        def spoil(entry: Entry) -> Photo:
            photo, rng = (
                read_entry_photo(entry),
                np.random.default_rng(zlib.crc32(entry.name.encode())),
            )
            fault = faults[rng.integers(len(faults))]
            step = int(rng.choice(range(len(fault.levels))[-2:]))
            pixels, disc = reduced(photo, pipeline.inspect(photo).detection.disc)
            return read_photo(fault.apply(pixels, disc, step, rng), layout="rgb")

        return list(map_in_order(spoil, self.photos, self.threads))


def drop_between(start: dict[str, float], errors: dict[str, float]) -> float:
    """The largest rise of an error. One that could no longer be measured has risen by 1."""
    return max(errors.get(name, error + 1) - error for name, error in start.items())


def _picked(found: dict[str, float], networks: Collection[NetworkName]) -> dict[str, float]:
    return {n: found[n] for network in networks for n in OWN_ERRORS[network] if n in found}
