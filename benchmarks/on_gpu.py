"""The GPU: each step and the whole graph by CUDA events, and whole frames by the wall clock."""

import importlib.util
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from cuda.bindings import driver as cu

import hardware
from cupdisc import Screener
from cupdisc.bench.frames import rgb_of
from cupdisc.bench.timing import Row, Stopwatch
from cupdisc.bundle import Precision, open_bundle
from cupdisc.cuda.backend import CudaBackend
from cupdisc.cuda.driver import call
from cupdisc.cuda.memory import DeviceBuffer, pinned_array

REPEATS = 20
"""A step is captured this many times in one graph, so that Python's launch cost is not timed."""

ENERGY_SECONDS = 5


def measure(
    photo: str,
    count: int,
    model: Path | None,
    precision: Precision,
    stand_in: Sequence[Path] | None,
) -> list[Row]:
    if not stand_in:
        screener = Screener(model, device="cuda", precision=precision, threads=1)
    elif precision == "int8":
        return []
    else:
        from stand_in import stand_in_screener

        screener = stand_in_screener(model, stand_in, precision)
    backend, watch = screener.pipeline.backend, Stopwatch()
    assert isinstance(backend, CudaBackend)
    frame = rgb_of(photo)
    pinned, buffer = pinned_array(*frame.shape), DeviceBuffer(frame.size)
    pinned[:] = frame

    def upload() -> None:
        call(cu.cuMemcpyHtoDAsync, buffer.address, pinned.ctypes.data, frame.size, backend.stream)

    with backend.gpu.current():
        watch.ms["events: copy a pinned frame to the GPU"] = _by_events(backend, upload, count)
    sources: dict[str, Any] = {
        "pageable memory": frame,
        "pinned memory": pinned,
        "the GPU": _device_array(buffer.address, frame.shape, backend.stream),
    }
    if backend.gpu.pinned_is_uncached:  # such a GPU copies a pinned NumPy array first
        in_place = _device_array(pinned.ctypes.data, frame.shape, backend.stream)
        sources["pinned memory, read in place,"] = in_place
    if importlib.util.find_spec("cupy"):
        sources["CuPy"] = __import__("cupy").asarray(frame)
    if _has_cuda_pytorch():
        sources["PyTorch"] = __import__("torch").tensor(frame, device="cuda")
    for place, source in sources.items():
        for _ in range(count):
            watch.time(f"wall: frame in {place} to result", screener.screen, source)
    with backend.gpu.current():
        watch.ms["events: whole graph"] = _by_events(backend, backend.launch, count)
        for name, step in backend.steps.items():
            watch.ms[f"events: {name}"] = time_step(backend, step, count)
    networks = sum(
        statistics.median(watch.ms[f"events: {name}"]) for name in open_bundle().networks
    )
    watch.ms["wall: frame in the GPU, outside the networks"] = [
        ms - networks for ms in watch.ms["wall: frame in the GPU to result"]
    ]
    if _has_cuda_pytorch():
        from stand_in import time_grid_sample

        watch.ms["events: PyTorch's grid_sample for san"] = time_grid_sample(frame, screener, count)
    setup = f"{precision}, {screener.device}"
    return watch.rows(setup) + _energy(setup, lambda: screener.screen(pinned))


def _device_array(address: int, shape: tuple[int, ...], stream: int) -> SimpleNamespace:
    interface = {"shape": shape, "typestr": "|u1", "data": (address, False), "version": 3}
    return SimpleNamespace(__cuda_array_interface__=interface | {"stream": stream})


def time_step(backend: CudaBackend, step: Callable[[], object], count: int) -> list[float]:
    launch = backend.capture(lambda: [step() for _ in range(REPEATS)])
    return [ms / REPEATS for ms in _by_events(backend, launch, count)]


def _by_events(backend: CudaBackend, launch: Callable[[], object], count: int) -> list[float]:
    start, end = call(cu.cuEventCreate, 0), call(cu.cuEventCreate, 0)
    times = []
    for _ in range(count):
        call(cu.cuEventRecord, start, backend.stream)
        launch()
        call(cu.cuEventRecord, end, backend.stream)
        call(cu.cuStreamSynchronize, backend.stream)
        times.append(call(cu.cuEventElapsedTime, start, end))
    for event in (start, end):
        call(cu.cuEventDestroy, event)
    return times


def _has_cuda_pytorch() -> bool:
    return bool(importlib.util.find_spec("torch") and __import__("torch").cuda.is_available())


def _energy(setup: str, screen: Callable[[], object]) -> list[Row]:
    if hardware.watts() is None:
        return []
    start, photos = time.perf_counter(), 0
    power: list[float] = []
    while (seconds := time.perf_counter() - start) < ENERGY_SECONDS:
        screen()
        photos += 1
        if seconds > len(power) / 10:
            power.append(hardware.watts() or 0.0)
    return [
        Row(
            setup,
            "energy a photo, whole module",
            "mJ",
            1e3 * statistics.mean(power) * seconds / photos,
        )
    ]
