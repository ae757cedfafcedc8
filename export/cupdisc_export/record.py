"""A calibration on disk, from which the same bundle can be made again."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import msgspec

from cupdisc.bundle import NetworkName
from cupdisc.clinical.fitted import Fitted
from cupdisc.errors import CupdiscError
from cupdisc.outputs.files import write_atomically
from cupdisc_export.calibration import Ranges


class Calibration(msgspec.Struct, frozen=True, omit_defaults=True):
    """`key` hashes the weights and the photos' names: other ones need new ranges.

    `in_float` names the layers of the trunk that INT8 leaves out.
    """

    key: str
    ranges: Ranges
    in_float: tuple[str, ...] = ()


@dataclass(frozen=True)
class Fitting:
    """`key` hashes the weights that it follows, and `sets` each set's training rows."""

    key: str
    fitted: Fitted
    sets: dict[str, str] = field(default_factory=dict)


Recorded = TypeVar("Recorded", Calibration, Fitting)


def read(
    folder: Path | None, name: str, kind: type[Recorded], key: str | None = None
) -> Recorded | None:
    """None unless there is one, and of that `key`, if one is given."""
    if folder is None or not (path := folder / f"{name}.json").exists():
        return None
    try:
        recorded = msgspec.json.decode(path.read_bytes(), type=kind)
    except msgspec.DecodeError as error:
        raise CupdiscError(f"{path} is not a calibration: {error}") from error
    return recorded if key in (None, recorded.key) else None


def key_of(*lines: str) -> str:
    return hashlib.sha256(" ".join(lines).encode()).hexdigest()


def write_calibrations(
    folder: Path,
    sets: Iterable[str],
    photos: list[str],
    calibrations: dict[NetworkName, Calibration],
) -> None:
    for file, names in (("sets.txt", sets), ("photos.txt", photos)):
        write_atomically(folder / file, "".join(f"{name}\n" for name in sorted(names)).encode())
    for network, calibration in calibrations.items():
        write(folder, network, calibration)


def write(folder: Path, name: str, recorded: Calibration | Fitting) -> None:
    text = msgspec.json.encode(recorded).replace(b"],", b"],\n")  # a tensor a line
    write_atomically(folder / f"{name}.json", text + b"\n")
