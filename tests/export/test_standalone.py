"""The standalone file gives the runtime's result, with nothing but ONNX Runtime."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

from cupdisc import CupdiscError, Reason, Screener
from cupdisc.cli import main
from cupdisc.clinical.fitted import Fitted
from cupdisc.inputs.photo import SAMPLE
from cupdisc_export.standalone.model import standalone
from cupdisc_export.standalone.outputs import CODES, encode
from cupdisc_export.standalone.verify import as_camera_shows, load, require_agreement

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/node"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("standalone") / "cupdisc.onnx"
    assert main(["export", "--standalone", str(path)]) == 0
    return path


@pytest.fixture(scope="module")
def run(file):
    return load(file.read_bytes())


def agree(run, screener, frame):
    """The runtime's result, once every output is known to match it."""
    frame = np.ascontiguousarray(frame)
    found, result = run(frame), screener.screen(frame, layout="rgb")
    expected = encode(result, len(found["disc_outline"]))
    assert found.keys() == expected.keys()
    pixels = 0.015 * result.disc.major if result.disc else 0
    for name in found.keys() - {"isnt"}:  # two nearly equal widths may change places
        compared = slice(4) if name in ("disc", "cup") else ...  # a near circle has no angle
        limit = pixels if name.startswith(("disc", "cup")) else 0.015
        limit = 0.05 if name == "quality" else limit
        np.testing.assert_allclose(
            found[name][compared], np.array(expected[name])[compared], 0, limit, err_msg=name
        )
    return result


def resized(pixels, columns, rows):
    return cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA)


def bordered(pixels, shade):
    return np.pad(
        resized(pixels, 700, 700), ((200, 600), (900, 300), (0, 0)), constant_values=shade
    )


MEASURED = {
    "as it is": lambda pixels: pixels,
    "the other eye": np.fliplr,
    "small": lambda pixels: resized(pixels, 400, 400),
    "large": lambda pixels: cv2.resize(pixels, (3001, 2999)),
    "a crop of the disc": lambda pixels: pixels[500:800, 80:380],
    "stretched": lambda pixels: resized(pixels, 900, 1400),
    "a black border": lambda pixels: bordered(pixels, 0),
    "a white border": lambda pixels: bordered(pixels, 255),
}
SENT_BACK = {
    "black": lambda pixels: pixels * 0,
    "one pixel": lambda pixels: pixels[700:701, 700:701],
    "one row": lambda pixels: pixels[300:301],
    "one column": lambda pixels: pixels[:, 300:301],
    "the macula": lambda pixels: pixels[:, 500:],
    "cut off": lambda pixels: pixels[620:],
    "dark": lambda pixels: pixels // 20,
    "blurred": lambda pixels: cv2.blur(pixels, (51, 51)),
    "sideways": np.rot90,
    "two eyes": lambda pixels: np.hstack([pixels, pixels[::-1, ::-1] // 2]),
    "BGR": lambda pixels: pixels[..., ::-1],
    "grey": lambda pixels: pixels[..., [1, 1, 1]],
    "tiny": lambda pixels: resized(pixels, 128, 128),
}


@pytest.mark.parametrize("photo", MEASURED)
def test_a_good_photo_gets_the_runtimes_result(run, screener, retina, photo):
    assert agree(run, screener, MEASURED[photo](retina)).status == "measured"


@pytest.mark.parametrize("photo", SENT_BACK)
def test_a_retake_has_the_runtimes_reason_and_no_number(run, screener, retina, photo):
    frame = np.ascontiguousarray(SENT_BACK[photo](retina))
    assert agree(run, screener, frame).status == "retake"
    stated = {name for name, values in run(frame).items() if np.nan_to_num(values).any()}
    assert stated - {"quality"} == {"reason"}


def test_noise_of_any_size_is_sent_back(run):
    random = np.random.default_rng(0)
    for rows, columns in np.exp(random.uniform(0, 7, (20, 2))).astype(int):
        assert run(random.integers(0, 256, (rows, columns, 3), np.uint8))["status"] == 0


def test_the_ellipses_angles_are_the_runtimes(run, screener, retina):
    frame = resized(retina, 1000, 1400)
    assert run(frame)["disc"][4] == pytest.approx(screener.screen(frame).disc.angle, abs=2)


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def test_the_file_is_standard_onnx_and_says_what_it_is(file, screener):
    model = onnx.load(file, load_external_data=False)
    onnx.checker.check_model(model, full_check=True)
    assert [(each.domain, each.version) for each in model.opset_import] == [("", 17)]
    assert {node.domain for node in nodes_of(model.graph)} == {""}
    about = {each.key: each.value for each in model.metadata_props}
    assert (about["model"], about["grading"]) == (screener.model, screener.grading)
    assert json.loads(about["codes"])["advice"] == ["ungradable", "routine", "refer"]
    assert json.loads(about["sentences"])["too_dark"] == Reason.TOO_DARK.sentence
    assert "non-commercial" in about["terms"]


def test_the_page_and_the_example_have_the_files_reason_codes():
    page, example = (ROOT / "docs/standalone.md").read_text(), (EXAMPLE / "screen.js").read_text()
    for code, reason in enumerate(CODES["reason"][1:], 1):
        assert f"{code} `{reason}`" in page
    listed = example.partition("const REASON = [")[2].partition("]")[0].strip(", \n")
    assert tuple(json.loads(f"[{listed}]")) == CODES["reason"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--standalone", "{file}"], "exists"),
        (["--standalone", "{new}", "runs/san"], "takes no RUN"),
        (["--standalone", "{new}", "--out", "bundle"], "takes no --out"),
        (["--standalone", "{new}", "--grading", "nobody"], "no grading 'nobody'"),
        (["--standalone", "{new}", "--model", "{new}"], "no complete bundle"),
        (["runs/san", "--out", "{new}", "--model", "bundle"], "only --standalone takes --model"),
        (["runs/san"], "--out BUNDLE"),
    ],
)
def test_a_wrong_call_is_named_and_writes_nothing(file, tmp_path, capsys, words, message):
    assert main(["export", *(word.format(file=file, new=tmp_path / "x") for word in words)]) == 2
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_a_file_that_differs_from_the_runtime_is_refused(file):
    with pytest.raises(CupdiscError, match="its vcdr is"):
        require_agreement(file.read_bytes(), Screener(device="cpu", grading="drishti"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"model": ROOT / "tests/released/bundle", "grading": "origa"},
        {"precision": "fp32", "orientation": "clockwise"},
        {"orientation": "mirrored", "grading": "drishti"},
    ],
)
def test_other_bundles_and_settings(retina, settings):
    screener = Screener(device="cpu", **settings)
    run = load(standalone(screener).SerializeToString())
    for photo in ("as it is", "stretched", "a black border"):
        assert (
            agree(run, screener, as_camera_shows(MEASURED[photo](retina), screener)).eye == "left"
        )


@pytest.mark.slow
def test_what_a_bundle_has_not_fitted_is_not_a_number(retina):
    screener = Screener(device="cpu")
    vars(screener.bundle.description)["fitted"] = Fitted()
    result = agree(load(standalone(screener).SerializeToString()), screener, retina)
    assert (result.advice, result.risk, result.vcdr_low, result.eye) == ("routine", *[None] * 3)


@pytest.mark.slow
def test_the_papers_networks_with_their_own_views(paper_bundle, retina):
    screener = Screener(paper_bundle, device="cpu")
    # They are untrained, so the gate on their measurement is opened.
    limits = replace(screener.bundle.description.thresholds, max_disagreement=1, max_centre_gap=9)
    vars(screener.bundle.description)["thresholds"] = limits
    assert agree(load(standalone(screener).SerializeToString()), screener, retina).vcdr is not None


@pytest.mark.slow
@pytest.mark.skipif(
    not (EXAMPLE / "node_modules").exists(), reason=".ci/node installs its packages"
)
def test_the_node_example(file, clean, retina, tmp_path):
    cv2.imwrite(str(tmp_path / "grey.png"), retina[..., 1])
    (tmp_path / "cut.jpg").write_bytes(SAMPLE.read_bytes()[:50_000])
    words = [
        "node",
        EXAMPLE / "screen.js",
        file,
        SAMPLE,
        tmp_path / "grey.png",
        tmp_path / "cut.jpg",
    ]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    good, grey, cut = map(json.loads, done.stdout.splitlines())
    assert (good["status"], good["eye"], good["advice"]) == ("measured", clean.eye, clean.advice)
    assert (good["vcdr"], good["risk"]) == pytest.approx((clean.vcdr, clean.risk), abs=0.01)
    assert (grey["reason"], grey["advice"], grey["vcdr"]) == ("no_colour", "ungradable", None)
    assert cut["status"] == "error"
