"""A bundle's size on disk."""

from pathlib import Path

from cupdisc.bench.setups import Setup
from cupdisc.bench.timing import Row
from cupdisc.bundle import DESCRIPTION, Bundle, NetworkName, Precision, open_bundle, weights_file

SIZE, LOADED = "size: the whole bundle", "size: the files that a CPU loads"


def measure(setup: Setup) -> list[Row]:
    bundle = open_bundle(setup.model)
    described = bundle.description
    whole = [bundle.folder / DESCRIPTION, *map(bundle.checked, described.sha256)]
    loaded = [path for n in bundle.networks for path in loaded_files(bundle, n, setup.precision)]
    return [
        Row(setup.name, what, "MB", sum(path.stat().st_size for path in paths) / 1e6)
        for what, paths in ((SIZE, whole), (LOADED, loaded))
    ]


def loaded_files(bundle: Bundle, network: NetworkName, precision: Precision) -> list[Path]:
    shares_weights = bundle.description.networks[network].form_for(precision) != "int8"
    weights = [bundle.checked(weights_file(network))] if shares_weights else []
    return [bundle.graph(network, precision), *weights]
