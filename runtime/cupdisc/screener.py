"""The library's entry point: from a photo to a result."""

import os
from collections.abc import Collection, Iterable, Iterator
from functools import partial

import cv2

from cupdisc.bundle import PRECISIONS, Precision, open_bundle
from cupdisc.devices import Device, open_backend
from cupdisc.errors import CupdiscError, PhotoError
from cupdisc.examination import Examination, examine, findings
from cupdisc.eye import EYES, ORIENTATIONS, Orientation
from cupdisc.parallel import map_in_order
from cupdisc.photo import Source, read_photo
from cupdisc.result import Result
from cupdisc.rim import Eye


class Screener:
    """Measures fundus photos. Make one and keep it; any number of threads may call it.

    `model` is a bundle's folder and `grading` one of its gradings; both have defaults.
    `orientation` says how the camera's optics turn its image. `threads` is how many one photo may
    use. Giving it also sets OpenCV's count, which is the whole process's.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        device: Device = "auto",
        precision: Precision = "int8",
        grading: str | None = None,
        orientation: Orientation = "upright",
        threads: int | None = None,
    ) -> None:
        _require("precision", precision, PRECISIONS)
        _require("orientation", orientation, ORIENTATIONS)
        if threads is not None:
            if threads < 1:
                raise CupdiscError(f"threads must be at least 1, not {threads}")
            cv2.setNumThreads(threads)
        self.bundle = open_bundle(model)
        self.grading, self.orientation = self.bundle.choose_grading(grading), orientation
        self.model = f"{self.bundle.identity}-{precision}"
        self.backend = open_backend(self.bundle, device, precision, threads or 1)

    @property
    def device(self) -> str:
        """Where the networks run, in words."""
        return self.backend.device

    def screen(self, photo: Source, *, eye: Eye | None = None, bgr: bool | None = None) -> Result:
        """Screen a path, an encoded file's bytes, or an array; on a GPU, also a device array.

        `bgr` declares an array's channel order, which is otherwise told from the retina's colour.
        A photo that cannot be read gives a result with the status "error", not an exception.
        """
        return self.screen_and_keep(photo, eye=eye, bgr=bgr)[0]

    def screen_many(self, photos: Iterable[Source], workers: int = 1) -> Iterator[Result]:
        """One result a photo, lazily and in order, from `workers` photos at a time."""
        if isinstance(photos, str | bytes | os.PathLike) or workers < 1:
            raise CupdiscError("screen_many takes a list of photos and at least one worker")
        return map_in_order(self.screen, photos, workers)

    def screen_and_keep(
        self, photo: Source, *, eye: Eye | None = None, bgr: bool | None = None
    ) -> tuple[Result, Examination | None]:
        """The result, and what lies behind it, for drawing without a second decode."""
        if eye is not None:
            _require("eye", eye, EYES)
        file = os.fspath(photo) if isinstance(photo, str | os.PathLike) else None
        result = partial(Result, file=file, model=self.model, grading=self.grading)
        try:
            seen = examine(read_photo(photo, bgr), self.backend, self.bundle, self.grading)
        except PhotoError as error:
            return result(status="error", reason=f"unreadable: {error}"), None
        if seen.retake:
            return result(status="retake", reason=seen.retake), seen
        return result(status="measured", **findings(seen, self.bundle, eye, self.orientation)), seen


def _require(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise CupdiscError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
