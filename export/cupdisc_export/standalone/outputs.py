"""A result as the file's outputs. docs/standalone.md describes them."""

import math
from typing import Any

import numpy as np

from cupdisc.clinical.reasons import Reason
from cupdisc.result import Result

CODES: dict[str, tuple[Any, ...]] = {
    "status": ("retake", "measured"),
    "reason": (None, *(reason.value for reason in Reason if reason is not Reason.UNREADABLE)),
    "advice": ("ungradable", "routine", "refer"),
    "eye": (None, "right", "left"),
    "isnt": (None, False, True),
}
"""What each value of the whole-number outputs stands for. Applications rely on the order."""

NUMBERS = "quality", "risk", "vcdr", "vcdr_low", "vcdr_high", "hcdr", "area_ratio", "vcdr_direct"
PARTS = {"rim": 4, "disc": 5, "cup": 5}
OUTLINES = "disc_outline", "cup_outline"


def encode(result: Result, rays: int) -> dict[str, Any]:
    """Each output's number or list of numbers. Where the result has None, that is NaN."""
    named = vars(result) | {"reason": result.code and result.code.value}
    if result.isnt is not None:
        named["isnt"] = bool(result.isnt)
    outputs: dict[str, Any] = {name: [codes.index(named[name])] for name, codes in CODES.items()}
    outputs |= {name: [_number(named[name])] for name in NUMBERS}
    for name, count in PARTS.items():
        parts = vars(named[name]).values() if named[name] else [None] * count
        outputs[name] = [_number(each) for each in parts]
    blank = np.full((rays, 2), math.nan)
    return outputs | {name: blank if named[name] is None else named[name] for name in OUTLINES}


def _number(value: Any) -> Any:
    return math.nan if value is None else value
