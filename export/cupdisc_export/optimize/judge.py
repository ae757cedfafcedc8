"""Networks' errors on the validation photos, through the runtime, from the file on."""

import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property, partial
from statistics import fmean
from typing import TypeVar

import cv2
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
from cupdisc_train.evaluation.corruptions import CORRUPTIONS, Picture, reduced
from cupdisc_train.evaluation.figures import figures
from cupdisc_train.evaluation.scoring import score_photos

MOST = 400
"""Validation photos, and as many pictures with no readable disc."""

STRETCH = 4 / 3

Item = TypeVar("Item")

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

        def ratios(read: Callable[[Item], Photo], items: Sequence[Item]) -> list[float | None]:
            return list(
                map_in_order(lambda x: pipeline.screen(read(x))[0].vcdr, items, self.threads)
            )

        plain, stretched, spoilt = (
            ratios(partial(read_photo, layout="rgb"), each)
            for each in zip(*self._variants, strict=True)
        )
        shifts = [abs(a - b) for a, b in zip(plain, stretched, strict=True) if a and b]
        negatives = ratios(read_entry_photo, self.negatives)
        shares: dict[str, Sequence[float]] = {
            "sent_back": [bool(photo.retake) for photo in scored],
            "stretch_shift": shifts,
            "spoilt_measured": [ratio is not None for ratio in spoilt],
            "negatives_measured": [ratio is not None for ratio in negatives],
        }
        errors |= {name: fmean(values) for name, values in shares.items() if values}
        return errors | {f"1-{n}": 1 - found[n] for n in ("eye_right", "risk_auc") if n in found}

    @cached_property
    def _variants(self) -> list[tuple[Picture | bytes, ...]]:
        """Each photo reduced; stretched; and doubled or with a fault at one of its worst levels."""
        faults = [fault for fault in CORRUPTIONS.values() if fault.reasons]
        pipeline = Pipeline(self.reference, self.staged, self.staged.choose_grading(None))

        def vary(entry: Entry) -> tuple[Picture | bytes, ...]:
            photo = read_entry_photo(entry)
            pixels, disc = reduced(photo, pipeline.inspect(photo).detection.disc)
            stretched = cv2.resize(pixels, None, fx=STRETCH, fy=1)
            rng = np.random.default_rng(zlib.crc32(entry.name.encode()))
            if (index := rng.integers(len(faults) + 1)) == len(faults):
                return pixels, stretched, np.hstack([pixels, pixels[:, ::-1]])
            step = int(rng.choice(range(len(faults[index].levels))[-2:]))
            return pixels, stretched, faults[index].apply(pixels, disc, step, rng)

        return list(map_in_order(vary, self.photos, self.threads))


def drop_between(start: dict[str, float], errors: dict[str, float]) -> float:
    """The largest rise of an error. One that could no longer be measured has risen by 1."""
    return max(errors.get(name, error + 1) - error for name, error in start.items())


def _picked(found: dict[str, float], networks: Collection[NetworkName]) -> dict[str, float]:
    return {n: found[n] for network in networks for n in OWN_ERRORS[network] if n in found}
