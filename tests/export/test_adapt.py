import numpy as np
import pytest
import torch

from cupdisc import Screener
from cupdisc.backends.cpu import open_graph
from cupdisc.bundle import DEFAULT, open_bundle
from cupdisc.cli import main
from cupdisc.geometry.sampling import view_of
from cupdisc.inputs.photo import read_photo
from cupdisc_export.adapting import Comparison
from cupdisc_export.trainable import for_grading, task_of
from cupdisc_train.evaluation.metrics import Estimate
from support.released import RELEASED
from support.synthetic import write_set


def cli(*arguments):
    return main([*map(str, arguments)])


@pytest.mark.parametrize("name", ["san", "csar"])
@pytest.mark.parametrize("folder", [None, RELEASED / "bundle"])
def test_the_trainable_network_is_the_bundles_also_while_it_trains(screener, retina, name, folder):
    bundle, frame = open_bundle(folder), read_photo(retina).frame
    disc = screener.pipeline.backend.locate(frame).disc
    circles = [disc.inner(shift, 0, 1) for shift in (0, 0.1, -0.1, 0.05)]
    views = np.stack([view_of(frame, circle, bundle.view(name)) for circle in circles])
    network = task_of(bundle, name).build(1)
    network.load_state_dict(for_grading(bundle, name, "origa", torch.from_numpy(views)))
    (outputs,) = open_graph(bundle.graph(name, "fp32"))(views[:1]).values()
    expected = outputs[0, bundle.gradings.index("origa")]
    for training, tolerance in ((False, 1e-4), (True, 0.02)):
        found = network.train(training)(torch.from_numpy(views))[0, 0].detach().numpy()
        assert abs(found - expected).max() < tolerance


@pytest.mark.slow
@pytest.mark.parametrize("parent", [DEFAULT, RELEASED / "bundle"])
def test_adapt_learns_a_clinics_way_and_records_its_descent(
    tmp_path, capsys, retina, clean, parent
):
    manifest = write_set(tmp_path / "clinic", 28, ratios=(0.62, 0.66))
    manifest.write_text(manifest.read_text().replace("refuge", "ours"))
    words = [manifest, "--out", tmp_path / "bundle", "--name", "ours", "--unverified"]
    assert cli("adapt", *words, "--model", parent, "--steps", 12) == 0
    printed = capsys.readouterr().out
    before, after = next(line for line in printed.splitlines() if "vcdr_mae" in line).split()[1:]
    assert float(after) < float(before) - 0.02
    assert "did not help" not in printed
    result = Screener(tmp_path / "bundle", device="cpu").screen(retina)
    assert (result.grading, result.eye, result.advice) == ("ours", "left", clean.advice)
    assert result.vcdr_low < result.vcdr == pytest.approx(0.64, abs=0.08)
    described = open_bundle(tmp_path / "bundle").description
    ancestors = {open_bundle(parent).identity, open_bundle().identity, "timm/resnet18.tv_in1k"}
    assert set(described.descends_from) == ancestors
    assert {"clinic", "origa"} <= described.networks["san"].trained_on.keys()


def test_too_few_photos_are_refused_at_once(manifest, tmp_path, capsys):
    assert cli("adapt", manifest, "--out", tmp_path / "bundle") == 2
    assert "20 or more" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("dice", "error", "helped"), [(0.93, 0.04, True), (0.901, 0.05, False), (0.93, 0.06, False)]
)
def test_it_says_when_it_did_not_help(dice, error, helped):
    def figures(*values):
        return {
            key: Estimate(value, 0, 1, 50)
            for key, value in zip(("cup_dice", "vcdr_mae"), values, strict=True)
        }

    assert Comparison(None, "a", figures(0.9, 0.05), figures(dice, error)).helped == helped


@pytest.mark.slow
def test_make_builds_a_whole_bundle_without_opening_the_default(
    manifest, negatives, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr("cupdisc.bundle.DEFAULT", tmp_path / "absent")
        words = ["--out", tmp_path / "own", "--steps", 1, "--no-imagenet", "--unverified"]
        assert cli("make", manifest, negatives, *words, "--photos", 2, "--schedule", "full") == 0
    own, default = open_bundle(tmp_path / "own").description, open_bundle().description
    assert own.descends_from == ()
    assert own.networks["san"].trained_on.keys() == {"drawn"}
    assert own.networks["gate"].trained_on.keys() == {"drawn", "spots"}
    assert not set(own.sha256.values()) & {
        value for key, value in default.sha256.items() if "weights" in key
    }
    assert not own.fitted.states_eye
    assert "glaucoma" not in own.networks  # eleven diagnoses are too few
    assert len(list(tmp_path.glob("own-runs/*/folds/*"))) == 6
    assert str(tmp_path) not in (tmp_path / "own" / "bundle.json").read_text()


def test_make_refuses_too_few_pictures_with_no_retina_before_training(
    manifest, negatives, tmp_path, capsys
):
    assert cli("make", manifest, negatives, "--out", tmp_path / "own") == 2
    assert "500 or more pictures with no retina" in capsys.readouterr().err
    assert cli("make", manifest, "--out", tmp_path / "own", "--unverified") == 2
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("parent", [DEFAULT, RELEASED / "bundle"])
def test_adapt_teaches_the_locator_and_the_gate_a_cameras_false_discs(
    negatives, tmp_path, retina, parent
):
    words = [write_set(tmp_path / "clinic", 28), negatives, "--out", tmp_path / "bundle"]
    assert cli("adapt", *words, "--model", parent, "--unverified", "--steps", 3) == 0
    networks = open_bundle(tmp_path / "bundle").description.networks
    assert all("spots" in networks[name].trained_on for name in ("gate", "locator-near"))
    screener = Screener(tmp_path / "bundle", device="cpu")
    assert screener.screen(retina).status == "measured"
    assert {row.status for row in screener.screen_many(negatives.parent.glob("*.jpg"))} == {
        "retake"
    }


def test_make_blames_its_runs_folder_for_a_clash(manifest, negatives, tmp_path, capsys):
    (tmp_path / "runs/teachers/0").mkdir(parents=True)
    (tmp_path / "runs/teachers/0/notes.txt").write_text("mine")
    words = ["--out", tmp_path / "own", "--runs", tmp_path / "runs", "--unverified"]
    assert cli("make", manifest, negatives, *words) == 2
    assert "holds no run; give --runs a new folder" in capsys.readouterr().err


@pytest.mark.slow
def test_adapt_learns_from_a_clinics_diagnoses(data, tmp_path, capsys):
    words = [write_set(tmp_path / "clinic", 28), data / "hygd/manifest.csv", "--unverified"]
    assert cli("adapt", *words, "--out", tmp_path / "bundle", "--steps", 3) == 0
    assert "risk_auc" in capsys.readouterr().out
    old, new = open_bundle().description, open_bundle(tmp_path / "bundle").description
    assert new.sha256["glaucoma.weights"] != old.sha256["glaucoma.weights"]
    assert new.fitted.risk.appearance > 0
    assert new.fitted.risk.refer_from != old.fitted.risk.refer_from
