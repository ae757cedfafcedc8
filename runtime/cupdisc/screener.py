"""The library's entry point: from a photo to a result."""

import os
import threading
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from cupdisc.backends.cpu import CpuBackend
from cupdisc.backends.selection import Device, open_backend
from cupdisc.bundle import PRECISIONS, Precision, open_bundle
from cupdisc.clinical.reasons import Reason
from cupdisc.clinical.rim import EYES, Eye
from cupdisc.errors import BundleError, CupdiscError, PhotoError
from cupdisc.geometry.orientation import ORIENTATIONS, Orientation
from cupdisc.inputs.arrays import LAYOUTS, Layout
from cupdisc.inputs.limits import within_memory
from cupdisc.inputs.photo import Photo, Source, read_photo
from cupdisc.parallel import map_in_order, map_on
from cupdisc.pipeline import Pipeline
from cupdisc.result import Result


class Screener:
    """Measures fundus photos. Make one and keep it; any number of threads may call it.

    `model` is a bundle's folder and `grading` one of its gradings; both have defaults.
    `device` is "auto", "cpu", "cuda" or an execution provider of ONNX Runtime. `precision` is by
    default int8 on the CPU, fp32 on a provider, and on a GPU the faster of fp16 and int8.
    `orientation` says how the camera's optics turn its image. `threads` is how many one photo may
    use. It also sets OpenCV's count, which is the whole process's; None leaves that alone.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        device: Device = "auto",
        precision: Precision | None = None,
        grading: str | None = None,
        orientation: Orientation = "upright",
        threads: int | None = 1,
    ) -> None:
        if precision is not None:
            _require("precision", precision, PRECISIONS)
        _require("orientation", orientation, ORIENTATIONS)
        if threads is not None:
            if threads < 1:
                raise CupdiscError(f"threads must be at least 1, not {threads}")
            cv2.setNumThreads(threads)
        self.bundle = open_bundle(model)
        self.grading, self.orientation = self.bundle.choose_grading(grading), orientation
        backend, self.precision = open_backend(self.bundle, device, precision, threads or 1)
        self.model = f"{self.bundle.identity}-{self.precision}"
        self.pipeline = Pipeline(backend, self.bundle, self.grading, orientation, self.model)
        self._model = None if model is None else os.path.abspath(model)
        self._options = (device, self.precision, self.grading, orientation, threads)

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the settings travel to another process, which loads the model once."""
        return _unpickled, (self.model, self._model, *self._options)

    @property
    def device(self) -> str:
        """Where the networks run, in words."""
        return self.pipeline.backend.device

    def screen(
        self, photo: Source, *, eye: Eye | None = None, layout: Layout | None = None
    ) -> Result:
        """Screen a path, a file's bytes, a PIL image or an array; on a GPU, also a device array.

        `layout` declares an array's. Without it, RGB and BGR are told apart by the retina's colour.
        A photo that cannot be read gives a result with the status "error", not an exception.
        """
        return self.screen_and_keep(photo, eye=eye, layout=layout)[0]

    def screen_many(
        self, photos: Iterable[Source], workers: int | None = None, executor: Executor | None = None
    ) -> Iterator[Result]:
        """One result a photo, lazily and in order, from `workers` photos at a time.

        They run on that many threads (by default none), or on `executor` (by default 32 at a time).
        """
        if isinstance(photos, str | bytes | os.PathLike) or (workers is not None and workers < 1):
            raise CupdiscError("screen_many takes a list of photos and at least one worker")
        if executor:
            return map_on(executor, self.screen, photos, 2 * (workers or 32))
        return map_in_order(self.screen, photos, workers or 1)

    def read(self, photo: Source, layout: Layout | None = None) -> Photo:
        """The photo in a form that this Screener's back end can sample."""
        if layout is not None:
            _require("layout", layout, LAYOUTS)
        read = read_photo(photo, layout)
        if not isinstance(self.pipeline.backend, CpuBackend):
            return read.interleaved()
        if not isinstance(read.frame.pixels, np.ndarray):
            raise PhotoError("the array is on a GPU, but this Screener runs on the CPU")
        return read

    def screen_and_keep(
        self, photo: Source, *, eye: Eye | None = None, layout: Layout | None = None
    ) -> tuple[Result, Photo | None]:
        """The result, and the photo if it could be read, for drawing without a second decode."""
        if eye is not None:
            _require("eye", eye, EYES)
        file = os.fspath(photo) if isinstance(photo, str | os.PathLike) else None
        try:
            with within_memory():
                result, read = self.pipeline.screen(self.read(photo, layout), eye)
        except PhotoError as error:
            return self.error(file, str(error)), None
        if file is not None:
            result = replace(result, file=file, fingerprint=read.fingerprint)
        return result, read

    def error(self, file: str | None, cause: str) -> Result:
        """The row of a file that cannot be read."""
        return Result(
            file=file,
            status="error",
            reason=Reason.UNREADABLE.text(cause),
            code=Reason.UNREADABLE,
            model=self.model,
            grading=self.grading,
        )


_loading = threading.Lock()


def _unpickled(identity: str, *settings: Any) -> Screener:
    with _loading:
        screener = _loaded(identity, *settings)
    if screener.model != identity:
        raise BundleError(f"this worker has the model {screener.model}, and was sent {identity}")
    return screener


@lru_cache(8)
def _loaded(identity: str, model: str | None, *options: Any) -> Screener:
    names = "device", "precision", "grading", "orientation", "threads"
    return Screener(model, **dict(zip(names, options, strict=True)))


def _require(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise CupdiscError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
