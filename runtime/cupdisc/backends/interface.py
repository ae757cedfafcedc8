"""What a back end is: something that runs the networks on a frame, step by step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from cupdisc.geometry.sampling import Frame, View
from cupdisc.geometry.shapes import Circle, Floats
from cupdisc.tracing import traceable

Outputs = Mapping[str, Floats]
"""A network's outputs, by their names in the bundle."""

MIN_RADIUS, MAX_RADIUS = 0.01, 2.0
"""A locator's radius is held within these, in radii of its view, whatever it was shown."""


CLOSE_UP = View(48, 1.2)
"""The picture of the disc that every detection brings: 20 pixels to its radius, for any camera."""


@dataclass(frozen=True)
class Survey:
    """The whole frame as the survey network saw it, and that network's outputs.

    `view` is (3, rows, columns) RGB from 0 to 1.
    """

    view: Floats
    outputs: Outputs


@dataclass(frozen=True)
class Detection:
    """The likeliest place for an optic disc, and `presence`, the chance that it is one.

    `searched` is where the locator's last pass looked. `close_up` is (3, rows, columns) RGB from 0
    to 1, upright, and `gate` has the gate network's outputs.
    """

    presence: float
    disc: Circle
    searched: Circle
    close_up: Floats
    gate: Outputs


@dataclass(frozen=True)
class NetworkOutputs:
    """`radii` is SAN's (gradings, 2, rays) and `ratios` is CSAR's (gradings,).

    The radii are the disc's, then the cup's, along `directions(rays)`, in radii of `around`.
    `appearance` is the glaucoma network's log-odds, and 0 in a bundle without one.
    """

    around: Circle
    radii: Floats
    ratios: Floats
    appearance: float = 0.0

    @classmethod
    def of(cls, around: Circle, found: Mapping[Any, Outputs]) -> "NetworkOutputs":
        """From each network's outputs, by its name."""
        appearance = found["glaucoma"]["odds"].item() if "glaucoma" in found else 0.0
        return cls(around, found["san"]["radii"], found["csar"]["ratios"], appearance)


class Backend(Protocol):
    """Several threads may call one back end at once."""

    device: str
    """Where it runs, in words."""

    def survey(self, frame: Frame) -> Survey: ...

    def locate(
        self, frame: Frame, guess: Circle | None = None, survey: Survey | None = None
    ) -> Detection:
        """Run the locator, on the whole frame or only around `guess`, and then the gate.

        Given its own `survey` of this very frame, a back end may answer from that.
        """

    def analyse(self, frame: Frame, detection: Detection) -> NetworkOutputs:
        """Run SAN, CSAR and any glaucoma network on what this back end's `locate` found."""


@traceable
def locator_circle(around: Circle, outputs: Outputs) -> tuple[float, Circle]:
    """From a locator's outputs for a view of `around`: the chance of a disc, and its circle."""
    presence, x, y, radius = outputs["circle"].tolist()
    return presence, around.inner(x, y, min(max(radius, MIN_RADIUS), MAX_RADIUS))
