"""A bundle that release 0.1.0 wrote opens whole, and gives the rows that it gave then."""

import hashlib
import logging
from dataclasses import astuple

import cv2
import numpy as np
import pytest

from cupdisc import Screener
from cupdisc.bundle import open_bundle
from cupdisc.inputs.photo import SAMPLE
from support.released import RELEASED, SAMPLE_ROW

BUNDLE = RELEASED / "bundle"


@pytest.fixture(scope="module")
def released():
    return Screener(BUNDLE, device="cpu")


def test_it_keeps_its_ratios_risk_and_interval(released):
    row = released.screen(SAMPLE).as_dict()
    assert list(row)[: len(SAMPLE_ROW)] == list(SAMPLE_ROW)
    for name in ("status", "advice", "eye", "isnt", "grading"):
        assert row[name] == SAMPLE_ROW[name]
    for name in ("risk", "vcdr", "hcdr", "area_ratio", "vcdr_direct", "rim"):
        assert row[name] == pytest.approx(SAMPLE_ROW[name], abs=0.002)
    for name in ("vcdr_low", "vcdr_high"):
        assert row[name] == pytest.approx(SAMPLE_ROW[name], abs=0.01)
    assert row["model"].startswith("edge-1ddbec81+")
    assert astuple(released.bundle.description.fitted.risk) == (
        (9.025, 7.857, -18.42),
        -7.455,
        0.1702,
        0,
    )


def test_loading_says_whose_gate_it_borrows_and_changes_no_file(caplog):
    def hashes():
        return {path: hashlib.sha256(path.read_bytes()).digest() for path in BUNDLE.iterdir()}

    before = hashes()
    with caplog.at_level(logging.WARNING, "cupdisc"):
        bundle = open_bundle(BUNDLE)
    assert "research only" in caplog.text
    assert "cupdisc make" in caplog.text
    assert open_bundle().identity in bundle.description.descends_from
    assert all(bundle.checked(name).is_file() for name in bundle.description.sha256)
    assert hashes() == before


def test_it_gets_the_new_gate(released, retina):
    assert released.screen(retina[..., ::-1], layout="rgb").code == "altered"
    assert released.screen(np.hstack([retina, retina[:, ::-1]])).code == "two_discs"


@pytest.mark.parametrize("border", [600, 1200, 2400])
def test_its_locator_takes_no_small_retina_for_a_disc(released, retina, border):
    small = cv2.resize(retina, (500, 500), interpolation=cv2.INTER_AREA)
    disc = released.screen(np.pad(small, ((border // 3,) * 2, (border // 2,) * 2, (0, 0)))).disc
    assert disc is None or disc.major < 100
