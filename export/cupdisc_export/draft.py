"""The start of a new bundle: its description, and the networks that it borrows."""

import logging
import shutil
from pathlib import Path

from cupdisc import bundle as bundles
from cupdisc.bundle import NETWORKS, Bundle, Description, Network, NetworkName
from cupdisc.cpu import CpuBackend, Infer, open_graph
from cupdisc.errors import CupdiscError
from cupdisc_export.sources import Source

log = logging.getLogger("cupdisc")


def start_bundle(
    folder: Path, sources: dict[NetworkName, Source], title: str, grading: str | None
) -> tuple[Bundle, CpuBackend]:
    """A bundle that so far holds only the default networks it borrows, and its float pipeline."""
    folder.mkdir()
    networks: dict[NetworkName, Network] = {}
    reference: dict[NetworkName, Infer] = {}
    for name in NETWORKS:
        if source := sources.get(name):
            networks[name], reference[name] = source.description, source.graph.infer
            continue
        default = bundles.open_bundle()
        log.info("%s comes from the default bundle, and brings its research-only terms", name)
        networks[name], reference[name] = (
            default.description.networks[name],
            open_graph(default.graph(name, "fp32")),
        )
        for file in (
            bundles.weights_file(name),
            *(bundles.graph_file(name, form) for form in networks[name].forms),
        ):
            shutil.copyfile(default.checked(file), folder / file)
    gradings = networks["san"].gradings
    if "csar" in sources and not set(gradings) & set(networks["csar"].gradings):
        raise CupdiscError(
            f"CSAR knows none of SAN's gradings ({', '.join(gradings)}): train both on one set"
        )
    if not grading and len(gradings) > 1 and "refuge" not in gradings:
        raise CupdiscError(f"give the default --grading, one of {', '.join(gradings)}")
    grading = grading or ("refuge" if "refuge" in gradings else gradings[0])
    draft = Bundle(
        folder,
        Description(bundles.FORMAT, title, grading.lower(), bundles.Thresholds(), networks),
    )
    draft.choose_grading(grading)
    return draft, CpuBackend({name: draft.view(name) for name in NETWORKS}, reference)
