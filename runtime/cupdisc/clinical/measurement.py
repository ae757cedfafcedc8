"""From the networks' outputs to the disc, the cup, the rim and their ratios."""

from dataclasses import dataclass, field

from cupdisc.backends.interface import NetworkOutputs
from cupdisc.clinical.rim import side_widths
from cupdisc.geometry.shapes import Circle, Ellipse, Floats, fit_ellipses, outline
from cupdisc.tracing import traceable


@dataclass(frozen=True)
class Measurement:
    """`radii` is (2, rays), disc then cup, in radii of `around`.

    `vcdr_direct` is None if CSAR lacks the grading.
    """

    disc: Ellipse
    cup: Ellipse
    vcdr: float
    hcdr: float
    area_ratio: float
    vcdr_direct: float | None
    around: Circle = field(repr=False, compare=False)
    radii: Floats = field(repr=False, compare=False)

    @property
    def outlines(self) -> list[Floats]:
        """The disc's and the cup's (rays, 2) points (x, y)."""
        return list(outline(self.around, self.radii))

    @property
    def rim_widths(self) -> Floats:
        return side_widths(self.radii)

    @property
    def disagreement(self) -> float:
        return 0.0 if self.vcdr_direct is None else abs(self.vcdr - self.vcdr_direct)


@traceable
def measure(around: Circle, radii: Floats, direct: float | None) -> Measurement:
    disc, cup = fit_ellipses(around, radii)
    down, across = _ratio(cup.height / disc.height), _ratio(cup.width / disc.width)
    on_its_side = not around.axes[0][0]
    return Measurement(
        disc,
        cup,
        across if on_its_side else down,
        down if on_its_side else across,
        _ratio(cup.area / disc.area),
        None if direct is None else _ratio(direct),
        around,
        radii,
    )


def measure_consensus(outputs: NetworkOutputs) -> Measurement:
    """Of the mean of all gradings."""
    radii, ratios = outputs.radii, outputs.ratios.tolist()
    return measure(outputs.around, radii.sum(0) / len(radii), sum(ratios) / len(ratios))


@traceable
def _ratio(value: float) -> float:
    """A cup lies within its disc, though the ellipse fitted to it may not quite."""
    return min(max(value, 0.0), 1.0)
