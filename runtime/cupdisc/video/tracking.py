"""Finding the disc from where it last was, and keeping that work for the frame's measurement."""

from dataclasses import dataclass

from cupdisc import quality
from cupdisc.backend import Backend, Readings
from cupdisc.cpu import CpuBackend
from cupdisc.geometry import Circle, Floats
from cupdisc.sampling import Frame, views_around


@dataclass(frozen=True)
class Sighting:
    """The disc, if one is in view, and the close-up of the likeliest place.

    `backend` reads this one frame without locating its disc again.
    """

    disc: Circle | None
    close_up: Floats
    backend: Backend


def track(frame: Frame, last: Circle | None, backend: Backend, min_presence: float) -> Sighting:
    if isinstance(backend, CpuBackend):
        presence, disc = backend.locate(frame, last)
        if presence < min_presence and last:
            presence, disc = backend.locate(frame)
        (close_up,) = views_around(frame, disc, [quality.VIEW])
        backend = _Located(backend, presence, disc)
    else:  # a GPU runs every network in less time than it would save
        readings = backend.read(frame)
        presence, disc, close_up = readings.presence, readings.disc, readings.close_up
        backend = _Read(backend, frame, readings)
    return Sighting(disc if presence >= min_presence else None, close_up, backend)


class _Located(CpuBackend):
    def __init__(self, backend: CpuBackend, presence: float, disc: Circle) -> None:
        super().__init__(backend.views, backend.networks)
        self._found = presence, disc

    def locate(self, frame: Frame, guess: Circle | None = None) -> tuple[float, Circle]:
        return self._found


class _Read:
    def __init__(self, backend: Backend, frame: Frame, readings: Readings) -> None:
        self.device, self._backend = backend.device, backend
        self._frame, self._readings = frame, readings

    def read(self, frame: Frame) -> Readings:
        """A JPEG may come again, decoded more finely."""
        return self._readings if frame is self._frame else self._backend.read(frame)
