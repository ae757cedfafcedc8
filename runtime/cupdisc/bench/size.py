"""A bundle's size on disk."""

from cupdisc.bench.setups import Setup
from cupdisc.bench.timing import Row
from cupdisc.bundle import DESCRIPTION, open_bundle, weights_file

SIZE, LOADED = "size: the whole bundle", "size: the files that a CPU loads"


def measure(setup: Setup) -> list[Row]:
    bundle = open_bundle(setup.model)
    described = bundle.description
    whole = [bundle.folder / DESCRIPTION, *map(bundle.checked, described.sha256)]
    loaded = [bundle.graph(name, setup.precision) for name in bundle.networks] + [
        bundle.checked(weights_file(name))
        for name in bundle.networks
        if described.networks[name].form_for(setup.precision) != "int8"
    ]
    return [
        Row(setup.name, what, "MB", sum(path.stat().st_size for path in paths) / 1e6)
        for what, paths in ((SIZE, whole), (LOADED, loaded))
    ]
