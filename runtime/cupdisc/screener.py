"""The library's entry point: from a photo to a result."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2

from cupdisc.backend import Backend, Readings
from cupdisc.bundle import PRECISIONS, Bundle, Precision, open_bundle
from cupdisc.devices import Device, open_backend
from cupdisc.errors import CupdiscError, PhotoError
from cupdisc.judge import judge
from cupdisc.measurement import Measurement, measure
from cupdisc.parallel import map_in_order
from cupdisc.photo import Photo, Source, read_photo
from cupdisc.result import Result
from cupdisc.sampling import block_size


@dataclass(frozen=True)
class Examination:
    """A measurement, made even where `retake` says that it must not be reported."""

    photo: Photo
    measurement: Measurement
    retake: str | None


def examine(photo: Photo, backend: Backend, bundle: Bundle, grading: str) -> Examination:
    """A photo's way: locate and outline, measure, judge."""
    readings = read_at_disc_scale(photo, backend, bundle)
    measurement = measure(readings, bundle, grading)
    retake = judge(readings, measurement, photo, bundle.description.thresholds)
    return Examination(photo, measurement, retake)


def read_at_disc_scale(photo: Photo, backend: Backend, bundle: Bundle) -> Readings:
    """Run the networks, and again on a finer decode if the disc proves too small for the first."""
    readings = backend.read(photo.frame)
    if readings.presence >= bundle.description.thresholds.min_presence:
        detail = min(bundle.view("san").detail, bundle.view("csar").detail)
        scale = block_size(readings.disc.radius * detail)
        if scale < photo.frame.scale:
            return backend.read(photo.at_scale(scale))
    return readings


class Screener:
    """Measures fundus photos. Make one and keep it; any number of threads may call it.

    `model` is a bundle's folder and `grading` one of its gradings; both have defaults. `threads`
    is how many one photo may use. Giving it also sets OpenCV's count, which is the whole process's.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        device: Device = "auto",
        precision: Precision = "int8",
        grading: str | None = None,
        threads: int | None = None,
    ) -> None:
        if precision not in PRECISIONS:
            raise CupdiscError(
                f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}"
            )
        if threads is not None:
            if threads < 1:
                raise CupdiscError(f"threads must be at least 1, not {threads}")
            cv2.setNumThreads(threads)
        self.bundle = open_bundle(model)
        self.grading = self.bundle.choose_grading(grading)
        self.model = f"{self.bundle.identity}-{precision}"
        self.backend = open_backend(self.bundle, device, precision, threads or 1)

    @property
    def device(self) -> str:
        """Where the networks run, in words."""
        return self.backend.device

    def screen(self, photo: Source, *, bgr: bool = False) -> Result:
        """Screen a path, an encoded file's bytes, or a (rows, columns, 3) uint8 array.

        An array is RGB, or with `bgr` in OpenCV's order; on a GPU it may be a device array.
        A photo that cannot be read gives a result with the status "error", not an exception.
        """
        return self.screen_and_keep(photo, bgr=bgr)[0]

    def screen_many(self, photos: Iterable[Source], workers: int = 1) -> Iterator[Result]:
        """One result a photo, lazily and in order, from `workers` photos at a time."""
        if isinstance(photos, str | bytes | os.PathLike) or workers < 1:
            raise CupdiscError("screen_many takes a list of photos and at least one worker")
        return map_in_order(self.screen, photos, workers)

    def screen_and_keep(
        self, photo: Source, *, bgr: bool = False
    ) -> tuple[Result, Examination | None]:
        """The result, and what lies behind it, for drawing without a second decode."""
        file = os.fspath(photo) if isinstance(photo, str | os.PathLike) else None
        model, grading = self.model, self.grading
        try:
            seen = examine(read_photo(photo, bgr), self.backend, self.bundle, grading)
        except PhotoError as error:
            return Result(
                file=file,
                status="error",
                reason=f"unreadable: {error}",
                model=model,
                grading=grading,
            ), None
        if seen.retake:
            return Result(
                file=file, status="retake", reason=seen.retake, model=model, grading=grading
            ), seen
        return Result(
            file=file, status="measured", model=model, grading=grading, **vars(seen.measurement)
        ), seen
