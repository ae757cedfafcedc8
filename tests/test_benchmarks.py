import json
import subprocess
import sys
from pathlib import Path

import pytest

import hardware
from cupdisc.photo import SAMPLE

RUN = Path(__file__).parents[1] / "benchmarks" / "run.py"


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")
def test_the_benchmark_reports_every_figure_beside_a_peer(tmp_path):
    options = ["--count", "2", "--precision", "int8", "--threads", "1", "--peer", "echo=cat"]
    table = subprocess.check_output(
        [sys.executable, RUN, *options, "--json", tmp_path / "out.json"], text=True
    )
    report = json.loads((tmp_path / "out.json").read_text())
    rows = {row["what"]: row for row in report["rows"] if row["setup"] == "int8, 1 thread"}
    floor = rows["F: decode at an eighth"]["p50"]
    assert rows["frame to result"]["floors"] == pytest.approx(
        rows["frame to result"]["p50"] / floor
    )
    assert {"stage: san", "file to result", "cupdisc screen: peak memory"} <= rows.keys()
    assert "echo, file to result" in table
    assert "san-paper in PyTorch, frame to result" in table
    assert report["cpu"] in table


def test_a_jetsons_power_is_its_input_rail(tmp_path):
    assert hardware.watts(tmp_path) is None
    monitor = tmp_path / "1-0040/hwmon/hwmon3"
    monitor.mkdir(parents=True)
    for channel, label in ((1, "VDD_IN"), (2, "VDD_SOC")):
        for name, text in (
            (f"in{channel}_label", label),
            (f"in{channel}_input", 5000),
            (f"curr{channel}_input", 1400 // channel),
        ):
            (monitor / name).write_text(f"{text}\n")
    assert hardware.watts(tmp_path) == 7


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")
def test_the_archive_and_viewfinder_benchmarks_run():
    archive = [sys.executable, RUN.with_name("archive.py"), SAMPLE, "--count", "30"]
    assert "| 1 is yes | 1 |" in subprocess.check_output(archive, text=True)
    viewfinder = [sys.executable, RUN.with_name("viewfinder.py"), "--takes", "2"]
    assert "| results a clip, mean |  | 1 |" in subprocess.check_output(viewfinder, text=True)
