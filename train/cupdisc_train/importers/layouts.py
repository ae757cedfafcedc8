"""Where the public sets keep their photos, outlines and diagnoses, below any nesting of folders."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import openpyxl
from scipy.io import loadmat

from cupdisc.errors import CupdiscError
from cupdisc_train.importers.encodings import Levels, SoftMap
from cupdisc_train.importers.items import Item


class _Tree:
    """Every file below a folder, by its name in lower case, but REFUGE's outlined copies."""

    def __init__(self, root: Path) -> None:
        self.root, self.files = root, defaultdict(list)
        for path in sorted(root.rglob("*")):
            if not any("illustration" in part.lower() for part in path.relative_to(root).parts):
                self.files[path.name.lower()].append(path)

    def one(self, name: str) -> Path:
        found: list[Path] = self.files.get(name.lower(), [])
        if len(found) != 1:
            where = f": {found[0]} and {found[1]}" if found else ""
            raise CupdiscError(f"expected one {name} below {self.root}, found {len(found)}{where}")
        return found[0]

    def matching(self, pattern: str) -> list[Path]:
        return [self.one(name) for name in sorted(self.files) if re.fullmatch(pattern, name)]


def origa(root: Path) -> Iterator[Item]:
    listing = _Tree(root).one("OrigaList.mat")
    for row in loadmat(listing, simplify_cells=True)["Origa"]:
        name = row["Filename"]
        yield Item(
            name,
            listing.with_name("Images") / name,
            ((listing.with_name("Semi-automatic-annotations") / name).with_suffix(".mat"),),
            Levels((0, 1, 2)),
            has_cup=True,
            split={"A": "train", "B": "test"}[row["Set"]],
            eye=row["Eye"],
            glaucoma=bool(row["Glaucoma"]),
            narrow=name == "359.jpg",
        )


def drishti(root: Path) -> Iterator[Item]:
    """A region is what at least three of the four experts marked, as in the SAN paper."""
    tree = _Tree(root)
    for photo in tree.matching(r"drishtigs_\d+\.png"):
        folders = [
            part.lower() for part in photo.resolve().parts if part.lower() in ("training", "test")
        ]
        if not folders:
            raise CupdiscError(f"{photo} is in neither a Training nor a Test folder")
        maps = tuple(tree.one(f"{photo.stem}_{region}segSoftmap.png") for region in ("OD", "cup"))
        split = "test" if folders[-1] == "test" else "train"
        ill = {"glaucoma": True, "normal": False}.get(photo.parent.name.lower())
        yield Item(photo.name, photo, maps, SoftMap(0.75), True, split, glaucoma=ill)


def refuge(root: Path) -> Iterator[Item]:
    """The challenge's training (g, n) and validation (V) photos train; its test photos (T) test."""
    tree = _Tree(root)
    ill = {
        name: label
        for sheet in tree.matching(r"(fovea_locations|glaucoma_label_and_fovea_location)\.xlsx")
        for name, label in _diagnoses(sheet)
    }
    for photo in tree.matching(r"[gnvt]\d{4}\.jpg"):
        kind = photo.name[0].lower()
        yield Item(
            photo.name,
            photo,
            (tree.one(f"{photo.stem}.bmp"),),
            Levels((255, 128, 0)),
            has_cup=True,
            split="test" if kind == "t" else "train",
            glaucoma=kind == "g" if kind in "gn" else ill.get(photo.name.lower()),
        )


def _diagnoses(sheet: Path) -> Iterator[tuple[str, bool]]:
    header, *rows = openpyxl.load_workbook(sheet, data_only=True).worksheets[0].values
    titles = [str(title).lower() for title in header]
    labels = [index for index, title in enumerate(titles) if "label" in title]
    if "imgname" not in titles or len(labels) != 1:
        raise CupdiscError(f"{sheet} needs a column ImgName, and one of labels")
    for row in rows:
        if row[labels[0]] in (0, 1):
            yield str(row[titles.index("imgname")]).lower(), bool(row[labels[0]])


LAYOUTS = {"origa": origa, "drishti": drishti, "refuge": refuge}
