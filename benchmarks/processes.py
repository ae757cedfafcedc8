"""Whole runs of the command line: cold start, throughput and peak memory. Linux only."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from timing import Row, Stopwatch

STARTS = 5

# The child reports its own peak: the one that wait4 gives includes this process's, from the fork.
_CLI = """
import sys
from cupdisc.cli import main
status = main()
print(open("/proc/self/status").read(), file=sys.stderr)
sys.exit(status)
"""


def measure(photos: Sequence[str], model: Path | None, precision: str, threads: int) -> list[Row]:
    flags = [
        "--device",
        "cpu",
        "--precision",
        precision,
        "--threads",
        str(threads),
        "--format",
        "jsonl",
    ]
    flags += ["--model", str(model)] if model else []
    setup, watch = f"{precision}, {threads} thread{'s' * (threads > 1)}", Stopwatch()
    for _ in range(STARTS):
        watch.time(
            "cupdisc screen: one photo, from a cold start",
            _python,
            _CLI,
            "screen",
            photos[0],
            *flags,
        )
    (cold,) = watch.rows(setup)
    many = [*photos] * 3
    megabytes = watch.time("many", peak_of, "screen", photos[0], *many, *flags)
    return [
        cold,
        Row(
            setup,
            "cupdisc screen: throughput",
            "photos/s",
            1e3 * len(many) / (watch.ms["many"][0] - cold.p50),
        ),
        Row(setup, "cupdisc screen: peak memory", "MB", megabytes),
    ]


def peak_of(*arguments: str) -> float:
    """Run `cupdisc`, and return its peak memory in MB."""
    peak = re.search(r"VmHWM:\s*(\d+) kB", _python(_CLI, *arguments))
    assert peak
    return int(peak[1]) * 1024 / 1e6


def import_floor() -> list[Row]:
    watch = Stopwatch()
    for _ in range(STARTS):
        watch.time(
            "importing the dependencies", _python, "import cv2, msgspec, onnxruntime, PIL.Image"
        )
    return watch.rows("baseline")


def _python(code: str, *arguments: str) -> str:
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stderr
