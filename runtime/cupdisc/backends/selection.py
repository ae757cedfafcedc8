"""Choosing a back end."""

import ctypes
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from cupdisc.backends.cpu import CpuBackend
from cupdisc.backends.interface import Backend
from cupdisc.bundle import Bundle, Precision
from cupdisc.errors import CupdiscError, DeviceError, NoDeviceError

Device = str
"""One of `DEVICES`, or an execution provider of ONNX Runtime."""

DEVICES = "auto", "cpu", "cuda"


def open_backend(
    bundle: Bundle, device: Device, precision: Precision | None, threads: int
) -> tuple[Backend, Precision]:
    """The back end and its precision. By default that is the fastest, and a provider's fp32."""
    if device not in DEVICES:
        from cupdisc.backends.provider import open_provider

        precision = precision or "fp32"
        return open_provider(bundle, str(device), precision, threads), precision
    if device == "cuda" or (device == "auto" and _has_driver()):
        try:
            with needing_cuda():
                from cupdisc.cuda.start import open_cuda

                return open_cuda(bundle, precision)
        except CupdiscError as error:
            if device == "cuda":
                raise
            if not isinstance(error, NoDeviceError):
                logging.getLogger("cupdisc").warning("using the CPU, because %s", error)
    precision = precision or "int8"
    return CpuBackend.load(bundle, precision, threads), precision


def _has_driver() -> bool:
    """Asked first, since importing CUDA's bindings takes longer than screening a photo."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


@contextmanager
def needing_cuda() -> Iterator[None]:
    """Around code that imports and starts `cupdisc.cuda`: any failure becomes a CupdiscError."""
    try:
        yield
    except CupdiscError:
        raise
    except ModuleNotFoundError as error:
        raise NoDeviceError(f"the GPU needs cupdisc's cuda12 or cuda13 extra ({error})") from error
    except Exception as error:  # NVIDIA's bindings raise whatever their C++ libraries throw
        raise DeviceError(f"the GPU does not start ({type(error).__name__}: {error})") from error
