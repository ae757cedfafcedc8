"""Running a standalone file, and checking it against the runtime before it is written."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from cupdisc.backends.parity import TOLERANCE
from cupdisc.errors import CupdiscError
from cupdisc.geometry.orientation import AXES
from cupdisc.geometry.sampling import Pixels
from cupdisc.inputs.photo import SAMPLE, read_photo
from cupdisc.screener import Screener
from cupdisc_export.standalone.outputs import encode

COMPARED = "status", "quality", "vcdr", "hcdr", "vcdr_direct", "risk"


def load(content: bytes) -> Callable[[Pixels], dict[str, NDArray[Any]]]:
    """From a frame to every output by name, on one thread and with an application's defaults."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda frame: dict(zip(names, session.run(names, {"frame": frame}), strict=True))


def require_agreement(content: bytes, screener: Screener) -> None:
    frame = as_camera_shows(read_photo(SAMPLE).at_scale(1).pixels, screener)
    found = load(content)(frame)
    expected = encode(screener.screen(frame, layout="rgb"), len(found["disc_outline"]))
    for name in COMPARED:
        if not np.allclose(found[name], expected[name], 0, TOLERANCE, equal_nan=True):
            raise CupdiscError(
                f"the standalone file is not written: on the sample photo its {name} is "
                f"{found[name][0]:.3f}, and the runtime's {expected[name][0]:.3f}"
            )


def as_camera_shows(upright: Pixels, screener: Screener) -> Pixels:
    (xx, xy), (yx, yy) = AXES[screener.orientation]
    turned = upright if xx else upright.swapaxes(0, 1)
    return np.ascontiguousarray(turned[:: int(yx + yy), :: int(xx + xy)])
