"""The one table format for labelled photos: see docs/training.md."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from PIL import Image

from cupdisc.clinical.rim import Eye
from cupdisc.errors import PhotoError, TableError
from cupdisc.geometry.sampling import Pixels
from cupdisc.inputs.diagnoses import DIAGNOSES
from cupdisc.inputs.photo import Photo, read_photo
from cupdisc.inputs.tables import EYE_NAMES, read_table

VALIDATION = 0.1
"""The share of training photos that is held out, unless a recipe says otherwise."""

REQUIRED = ("image", "mask", "graded", "grading", "split")
OPTIONAL = ("eye", "glaucoma", "vcdr", "person", "shows")

Content = Literal["disc", "unreadable", "no_retina"]
"""A disc whose cup can be read; a fundus photo where it cannot; or no retina at all."""

CONTENTS: dict[str, Content] = {name: name for name in get_args(Content)}
_GRADED = {"disc+cup": True, "disc": False}
_SPLITS = {"train": "train", "test": "test"}


@dataclass(frozen=True)
class Entry:
    """One row. `name` is the manifest's folder and the `image` cell, the same on every machine."""

    name: str
    image: Path
    mask: Path | None
    has_cup: bool
    grading: str
    split: str
    eye: Eye | None
    glaucoma: bool | None
    vcdr: float | None
    person: str = ""
    shows: Content = "disc"

    @property
    def dataset(self) -> str:
        return self.name.partition("/")[0]

    @property
    def eye_name(self) -> tuple[str, str, Eye] | None:
        """The same for all photos of one eye, where the manifest names its person and side."""
        return (self.dataset, self.person, self.eye) if self.person and self.eye else None

    def held_out(self, share: float, fold: int = 0) -> bool:
        """Whether this training photo validates instead. Its person decides, or its file name."""
        place = zlib.crc32((self.person or self.image.name).encode()) % 1000
        return fold * share * 1000 <= place < (fold + 1) * share * 1000


def read_manifest(path: Path) -> list[Entry]:
    entries: dict[str, Entry] = {}
    for place, row in read_table(path, REQUIRED, OPTIONAL):
        try:
            entry = _entry(path.absolute().parent, row)
        except ValueError as error:
            raise TableError(f"{place}: {error}") from error
        if entries.setdefault(entry.name, entry) is not entry:
            raise TableError(f"{place}: {entry.image.name} is listed twice")
    return list(entries.values())


def read_entry_photo(entry: Entry) -> Photo:
    try:
        return read_photo(entry.image)
    except PhotoError as error:
        raise TableError(f"{entry.image}: {error}") from error


def read_mask(entry: Entry, width: int, height: int) -> Pixels:
    """(height, width) uint8: 0 background, 1 rim, 2 cup. With no cup graded, 1 is the disc."""
    assert entry.mask is not None
    try:
        with Image.open(entry.mask) as image:  # Pillow gives a palette's indices, not its colours
            mask = np.asarray(image if image.mode in ("P", "L") else image.convert("L"))
    except OSError as error:
        raise TableError(f"{entry.mask}: cannot read the mask: {error}") from error
    if mask.shape != (height, width):
        raise TableError(
            f"{entry.mask} is {mask.shape[1]}x{mask.shape[0]}, but its photo is {width}x{height}"
        )
    if mask.max() != 1 + entry.has_cup:
        expected = "0 background, 1 rim and 2 cup" if entry.has_cup else "0 background and 1 disc"
        raise TableError(f"{entry.mask} holds values up to {mask.max()}; expected {expected}")
    if mask[0].all() and mask[-1].all():
        raise TableError(f"{entry.mask} has no background at its edges; the background is 0")
    return mask


def _entry(folder: Path, row: dict[str, str]) -> Entry:
    def check(column: str, choices: Collection[str], needed: bool) -> str:
        value = row[column].lower()
        if value not in choices and (value or needed):
            raise ValueError(f"{column} is {row[column]!r}; expected one of {', '.join(choices)}")
        return value

    image, mask = (row[column].replace("\\", "/") for column in ("image", "mask"))
    if not image:
        raise ValueError("image is empty")
    if mask and not row["grading"]:
        raise ValueError("grading is empty; name the group that outlined this photo")
    shows = CONTENTS.get(check("shows", CONTENTS, False), "disc")
    if mask and shows != "disc":
        raise ValueError(f"shows is {shows!r}, but the photo has a mask")
    return Entry(
        name=f"{folder.resolve().name}/{image}",
        image=folder / image,
        mask=folder / mask if mask else None,
        has_cup=_GRADED.get(check("graded", _GRADED, bool(mask)), False) and bool(mask),
        grading=row["grading"].lower(),
        split=check("split", _SPLITS, True),
        eye=EYE_NAMES.get(check("eye", EYE_NAMES, False)),
        glaucoma=DIAGNOSES.get(check("glaucoma", DIAGNOSES, False)),
        vcdr=_ratio(row["vcdr"]),
        person=row["person"],
        shows=shows,
    )


def _ratio(cell: str) -> float | None:
    if not cell:
        return None
    try:
        ratio = float(cell.replace(",", "."))  # no ratio has a thousands separator
    except ValueError:
        ratio = -1.0
    if not 0 <= ratio <= 1:
        raise ValueError(f"vcdr is {cell!r}; expected a number from 0 to 1")
    return ratio
