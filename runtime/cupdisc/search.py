"""Running the networks on a photo, and again where the first look shows that it was misread."""

from dataclasses import replace

import numpy as np

from cupdisc.backend import Backend, Readings
from cupdisc.bundle import Bundle
from cupdisc.geometry import Box
from cupdisc.overview import inside_border
from cupdisc.photo import Photo
from cupdisc.quality import looks_swapped
from cupdisc.sampling import block_size


def search(photo: Photo, backend: Backend, bundle: Bundle) -> tuple[Photo, Box, Readings]:
    """The photo as it was finally read, the part of it that was, and the readings.

    Nearly always, one look is all.
    """
    least, box = bundle.description.thresholds.min_presence, None
    readings = backend.read(photo.frame)
    if photo.maybe_bgr and looks_swapped(readings.close_up):
        photo = replace(photo, frame=replace(photo.frame, bgr=not photo.frame.bgr))
        readings = backend.read(photo.frame)
    if readings.presence < least:  # a wide border may have left the retina too small or too dim
        on_host = isinstance(photo.frame.pixels, np.ndarray)
        if not on_host or not (box := inside_border(readings.overview, readings.whole)):
            return photo, photo.edges, readings
        readings = backend.read(photo.frame.within(box))
    scale = block_size(
        readings.disc.radius * min(bundle.view(name).detail for name in ("san", "csar"))
    )
    if readings.presence >= least and scale < photo.frame.scale:  # the disc needs a finer decode
        finer = photo.at_scale(scale)
        readings = backend.read(finer.within(box) if box else finer)
    return photo, box or photo.edges, readings
