"""What a measured photo's row says: ratios, rim, interval, risk and advice."""

from typing import Any

from cupdisc.backends.interface import NetworkOutputs
from cupdisc.bundle import Bundle
from cupdisc.clinical import fitted
from cupdisc.clinical.measurement import Measurement, measure
from cupdisc.clinical.rim import Eye, name_sides


def in_grading(outputs: NetworkOutputs, bundle: Bundle, grading: str) -> Measurement:
    known = bundle.description.networks["csar"].gradings
    direct = outputs.ratios.item(known.index(grading)) if grading in known else None
    return measure(outputs.around, outputs.radii[bundle.gradings.index(grading)], direct)


def findings(
    outputs: NetworkOutputs,
    consensus: Measurement,
    bundle: Bundle,
    grading: str,
    eye: Eye | None,
    quality: float,
) -> dict[str, Any]:
    """Fields of `Result`."""
    models, found = bundle.description.fitted, in_grading(outputs, bundle, grading)
    rim = name_sides(found.rim_widths, eye)
    features = fitted.uncertainty_features(consensus, quality)
    interval = models.interval and models.interval.around(found.vcdr, grading, features)
    risk, refer = None, consensus.vcdr >= fitted.REFER_FROM_RATIO
    if models.risk:
        risk = models.risk.score(fitted.risk_features(consensus, outputs.appearance))
        refer = risk >= models.risk.refer_from
    same = ("disc", "cup", "vcdr", "hcdr", "area_ratio", "vcdr_direct")
    return {
        **{name: getattr(found, name) for name in same},
        **dict(zip(("vcdr_low", "vcdr_high"), interval or (None, None), strict=True)),
        **dict(zip(("disc_outline", "cup_outline"), found.outlines, strict=True)),
        "eye": eye,
        "quality": quality,
        "rim": rim,
        "isnt": rim.isnt,
        "risk": risk,
        "advice": "refer" if refer else "routine",
    }
