"""The one table format for labelled photos: see docs/training.md."""

import csv
import io
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from cupdisc.errors import CupdiscError, PhotoError
from cupdisc.photo import Photo, read_photo
from cupdisc.rim import Eye
from cupdisc.sampling import Pixels

VALIDATION = 0.1
"""The share of training photos that is held out, unless a recipe says otherwise."""

REQUIRED = ("image", "mask", "graded", "grading", "split")
OPTIONAL = ("eye", "glaucoma", "vcdr")
_UNKNOWN = ("", "na", "n/a", "#n/a", "nan", "null")
_GRADED = {"disc+cup": True, "disc": False}
_SPLITS = {"train": "train", "test": "test"}
_EYES: dict[str, Eye] = {
    "od": "right",
    "r": "right",
    "right": "right",
    "os": "left",
    "l": "left",
    "left": "left",
}
_DIAGNOSES = dict.fromkeys(("1", "1.0", "true", "yes"), True) | dict.fromkeys(
    ("0", "0.0", "false", "no"), False
)


class ManifestError(CupdiscError):
    """A manifest, or a file that it names, is not as the format says."""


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

    @property
    def dataset(self) -> str:
        return self.name.partition("/")[0]

    def held_out(self, share: float, fold: int = 0) -> bool:
        """Whether this training photo validates instead. Its file name alone decides."""
        place = zlib.crc32(self.image.name.encode()) % 1000
        return fold * share * 1000 <= place < (fold + 1) * share * 1000


def read_manifest(path: Path) -> list[Entry]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ManifestError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ManifestError(
            f"{path}: line {line} is not UTF-8 text: save it as 'CSV UTF-8'"
        ) from error
    try:
        header, rows = _table(text)
        entries: dict[str, Entry] = {}
        for line, cells in rows:
            try:
                if any(cells[len(header) :]) or len(cells) < len(header):
                    raise ValueError(f"{len(cells)} cells under a header of {len(header)}")
                entry = _entry(path.absolute().parent, dict(zip(header, cells, strict=False)))
                if entries.setdefault(entry.name, entry) is not entry:
                    raise ValueError(f"{entry.image.name} is listed twice")
            except ValueError as error:
                raise ValueError(f"line {line}: {error}") from error
    except (ValueError, csv.Error) as error:
        raise ManifestError(f"{path}: {error}") from error
    return list(entries.values())


def read_entry_photo(entry: Entry) -> Photo:
    try:
        return read_photo(entry.image)
    except PhotoError as error:
        raise ManifestError(f"{entry.image}: {error}") from error


def read_mask(entry: Entry, width: int, height: int) -> Pixels:
    """(height, width) uint8: 0 background, 1 rim, 2 cup. With no cup graded, 1 is the disc."""
    assert entry.mask is not None
    try:
        with Image.open(entry.mask) as image:  # Pillow gives a palette's indices, not its colours
            mask = np.asarray(image if image.mode == "P" else image.convert("L"))
    except OSError as error:
        raise ManifestError(f"{entry.mask}: cannot read the mask: {error}") from error
    if mask.shape != (height, width):
        raise ManifestError(
            f"{entry.mask} is {mask.shape[1]}x{mask.shape[0]}, but its photo is {width}x{height}"
        )
    if mask.max() != 1 + entry.has_cup:
        expected = "0 background, 1 rim and 2 cup" if entry.has_cup else "0 background and 1 disc"
        raise ManifestError(f"{entry.mask} holds values up to {mask.max()}; expected {expected}")
    if mask[0].all() and mask[-1].all():
        raise ManifestError(f"{entry.mask} has no background at its edges; the background is 0")
    return mask


def _table(text: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, and each filled row below it with its line number."""
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        for index, (line, cells) in enumerate(rows):
            header = [cell.lower() for cell in cells]
            if "image" not in header:
                continue
            if missing := [name for name in REQUIRED if name not in header]:
                raise ValueError(f"line {line}: no column named {', '.join(missing)}")
            if twice := [name for name in REQUIRED + OPTIONAL if header.count(name) > 1]:
                raise ValueError(f"line {line}: two columns named {twice[0]}")
            return header, [row for row in rows[index + 1 :] if any(row[1])]
    raise ValueError(f"no header with the columns {', '.join(REQUIRED)}")


def _entry(folder: Path, row: dict[str, str]) -> Entry:
    row |= {name: "" for name in OPTIONAL if row.get(name, "").lower() in _UNKNOWN}

    def check(column: str, choices: Collection[str], needed: bool) -> str:
        value = row[column].lower()
        if value not in choices and (value or needed):
            raise ValueError(f"{column} is {row[column]!r}; expected one of {', '.join(choices)}")
        return value

    image, mask = (row[column].replace("\\", "/") for column in ("image", "mask"))
    if not image:
        raise ValueError("image is empty")
    if mask and not row["grading"]:
        raise ValueError("grading is empty; name the group that drew this mask")
    return Entry(
        name=f"{folder.resolve().name}/{image}",
        image=folder / image,
        mask=folder / mask if mask else None,
        has_cup=_GRADED.get(check("graded", _GRADED, bool(mask)), False) and bool(mask),
        grading=row["grading"].lower(),
        split=check("split", _SPLITS, True),
        eye=_EYES.get(check("eye", _EYES, False)),
        glaucoma=_DIAGNOSES.get(check("glaucoma", _DIAGNOSES, False)),
        vcdr=_ratio(row["vcdr"]),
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
