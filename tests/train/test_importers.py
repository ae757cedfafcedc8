"""Each layout and encoding gives the same mask, or a message that names the cause."""

import re

import cv2
import numpy as np
import openpyxl
import pytest
from PIL import Image
from scipy.io import savemat

from cupdisc.cli import main
from cupdisc_train.data.manifest import read_manifest, read_mask


@pytest.fixture(scope="module")
def pair(manifest):
    entry = read_manifest(manifest)[0]
    return cv2.imread(str(entry.image)), read_mask(entry, 470, 470)


@pytest.fixture
def put(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".mat":
            savemat(path, content if isinstance(content, dict) else {"mask": content.astype(float)})
        elif path.suffix == ".txt":
            np.savetxt(path, content, "%d")
        else:
            assert cv2.imwrite(str(path), content.astype(np.uint8))

    return write


def imported(tmp_path, *words):
    assert main(["import", *words, "--out", "set"]) == 0
    assert Image.open(tmp_path / "set" / "contact-001.jpg").size[1] == 192
    return read_manifest(tmp_path / "set" / "manifest.csv")


def contour(region):
    return cv2.findContours(region.astype(np.uint8), 0, cv2.CHAIN_APPROX_NONE)[0][0][:, 0]


def soft(region):
    """One of the four experts drew it wider."""
    return np.maximum(region * 191, cv2.dilate(region.astype(np.uint8), np.ones((9, 9))) * 64)


FOLDER = ["folder", "photos", "--grading", "Clinic", "--masks"]


@pytest.mark.parametrize(
    ("name", "values", "encoding"),
    [
        ("eye.png", (0, 1, 2), "0,1,2"),
        ("EYE.bmp", (255, 128, 0), "255/128/0"),
        ("eye.tif", (0, 128, 255), "0, 128, 255"),
        ("eye.jpg", (0, 128, 255), "0,128,255"),
        ("eye.mat", (0, 1, 2), "0,1,2"),
    ],
)
def test_one_file_for_both_regions(pair, put, tmp_path, name, values, encoding):
    put("photos/eye.jpg", pair[0])
    put("photos/unlabelled.jpg", pair[0])
    put(f"photos/gt/{name}", np.array(values)[pair[1]])
    entry, other = imported(tmp_path, *FOLDER, "photos/gt", "--encoding", encoding)
    assert np.array_equal(read_mask(entry, 470, 470), pair[1])
    assert (entry.grading, entry.has_cup, other.mask) == ("clinic", True, None)
    assert entry.vcdr == pytest.approx(0.3, abs=0.02)
    assert entry.image.read_bytes() == (tmp_path / "photos/eye.jpg").read_bytes()


@pytest.mark.parametrize(
    ("suffix", "store", "encoding"),
    [
        (".png", lambda region: region * 255, "0,255"),
        (".png", lambda region: ~region * 255, "255,0"),
        (".png", soft, "soft:0.75"),
        (".txt", contour, "points:xy"),
        (".txt", lambda region: contour(region)[:, ::-1], "points:yx"),
    ],
)
def test_a_file_for_each_region(pair, put, tmp_path, suffix, store, encoding):
    for name in ("a/eye", "b/eye"):
        put(f"photos/{name}.png", pair[0])
        put(f"gt/{name}_od{suffix}", store(pair[1] > 0))
    put(f"gt/a/eye_cup{suffix}", store(pair[1] > 1))
    words = ["gt/{}_od" + suffix, "--cups", "gt/{}_cup.*", "--encoding", encoding]
    both, disc_only = imported(tmp_path, *FOLDER, *words)
    assert np.array_equal(read_mask(both, 470, 470), pair[1])
    assert np.array_equal(read_mask(disc_only, 470, 470), pair[1] > 0)


@pytest.mark.parametrize(
    ("change", "encoding", "cause"),
    [
        (lambda mask: mask * 127, "0,1,2", "holds the values 0, 127, 254"),
        (lambda mask: mask * 127, "0,255", "holds the values"),
        (lambda mask: mask * 127, "255,128,0", "is the encoding reversed"),
        (lambda mask: mask, "0,2,1", "cup in .* is not one filled shape"),
        (lambda mask: mask.clip(0, 1), "0,1,2", "cup in .* is empty"),
        (lambda mask: mask[::2, ::2], "0,1,2", "is 235x235, but its photo is 470x470"),
        (lambda mask: mask.T, "0,1,2", "not on their photo's disc"),
        (lambda mask: mask, "auto", "no encoding 'auto'"),
    ],
)
def test_a_wrong_declaration_writes_nothing(pair, put, tmp_path, capsys, change, encoding, cause):
    put("photos/eye.jpg", pair[0])
    put("gt/eye.png", change(pair[1]))
    assert main(["import", *FOLDER, "gt", "--encoding", encoding, "--out", "set"]) == 2
    assert re.search(cause, capsys.readouterr().err)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["gt", "photos"]


def test_discs_and_cups_the_wrong_way_round_are_refused(pair, put, capsys):
    put("photos/eye.jpg", pair[0])
    put("discs/eye.png", pair[1] > 0)
    put("cups/eye.png", pair[1] > 1)
    words = ["cups", "--cups", "discs", "--encoding", "0,1", "--out", "set"]
    assert main(["import", *FOLDER, *words]) == 2
    assert "does not lie within its disc" in capsys.readouterr().err


def test_origa(pair, put, tmp_path):
    rows = [("001.jpg", "OD", "A", 0), ("359.jpg", "OS", "B", 1)]
    listing = np.array(rows, [(name, object) for name in ("Filename", "Eye", "Set", "Glaucoma")])
    put("download/ORIGA/OrigaList.mat", {"Origa": listing})
    for name, width in (("001", 470), ("359", 460)):
        put(f"download/ORIGA/Images/{name}.jpg", pair[0])
        put(f"download/ORIGA/Semi-automatic-annotations/{name}.mat", pair[1][:, :width])
    entries = imported(tmp_path, "origa", "download")
    labels = [(entry.eye, entry.split, entry.glaucoma, entry.grading) for entry in entries]
    assert labels == [("right", "train", False, "origa"), ("left", "test", True, "origa")]
    assert all(np.array_equal(read_mask(entry, 470, 470), pair[1]) for entry in entries)


def test_drishti(pair, put, tmp_path):
    for folder, name in (("Test", "drishtiGS_001"), ("Training", "drishtiGS_002")):
        put(f"d/{folder}/Images/{name}.png", pair[0])
        for region, level in (("OD", 0), ("cup", 1)):
            put(
                f"d/{folder}/GT/{name}/SoftMap/{name}_{region}segSoftmap.png", soft(pair[1] > level)
            )
    entries = imported(tmp_path, "drishti", "d")
    assert [entry.split for entry in entries] == ["test", "train"]
    assert all(np.array_equal(read_mask(entry, 470, 470), pair[1]) for entry in entries)


def test_refuge(pair, put, tmp_path):
    for name in ("g0001", "n0001", "V0001"):
        put(f"r/Photos400/{name}.jpg", pair[0])
        put(f"r/GT/Disc_Cup_Fovea_Illustration/{name}.jpg", pair[0] // 2)
        put(f"r/GT/Disc_Cup_Masks/{name}.bmp", np.array([255, 128, 0])[pair[1]])
    book = openpyxl.Workbook()
    book.active.append(["ID", "ImgName", "Glaucoma Label", "Fovea_X"])
    book.active.append([1, "V0001.jpg", 1, 1000.5])
    book.save(tmp_path / "r/GT/Fovea_locations.xlsx")
    entries = imported(tmp_path, "refuge", "r")
    assert [entry.glaucoma for entry in entries] == [True, False, True]
    assert all(np.array_equal(read_mask(entry, 470, 470), pair[1]) for entry in entries)


def test_pictures_with_no_outlines_are_imported_as_what_they_show(negatives, tmp_path, capsys):
    words = ["import", "folder", str(negatives.parent), "--out", str(tmp_path / "set")]
    assert main(words) == 2
    assert "or --shows" in capsys.readouterr().err
    assert main([*words, "--shows", "no_retina"]) == 0
    entries = read_manifest(tmp_path / "set" / "manifest.csv")
    assert [(entry.shows, entry.mask, entry.image.is_file()) for entry in entries] == [
        ("no_retina", None, True)
    ] * 6


@pytest.fixture
def diagnosed(put, pair, tmp_path):
    """Imports four photos with this table."""
    for name in ("a.jpg", "b.jpg", "2024/c.png", "d.jpg"):
        put(f"photos/{name}", pair[0])

    def run(table):
        (tmp_path / "table.csv").write_text(table)
        return main(["import", "folder", "photos", "--diagnoses", "table.csv", "--out", "set"])

    return run


def test_a_table_gives_diagnoses_people_eyes_and_splits(diagnosed, tmp_path):
    rows = "photos/a.jpg;1;P1;OD;", "B.JPG;no;=1+1;left;test", "c;;p1;;"
    assert diagnosed("\n".join(["File;Glaucoma;Patient ID;Eye;Split", *rows])) == 0
    entries = read_manifest(tmp_path / "set" / "manifest.csv")
    assert {e.image.stem: (e.glaucoma, e.person, e.eye, e.split) for e in entries} == {
        "a": (True, "P1", "right", "train"),
        "b": (False, "./=1+1", "left", "test"),
        "c": (None, "P1", None, "train"),
        "d": (None, "", None, "train"),
    }


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("e.jpg,1", "line 2: 'e.jpg' is not among the photos"),
        ("a.jpg,1\na,0", "listed twice"),
        ("a.jpg,suspect", "glaucoma is 'suspect'"),
        ("", "lists no photo"),
    ],
)
def test_a_table_that_does_not_fit_imports_nothing(diagnosed, tmp_path, capsys, rows, cause):
    assert diagnosed(f"image,glaucoma\n{rows}\n") == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "set").exists()
