"""Whole runs of the command line: cold start, throughput and peak memory. Linux only."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from cupdisc import CupdiscError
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
    flags = f"--device cpu --precision {precision} --threads {threads} --format jsonl".split()
    flags += ["--model", str(model)] if model else []
    setup, watch = f"{precision}, {threads} thread{'s' * (threads > 1)}", Stopwatch()
    for _ in range(STARTS):
        watch.time(
            "cupdisc screen: one photo, from a cold start", cupdisc, "screen", photos[0], *flags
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
    peak = re.search(r"VmHWM:\s*(\d+) kB", cupdisc(*arguments))
    assert peak
    return int(peak[1]) * 1024 / 1e6


def cupdisc(*arguments: object) -> str:
    """Run the command, and return its standard error."""
    return python(_CLI, *map(str, arguments))


def python(code: str, *arguments: str) -> str:
    """Bytecode is cached, as in an installed package, so time a run that is not the first."""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise CupdiscError(done.stderr)
    return done.stderr
