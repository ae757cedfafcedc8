"""Which training photos calibrate a bundle, and which others check it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest

from cupdisc.errors import CupdiscError
from cupdisc_train.data.manifest import Entry
from cupdisc_train.tasks import Graph


def enough_photos(graphs: Iterable[Graph]) -> int:
    """About two million pixels of the largest view to be quantised: ranges settle by then."""
    pixels = max((g.view.rows * g.view.columns for g in graphs if g.quantised), default=1)
    return min(max(2_000_000 // pixels, 12), 192)


def choose_photos(
    entries: Sequence[Entry], validation: float, count: int
) -> tuple[list[Entry], list[Entry]]:
    """Up to `count` photos that were trained on, and up to twice as many that were held out.

    Test photos are never chosen. With nothing held out, the calibration photos do the checking.
    """
    training = [entry for entry in entries if entry.split == "train"]
    fitted = in_turn(entry for entry in training if not entry.held_out(validation))[:count]
    held_out = in_turn(entry for entry in training if entry.held_out(validation))[: 2 * count]
    if not fitted:
        raise CupdiscError("the manifests have no training photo to calibrate on")
    return fitted, held_out or fitted


def in_turn(entries: Iterable[Entry]) -> list[Entry]:
    """One photo from each set in turn, each set in the order of its names' SHA-256."""
    sets = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: hashlib.sha256(entry.name.encode()).digest()):
        sets[entry.dataset].append(entry)
    return [entry for entry in chain.from_iterable(zip_longest(*sets.values())) if entry]
