"""Writing a set: its photos, masks, manifest and contact sheets. It appears whole or not at all."""

import csv
import io
import logging
import math
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from cupdisc.backends.cpu import CpuBackend
from cupdisc.bundle import Thresholds, open_bundle
from cupdisc.errors import CupdiscError, PhotoError
from cupdisc.geometry.sampling import Frame, Pixels, View, sample, shrink
from cupdisc.geometry.shapes import Circle
from cupdisc.inputs.photo import read_photo
from cupdisc.outputs.drawing import CUP_COLOUR, DISC_COLOUR, encode, titled
from cupdisc.outputs.files import require_empty, write_atomically
from cupdisc.outputs.rows import as_cell
from cupdisc.parallel import map_in_order
from cupdisc.pipeline import locate
from cupdisc_train.data.examples import SURE, disc_of
from cupdisc_train.data.manifest import OPTIONAL, REQUIRED
from cupdisc_train.evaluation.metrics import vertical_ratio
from cupdisc_train.importers.items import Item

TILE = View(192, 1.5)
ACROSS, PER_SHEET = 8, 48

log = logging.getLogger("cupdisc")


@dataclass(frozen=True)
class _Imported:
    """`astray`: the locator is sure of a disc, and the outline is somewhere else."""

    row: dict[str, str]
    tile: Pixels | None = None
    astray: bool = False


def write_set(items: Sequence[Item], grading: str, out: Path, threads: int) -> None:
    """A set with no `grading` has no outlines."""
    require_empty(out)
    outlined = sum(bool(item.outlines) for item in items)
    if not items or (grading and not outlined):
        raise CupdiscError(f"found {len(items)} photos, and outlines for none")
    locator = CpuBackend.load(open_bundle(), "int8")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".import-") as scratch:
        staged, rows, tiles, astray = Path(scratch, "set"), [], [], []
        done = map_in_order(lambda item: _write(item, grading, staged, locator), items, threads)
        for each in tqdm(done, total=len(items), unit="photo", leave=False, disable=None):
            rows.append(each.row)
            astray += [each.row["image"]] * each.astray
            tiles += [] if each.tile is None else [each.tile]
            if len(tiles) == PER_SHEET or (tiles and len(rows) == len(items)):
                number = len(list(staged.glob("contact-*"))) + 1
                write_atomically(staged / f"contact-{number:03}.jpg", encode(_sheet(tiles), ".jpg"))
                tiles.clear()
        if 2 * len(astray) > outlined:
            raise CupdiscError(
                f"{len(astray)} of {outlined} outlines are not on their photo's disc, as that of "
                f"{astray[0]}: are the files paired rightly, and x and y in the declared order?"
            )
        text = io.StringIO()
        table = csv.DictWriter(text, REQUIRED + OPTIONAL)
        table.writeheader()
        table.writerows(rows)
        write_atomically(staged / "manifest.csv", text.getvalue().encode())
        staged.replace(out)
    for name in astray:
        log.warning("the outline of %r is not where the locator sees the disc", name)
    cups = sum(item.has_cup for item in items)
    log.info("%d photos, %d with a disc and %d with a cup", len(items), outlined, cups)


def _write(item: Item, grading: str, folder: Path, locator: CpuBackend) -> _Imported:
    try:
        photo = read_photo(item.photo)
    except PhotoError as error:
        raise CupdiscError(f"{item.photo}: {error}") from error
    row = {"image": f"images/{item.name}", "split": item.split, "eye": item.eye}
    row |= {"shows": item.shows, "person": as_cell(item.person)}
    row["glaucoma"] = "" if item.glaucoma is None else str(int(item.glaucoma))
    (folder / row["image"]).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(item.photo, folder / row["image"])
    if not item.outlines:
        return _Imported(row)
    mask = item.read_mask((photo.width, photo.height))
    row["mask"] = Path("masks", item.name).with_suffix(".png").as_posix()
    write_atomically(folder / row["mask"], encode(mask, ".png"))
    row |= {"graded": "disc+cup" if item.has_cup else "disc", "grading": grading}
    row["vcdr"] = f"{vertical_ratio(mask):.4f}" if item.has_cup else ""
    _, detection = locate(photo, locator, Thresholds())
    disc, found = disc_of(mask), detection.disc
    far = math.dist((disc.x, disc.y), (found.x, found.y)) > disc.radius
    tile = _tile(photo.frame, mask, disc, f"{Path(item.name).stem} {row['vcdr'][:4]}")
    return _Imported(row, tile, far and detection.presence >= SURE)


def _tile(frame: Frame, mask: Pixels, disc: Circle, caption: str) -> Pixels:
    tile = sample(shrink(frame, disc, TILE.reach, TILE.spacing), TILE, disc.placement)
    labels = sample(Frame(mask * np.uint8(100)), TILE, disc.placement)
    for level, colour in ((50, DISC_COLOUR), (150, CUP_COLOUR)):
        region = (labels > level).view(np.uint8)
        edges, _ = cv2.findContours(region, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        cv2.drawContours(tile, edges, -1, colour, 1, cv2.LINE_AA)
    return titled(tile, caption[-24:])


def _sheet(tiles: Sequence[Pixels]) -> Pixels:
    filled = [*tiles, *[np.zeros_like(tiles[0])] * (-len(tiles) % ACROSS)]
    return np.vstack(
        [np.hstack(filled[first : first + ACROSS]) for first in range(0, len(filled), ACROSS)]
    )
