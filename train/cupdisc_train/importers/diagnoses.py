"""Joining a table of diagnoses to the photos that are being imported."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cupdisc.errors import TableError
from cupdisc.inputs.diagnoses import read_diagnoses
from cupdisc.inputs.photo_index import PhotoIndex
from cupdisc_train.importers.items import Item


def with_diagnoses(items: Sequence[Item], table: Path) -> list[Item]:
    """A photo that the table leaves out has no diagnosis. It is never taken for healthy."""
    photos = PhotoIndex([str(item.photo) for item in items], str(table.parent))
    rows = {row.image: row for row in read_diagnoses(table, photos)}
    if not rows:
        raise TableError(f"{table} lists no photo")
    joined = [
        replace(
            item,
            glaucoma=row.glaucoma,
            person=row.person if row.names_person else "",
            eye=row.eye or "",
            split="test" if row.is_test else item.split,
        )
        if (row := rows.get(item.photo))
        else item
        for item in items
    ]
    counts = Counter(item.glaucoma for item in joined)
    logging.getLogger("cupdisc").info(
        "%d with glaucoma, %d without, and %d with no diagnosis",
        counts[True],
        counts[False],
        counts[None],
    )
    return joined
