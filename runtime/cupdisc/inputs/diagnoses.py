"""A table that says which photos show an eye with glaucoma."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from cupdisc.clinical.rim import Eye
from cupdisc.errors import TableError
from cupdisc.inputs.people import People
from cupdisc.inputs.photo_index import PhotoIndex
from cupdisc.inputs.tables import EYE_NAMES, read_table

Meaning = TypeVar("Meaning")

DIAGNOSES = dict.fromkeys(("1", "1.0", "true", "yes"), True) | dict.fromkeys(
    ("0", "0.0", "false", "no"), False
)

_IS_TEST = {"train": False, "test": True}


@dataclass(frozen=True)
class Diagnosis:
    """`glaucoma` is None if it is not known. With no `person` given, the photo's path is that."""

    image: Path
    glaucoma: bool | None
    person: str
    eye: Eye | None
    is_test: bool

    @property
    def names_person(self) -> bool:
        return self.person != os.path.realpath(self.image)


def read_diagnoses(path: Path, photos: PhotoIndex | None = None) -> list[Diagnosis]:
    """An `image` is a path from the table's folder, or the end of the path of one of `photos`.

    A row with no `split` is a training row.
    """
    found: dict[str, Diagnosis] = {}
    tested: dict[str, bool] = {}
    people, may_be_empty = People(), ("glaucoma", "person", "eye", "split")
    for place, row in read_table(path, ("image", "glaucoma"), may_be_empty):
        image = path.parent / row["image"].replace("\\", "/")
        if photos:
            image = _among(photos, place, row["image"])
        glaucoma = _meaning(place, row, "glaucoma", DIAGNOSES)
        is_test = bool(_meaning(place, row, "split", _IS_TEST))
        if glaucoma is not None and not os.path.isfile(image):
            raise TableError(f"{place}: image is {row['image']!r}, and {image} is no file")
        real = os.path.realpath(image)
        if real in found:
            raise TableError(f"{place}: {row['image']!r} is listed twice")
        person = people.name(row["person"]) or real
        if tested.setdefault(person, is_test) != is_test:
            raise TableError(
                f"{place}: person {person!r} has both train and test rows; keep them in one split"
            )
        eye = _meaning(place, row, "eye", EYE_NAMES)
        found[real] = Diagnosis(image, glaucoma, person, eye, is_test)
    return list(found.values())


def _among(photos: PhotoIndex, place: str, cell: str) -> Path:
    try:
        found = photos.find(cell)
    except LookupError as error:
        raise TableError(f"{place}: {cell!r} fits both {' and '.join(error.args)}") from error
    if not found:
        raise TableError(f"{place}: {cell!r} is not among the photos")
    return Path(found[0])


def _meaning(
    place: str, row: dict[str, str], column: str, meanings: dict[str, Meaning]
) -> Meaning | None:
    if (cell := row[column]) and cell.lower() not in meanings:
        raise TableError(f"{place}: {column} is {cell!r}; expected one of {', '.join(meanings)}")
    return meanings.get(cell.lower())
