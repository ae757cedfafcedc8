"""A run's folder: what was trained on what, its weights, and the state that resumes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from torch import Tensor, nn

from cupdisc.bundle import NetworkName
from cupdisc.errors import CupdiscError
from cupdisc.outputs.files import write_atomically
from cupdisc_train.recipe import RECORD as RECORD
from cupdisc_train.recipe import Recipe
from cupdisc_train.tasks import CsarTask, Graph
from cupdisc_train.tensors import read_tensors, write_tensors

WEIGHTS = "weights.safetensors"
CHECKPOINT = "checkpoint.safetensors"
CURVES = "curves.csv"
FOLDS = "folds"
MANIFESTS = "manifests.txt"
"""This machine's paths to the data, kept apart so that the record can be shared."""


class FolderTakenError(CupdiscError):
    """A run cannot start or go on in this folder."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.cause}; choose a new folder"


@dataclass(frozen=True)
class Record:
    """`photos` counts the training photos of each set, or a teacher's where it had more.

    `fingerprint` hashes the list of their labels, and the teachers' weights.
    """

    recipe: Recipe
    gradings: tuple[str, ...]
    photos: dict[str, int]
    fingerprint: str
    format: int = 1
    descends_from: tuple[str, ...] = ()

    @property
    def ancestors(self) -> tuple[str, ...]:
        """The published weights that it, its start or its teachers began with."""
        source = getattr(self.recipe.network, "pretrained", "")
        name = Path(source).name if source.endswith(".safetensors") else source
        return (*self.descends_from, *filter(None, [name]))


def open_run(folder: Path, record: Record, manifests: Sequence[Path]) -> dict[str, Tensor] | None:
    """Start a run in a new folder, or return the checkpoint of this same run."""
    if (folder / RECORD).exists():
        if read_record(folder) != record:
            raise FolderTakenError(f"{folder} holds a run of another recipe or other data")
        if (folder / WEIGHTS).exists() and not (folder / CHECKPOINT).exists():
            raise FolderTakenError(f"{folder} holds weights but no checkpoint to go on from")
    elif folder.exists() and any(path.suffix != ".partial" for path in folder.iterdir()):
        raise FolderTakenError(f"{folder} is not empty and holds no run")
    write_record(folder, record)
    listing = "".join(f"{path.absolute()}\n" for path in manifests)
    write_atomically(folder / MANIFESTS, listing.encode())
    return read_tensors(folder / CHECKPOINT) if (folder / CHECKPOINT).exists() else None


def save(folder: Path, checkpoint: dict[str, Tensor], weights: dict[str, Tensor]) -> None:
    write_tensors(folder / CHECKPOINT, checkpoint)
    write_tensors(folder / WEIGHTS, weights)


def write_record(folder: Path, record: Record) -> None:
    write_atomically(folder / RECORD, msgspec.json.format(msgspec.json.encode(record)) + b"\n")


def read_record(folder: Path) -> Record:
    try:
        return msgspec.json.decode((folder / RECORD).read_bytes(), type=Record)
    except (OSError, msgspec.DecodeError) as error:
        raise CupdiscError(f"{folder} is not a training run: {error}") from error


def read_manifest_paths(folder: Path) -> list[Path]:
    path = folder / MANIFESTS
    return [Path(line) for line in path.read_text("utf-8").splitlines()] if path.exists() else []


def load_weights(model: nn.Module, folder: Path) -> None:
    try:
        model.load_state_dict(read_tensors(folder / WEIGHTS))
    except RuntimeError as error:
        raise CupdiscError(f"{folder / WEIGHTS} does not fit the recipe's network") from error


def load_graphs(folder: Path, record: Record) -> dict[NetworkName, Graph]:
    """The run's networks with the averaged weights of its last checkpoint, ready for inference."""
    model = record.recipe.task.build(len(record.gradings))
    load_weights(model, folder)
    return record.recipe.task.graphs(model.eval().requires_grad_(False))


def deployable_graphs(folder: Path, record: Record) -> dict[NetworkName, Graph]:
    """As `load_graphs`, for networks whose outputs are those that the runtime expects."""
    network = record.recipe.network
    if isinstance(network, CsarTask) and network.target == "isnt":
        raise CupdiscError(
            f"{folder} gives rim widths and no ratio: `cupdisc reproduce csar` scores such a run"
        )
    return load_graphs(folder, record)
