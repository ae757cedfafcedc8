"""Arrays as users hold them, made into frames. One that is already RGB or BGR is not copied."""

from dataclasses import dataclass
from typing import Any, Protocol, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cupdisc.errors import PhotoError
from cupdisc.limits import check_size
from cupdisc.sampling import Frame, Pixels

_CHANNELS = (1, 3, 4)


class DeviceArray(Protocol):
    """An array on the GPU, such as CuPy's, PyCUDA's or PyTorch's."""

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class _OnDevice:
    """A device array's interface, read once, with the attribute that geometry asks of pixels."""

    __cuda_array_interface__: dict[str, Any]
    shape: tuple[int, ...]


def from_device(interface: dict[str, Any], bgr: bool) -> Frame:
    shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
    if dtype != np.uint8 or len(shape) != 3 or shape[2] != 3 or 0 in shape:
        raise PhotoError(
            f"an array on a GPU must be uint8 of shape (rows, columns, 3), not {dtype} of {shape}"
        )
    check_size(shape[1], shape[0])
    return Frame(cast(Pixels, _OnDevice(interface, shape)), bgr=bgr)


def from_host(array: NDArray[Any], bgr: bool) -> Frame:
    """Grey, or with 3 or 4 channels, first or last. A fourth channel is dropped."""
    shape = array.shape
    if array.ndim == 2:
        array = array[..., None]
    elif array.ndim == 3 and shape[2] not in _CHANNELS and shape[0] in _CHANNELS:
        array = array.transpose(1, 2, 0)
    if array.ndim != 3 or array.shape[2] not in _CHANNELS or not array.size:
        raise PhotoError(f"an array must be one picture of shape (rows, columns, 3), not {shape}")
    check_size(array.shape[1], array.shape[0])
    pixels = to_eight_bits(array[..., :3])
    if pixels.shape[2] == 1:
        pixels = pixels.repeat(3, axis=2)
    if pixels.strides[2] == -1:  # `bgr[..., ::-1]`: undoing it spares a copy of the frame
        pixels, bgr = pixels[..., ::-1], not bgr
    packed = pixels.strides[1:] == (3, 1) and pixels.strides[0] >= 3 * pixels.shape[1]
    return Frame(pixels if packed else np.ascontiguousarray(pixels), bgr=bgr)


def to_eight_bits(pixels: NDArray[Any]) -> Pixels:
    """Whole numbers by the bits that they use, as cameras fill 10 to 16; floats up to 1 or 255."""
    if pixels.dtype == np.uint8:
        return pixels
    kind = pixels.dtype.kind
    if kind not in "uif":
        raise PhotoError(f"pixels must be whole or floating-point numbers, not {pixels.dtype}")
    low, high = float(pixels.min()), float(pixels.max())
    if kind == "f" and low >= -0.1 and high <= 1.1:  # resampling overshoots a little
        full = 1
    elif kind == "f" and low >= 0 and 8 < high < 256:
        full = 255
    elif kind != "f" and low >= 0 and high < 2**16:
        full = 2 ** max(8, int(high).bit_length()) - 1
    else:
        raise PhotoError(
            f"the {pixels.dtype} pixels run from {low:g} to {high:g}; give floats from 0 to 1 or "
            "to 255, or whole numbers of up to 16 bits"
        )
    native: NDArray[Any] = np.ascontiguousarray(pixels, np.float32 if kind == "f" else np.uint16)
    scaled = cv2.convertScaleAbs(native.clip(0) if low < 0 else native, alpha=255 / full)
    return np.asarray(scaled, np.uint8).reshape(pixels.shape)
