"""The papers' protocol: SAN is given the disc's centre, and crops keep their size in pixels."""

from dataclasses import replace

from cupdisc.backends.cpu import CpuBackend
from cupdisc.backends.interface import NetworkOutputs, Outputs
from cupdisc.bundle import OPTIONAL, NetworkName
from cupdisc.geometry.sampling import View, view_of
from cupdisc.geometry.shapes import Circle
from cupdisc.pipeline import Analysis, Inspection, Pipeline


def placed(
    name: NetworkName, view: View, crop: int | None, expert: Circle, found: Circle
) -> Circle:
    """Where a network looks, given the expert's disc and the locator's.

    The expert's radius is never used, since it would give half of the answer away.
    """
    centre = expert if name == "san" else found
    return replace(centre, radius=crop / 2 / view.reach if crop else found.radius)


def analyse_as_published(pipeline: Pipeline, inspection: Inspection, expert: Circle) -> Analysis:
    """In place of `Pipeline.analyse`, for a photo whose disc the experts put at `expert`."""
    backend = pipeline.backend
    assert isinstance(backend, CpuBackend)

    def run(name: NetworkName) -> tuple[Circle, Outputs]:
        network = pipeline.bundle.description.networks[name]
        around = placed(name, network.view, network.crop, expert, inspection.detection.disc)
        return around, backend.run(name, view_of(inspection.frame, around, network.view))

    (around, san), (_, csar) = run("san"), run("csar")
    others = {name: run(name)[1] for name in OPTIONAL if name in pipeline.bundle.networks}
    outputs = NetworkOutputs.of(around, {"san": san, "csar": csar, **others})
    return pipeline.measure(inspection, outputs)
