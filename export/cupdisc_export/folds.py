"""Which networks look at which training photos, to fit the interval, the risk and the eye."""

import logging
from collections.abc import Sequence
from pathlib import Path

from cupdisc.bundle import Bundle, NetworkName
from cupdisc.cpu import CpuBackend
from cupdisc.errors import CupdiscError
from cupdisc.parallel import map_in_order
from cupdisc_export.sources import Source
from cupdisc_train import run
from cupdisc_train.data.manifest import Entry
from cupdisc_train.fitting.observations import Observation, observe


def fold_folders(sources: dict[NetworkName, Source]) -> dict[NetworkName, list[Path]]:
    """Empty, unless each given SAN and CSAR has the same number of folds."""
    found: dict[NetworkName, list[Path]] = {
        name: sorted(
            path.parent for path in sources[name].folder.glob(f"{run.FOLDS}/*/{run.RECORD}")
        )
        for name in ("san", "csar")
        if name in sources
    }
    if len({len(folders) for folders in found.values()}) > 1:
        raise CupdiscError("train SAN and CSAR with the same --folds")
    return found if any(found.values()) else {}


def out_of_fold(
    folds: dict[NetworkName, list[Path]],
    entries: Sequence[Entry],
    reference: CpuBackend,
    bundle: Bundle,
    threads: int,
) -> list[Observation]:
    """Every training photo, seen by the fold that was not trained on it."""
    seen: list[Observation] = []
    for folders in zip(*folds.values(), strict=True):
        networks, splits = dict(reference.networks), set()
        for name, folder in zip(folds, folders, strict=True):
            record = run.read_record(folder)
            graph, described = (
                run.deployable_graphs(folder, record)[name],
                bundle.description.networks[name],
            )
            if (graph.view, record.gradings) != (described.view, described.gradings):
                raise CupdiscError(f"{folder} is not a fold of the run that holds it")
            networks[name] = graph.infer
            splits.add((record.recipe.validation, record.recipe.fold))
        if len(splits) > 1:
            raise CupdiscError(f"{folders[0]} and {folders[1]} held out different photos")
        (split,) = splits
        unseen = [entry for entry in entries if entry.split == "train" and entry.held_out(*split)]
        logging.getLogger("cupdisc").info("fold %d looks at %d photos", split[1], len(unseen))
        seen += observe_all(unseen, True, CpuBackend(reference.views, networks), bundle, threads)
    return seen


def observe_all(
    entries: Sequence[Entry], unseen: bool, backend: CpuBackend, bundle: Bundle, threads: int
) -> list[Observation]:
    photos = map_in_order(lambda entry: observe(entry, backend, bundle, unseen), entries, threads)
    return [each for looks in photos for each in looks]
