"""A staged bundle: its description, and the networks that it borrows."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

from cupdisc import bundle as bundles
from cupdisc.backends.cpu import CpuBackend, Infer, open_graph
from cupdisc.bundle import NETWORKS, Bundle, Description, Network, NetworkName
from cupdisc.errors import CupdiscError
from cupdisc_export.sources import Source
from cupdisc_train.tensors import write_tensors

log = logging.getLogger("cupdisc")


def stage_bundle(
    folder: Path,
    sources: dict[NetworkName, Source],
    parent: Bundle | None,
    title: str,
    grading: str | None,
) -> tuple[Bundle, CpuBackend]:
    """A bundle that so far holds only the networks it borrows, and its float pipeline."""
    folder.mkdir()
    networks: dict[NetworkName, Network] = {}
    reference: dict[NetworkName, Infer] = {}
    descent = [each for source in sources.values() for each in source.descends_from]
    if parent:
        log.info("this bundle descends from %s, and has its terms too", parent.identity)
        descent += [parent.identity, *parent.description.descends_from]
    for name in NETWORKS:
        if source := sources.get(name):
            networks[name], reference[name] = source.description, source.graph.infer
            write_tensors(folder / bundles.trainable_file(name), source.graph.module.state_dict())
            continue
        if not (parent and name in parent.networks):
            continue
        networks[name] = parent.description.networks[name]
        reference[name] = open_graph(parent.graph(name, "fp32"), described=networks[name])
        for file in parent.description.sha256:
            if file.startswith(f"{name}."):
                shutil.copyfile(parent.checked(file), folder / file)
    gradings = networks["san"].gradings
    if "csar" in sources and not set(gradings) & set(networks["csar"].gradings):
        raise CupdiscError(
            f"CSAR knows none of SAN's gradings ({', '.join(gradings)}): train both on one set"
        )
    description = Description(
        bundles.FORMAT,
        title,
        default_grading(gradings, grading),
        bundles.Thresholds(),
        networks,
        descends_from=tuple(dict.fromkeys(descent)),
    )
    views = {name: network.view for name, network in networks.items()}
    return Bundle(folder, description), CpuBackend(views, reference)


def default_grading(gradings: Sequence[str], chosen: str | None) -> str:
    if not gradings:
        raise CupdiscError("the manifests have no training photo that is graded 'disc+cup'")
    grading = (chosen or (gradings[0] if len(gradings) == 1 else "refuge")).lower()
    if grading not in gradings:
        raise CupdiscError(f"give the default --grading, one of {', '.join(gradings)}")
    return grading
