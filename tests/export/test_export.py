"""The whole line: train a few steps, export, and screen with the outcome."""

import json
import shutil
from pathlib import Path

import pytest

from cupdisc import Screener
from cupdisc.bundle import DEFAULT, MEASURING, open_bundle
from cupdisc.cli import main
from cupdisc.inputs.photo import SAMPLE
from cupdisc_export import conversion, verify
from cupdisc_export.photos import choose_photos
from cupdisc_train import run
from cupdisc_train.data.manifest import read_manifest
from cupdisc_train.recipe import read_recipe
from cupdisc_train.tensors import read_tensors, write_tensors
from support.released import RELEASED

ROOT = Path(__file__).parents[2]
CHECKPOINTS = ROOT / "train" / "checkpoints"


def cli(*arguments):
    return main([*map(str, arguments)])


@pytest.fixture(scope="module")
def runs(manifest, small_recipe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for name in ("locator", "san-edge", "csar-edge"):
        assert (
            cli(
                "train",
                small_recipe(name),
                "--data",
                manifest,
                "--out",
                folder / name,
                "--steps",
                3,
            )
            == 0
        )
    return folder


@pytest.mark.slow
def test_barely_trained_runs_screen_but_are_marked(runs, tmp_path, cupdisc):
    assert cli("export", *runs.iterdir(), "--out", tmp_path / "bundle", "--unverified") == 0
    bundle = open_bundle(tmp_path / "bundle")
    assert bundle.gradings == ("refuge",)
    networks = bundle.description.networks
    assert all(
        networks[name].trained_on.keys() == {"drawn"} for name in ("locator-wide", *MEASURING)
    )
    assert str(tmp_path.parent) not in (bundle.folder / "bundle.json").read_text()
    row = json.loads(
        cupdisc("screen", SAMPLE, "--model", bundle.folder, "--format", "jsonl").stdout
    )
    assert row["model"] == f"{bundle.identity}-int8"
    assert "unverified model" in cupdisc("screen", SAMPLE, "--model", bundle.folder).stdout


def test_a_network_not_given_comes_from_the_default_bundle(runs, tmp_path, retina, clean):
    assert cli("export", runs / "csar-edge", "--out", tmp_path / "bundle", "--unverified") == 0
    result = Screener(tmp_path / "bundle", device="cpu").screen(retina)
    assert (result.disc, result.cup) == (clean.disc, clean.cup)
    assert result.vcdr_direct != clean.vcdr_direct
    assert (
        Screener(tmp_path / "bundle", device="cpu", grading="origa").screen(retina).vcdr_direct
        is None
    )


@pytest.mark.slow
def test_a_barely_trained_run_is_refused_and_nothing_is_written(runs, tmp_path, capsys):
    assert cli("export", runs / "locator", "--out", tmp_path / "bundle") == 2
    assert "measured is 0.000" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_always_answering_about_the_mean_is_no_trained_network():
    assert verify.shortcomings({"direct_mae": 0.093, "direct_r": 0.7}) == []
    (fault,) = verify.shortcomings({"direct_mae": 0.093, "direct_r": 0.1})
    assert fault.startswith("direct_r is 0.1")


@pytest.mark.slow
def test_a_drift_that_mending_leaves_is_refused(manifest, tmp_path, capsys, monkeypatch):
    run_folder = ill_conditioned(tmp_path / "run")
    monkeypatch.setattr(conversion, "layers_to_leave", lambda *arguments: ())
    assert cli("export", run_folder, "--data", manifest, "--out", tmp_path / "bundle") == 2
    message = capsys.readouterr().err
    assert "san.int8.onnx differs from PyTorch" in message
    assert "int8_drift_mean is" in message
    assert "fp32" not in message
    assert list(tmp_path.iterdir()) == [run_folder]


@pytest.mark.slow
def test_export_leaves_the_layers_that_drift_in_float(manifest, tmp_path, monkeypatch):
    words = [ill_conditioned(tmp_path / "run"), "--data", manifest, "--unverified"]
    words += ["--calibration", tmp_path / "record"]
    assert cli("export", *words, "--out", tmp_path / "bundle") == 0
    figures = open_bundle(tmp_path / "bundle").description.validation
    drifts = {name: value for name, value in figures.items() if "drift" in name}
    assert len(drifts) == 8
    assert verify.shortcomings(drifts) == []
    in_float = json.loads((tmp_path / "record/san.json").read_text())["in_float"]
    assert sorted(in_float) == [f"/backbone/stages.1/stages.1.1/conv{n}/Conv" for n in (1, 2)]
    monkeypatch.delattr(conversion, "layers_to_leave")  # the record is enough
    assert cli("export", *words, "--out", tmp_path / "again") == 0
    assert open_bundle(tmp_path / "again").identity == open_bundle(tmp_path / "bundle").identity


def ill_conditioned(folder):
    """The shipped SAN, with the same answers, but one inner channel 300 times too large."""
    shutil.copytree(CHECKPOINTS / "san-edge", folder)
    weights = {key: value.clone() for key, value in read_tensors(folder / run.WEIGHTS).items()}
    block = "backbone.stages.1.1"
    weights[f"{block}.bn1.weight"][0] *= 300
    weights[f"{block}.bn1.bias"][0] *= 300
    weights[f"{block}.conv2.weight"][:, 0] /= 300
    write_tensors(folder / run.WEIGHTS, weights)
    return folder


def test_an_existing_bundle_is_not_replaced(runs, capsys):
    assert cli("export", runs / "csar-edge", "--out", runs) == 2
    assert "not empty" in capsys.readouterr().err


def test_calibration_takes_no_test_or_validation_photo(manifest):
    fitted, held_out = choose_photos(read_manifest(manifest), 0.3, 100)
    assert len(fitted) + len(held_out) == 11
    assert not set(fitted) & set(held_out)
    assert {entry.split for entry in fitted + held_out} == {"train"}


@pytest.mark.slow
def test_the_recorded_calibration_makes_the_default_bundle_again(data, tmp_path, retina, clean):
    recorded = shutil.copytree(ROOT / "calibration_data", tmp_path / "calibration")
    runs = [path.parent for path in CHECKPOINTS.glob("*/run.json")]
    manifests = [
        data / name / "manifest.csv" for name in (recorded / "sets.txt").read_text().split()
    ]
    options = ["--name", "edge", "--calibration", recorded, "--out", tmp_path / "bundle"]
    assert cli("export", *runs, "--data", *manifests, *options) == 0
    for name in ("sets.txt", "photos.txt", "san.json", "csar.json", "fitted.json"):
        assert (recorded / name).read_bytes() == (ROOT / "calibration_data" / name).read_bytes()
    assert Screener(tmp_path / "bundle", device="cpu").screen(retina).vcdr == pytest.approx(
        clean.vcdr, abs=0.005
    )
    assert (
        open_bundle(tmp_path / "bundle").description.networks
        == open_bundle(DEFAULT).description.networks
    )


@pytest.mark.slow
def test_the_papers_networks_go_the_whole_way(paper_bundle, manifest, cupdisc):
    row = json.loads(cupdisc("screen", SAMPLE, "--model", paper_bundle, "--format", "jsonl").stdout)
    assert row["model"].endswith("-unverified-int8")
    networks = open_bundle(paper_bundle).description.networks
    assert [networks[name].crop for name in ("san", "csar", "locator-wide")] == [128, 128, None]
    words = ["evaluate", manifest, "--model", paper_bundle, "--protocol", "paper"]
    assert "given the expert's disc centre" in cupdisc(*words).stdout


@pytest.mark.slow
def test_a_cartesian_san_exports_and_the_isnt_variant_says_why_not(
    manifest, small_recipe, tmp_path, capsys
):
    words = ["--data", manifest, "--steps", 1, "--set"]
    square = "network.view={angles=0, wrap=0}"
    assert cli("train", small_recipe("san-edge"), *words, square, "--out", tmp_path / "san") == 0
    assert (
        cli("export", tmp_path / "san", "--out", tmp_path / "a", "--unverified", "--photos", 2) == 0
    )
    assert "fp32.onnx differs" not in capsys.readouterr().err
    assert open_bundle(tmp_path / "a").description.networks["san"].outputs == {
        "radii": (1, 1, 2, 72)
    }
    isnt = "network.target=isnt"
    assert cli("train", small_recipe("csar-paper"), *words, isnt, "--out", tmp_path / "csar") == 0
    assert cli("export", tmp_path / "csar", "--out", tmp_path / "b", "--unverified") == 2
    assert "gives rim widths and no ratio" in capsys.readouterr().err


def test_a_released_run_exports(manifest, tmp_path, retina, clean):
    words = ["--data", manifest, "--photos", 4, "--unverified", "--out", tmp_path / "bundle"]
    assert cli("export", RELEASED / "run", *words) == 0
    result = Screener(tmp_path / "bundle", device="cpu", precision="fp32").screen(retina)
    assert result.vcdr_direct == pytest.approx(clean.vcdr_direct, abs=0.01)
    assert run.read_record(RELEASED / "run").recipe.network == read_recipe("csar-edge").network
