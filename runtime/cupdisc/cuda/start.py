"""Opening the GPU back end, in the precision that is asked for or in the faster one."""

import logging
import statistics
import time
from collections.abc import Mapping
from functools import cache

from cuda.bindings import driver as cu

from cupdisc.backends.parity import require_parity
from cupdisc.bundle import PRECISIONS, Bundle, Precision
from cupdisc.cuda.backend import CudaBackend
from cupdisc.cuda.cache import cached
from cupdisc.cuda.driver import call, find_gpu
from cupdisc.cuda.engines import find_tensorrt
from cupdisc.errors import DeviceError

log = logging.getLogger("cupdisc")

CANDIDATES: tuple[Precision, ...] = ("fp16", "int8")
ROUNDS = 31


def open_cuda(bundle: Bundle, precision: Precision | None) -> tuple[CudaBackend, Precision]:
    """Build or load the engines. They serve no photo until they agree with the CPU.

    With no `precision`, the first start chooses one by timing, and later starts keep to it.
    """
    gpu = find_gpu()  # first: TensorRT can crash the process where there is no driver
    with gpu.current():
        tensorrt = find_tensorrt(gpu)

    @cache
    def start(precision: Precision) -> CudaBackend:
        with gpu.current():
            engines = {name: tensorrt.engine(bundle, name, precision) for name in bundle.networks}
        backend = CudaBackend(gpu, bundle, engines, tensorrt.name)
        require_parity(backend, bundle)
        return backend

    def choose() -> bytes:
        backends, failures = {}, []
        for candidate in CANDIDATES:
            try:
                backends[candidate] = start(candidate)
            except DeviceError as error:
                failures.append(f"in {candidate}, {error}")
        if not backends:
            raise DeviceError("; ".join(failures))
        for failure in failures:
            log.warning("%s", failure)
        return _fastest(backends).encode()

    if precision is None:
        chosen = cached(*choice_entry(bundle), choose)
        (precision,) = (name for name in PRECISIONS if name.encode() == chosen)
    return start(precision), precision


def choice_entry(bundle: Bundle) -> tuple[str, tuple[object, ...]]:
    """The name and the key under which the cache holds this GPU's precision."""
    return "precision", (bundle.description.digest, find_tensorrt(find_gpu()).target)


def _fastest(backends: Mapping[Precision, CudaBackend]) -> Precision:
    """They take turns, so that a GPU that is still raising its clock favours neither."""
    rounds = [{name: _seconds(each) for name, each in backends.items()} for _ in range(ROUNDS)]
    medians = {name: statistics.median(each[name] for each in rounds) for name in backends}
    fastest = min(medians, key=medians.__getitem__)
    times = ", ".join(f"{1e3 * seconds:.2f} ms in {name}" for name, seconds in medians.items())
    log.info("a frame takes the GPU %s; %s is kept", times, fastest)
    return fastest


def _seconds(backend: CudaBackend) -> float:
    """One run of the graph on its last frame: the sample photo, from the check."""
    with backend.gpu.current():
        started = time.perf_counter()
        backend.launch()
        call(cu.cuStreamSynchronize, backend.stream)
        return time.perf_counter() - started
