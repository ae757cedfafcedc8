"""Samples of time, and the table that they end in."""

import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from cupdisc import CupdiscError

Outcome = TypeVar("Outcome")

FLOOR = "F: decode at an eighth"


@dataclass(frozen=True)
class Row:
    """`floors` is the median over that of F, taken on the same photos in the same loop."""

    setup: str
    what: str
    unit: str
    p50: float
    p95: float | None = None
    floors: float | None = None


class Stopwatch:
    def __init__(self) -> None:
        self.ms: dict[str, list[float]] = defaultdict(list)

    def time(self, what: str, work: Callable[..., Outcome], *arguments: object) -> Outcome:
        start = time.perf_counter()
        outcome = work(*arguments)
        self.ms[what].append((time.perf_counter() - start) * 1e3)
        return outcome

    def rows(self, setup: str) -> list[Row]:
        floor = float(np.median(self.ms[FLOOR])) if FLOOR in self.ms else None
        figures = {
            what: np.percentile(samples, (50, 95)).tolist() for what, samples in self.ms.items()
        }
        return [
            Row(setup, what, "ms", p50, p95, floor and p50 / floor)
            for what, (p50, p95) in figures.items()
        ]


def run_script(main: Callable[[], None]) -> None:
    try:
        main()
    except CupdiscError as error:
        sys.exit(f"error: {error}")


def print_about(about: dict[str, str]) -> None:
    print("".join(f"{name}: {value}\n" for name, value in about.items()))


def print_table(rows: Sequence[Row]) -> None:
    print_markdown(("Setup", "What", "Unit", "p50", "p95", "In F"), map(astuple, rows))


def print_markdown(header: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> None:
    def text(cell: str | float | None) -> str:
        if cell is None or isinstance(cell, str):
            return cell or ""
        return f"{cell:.0f}" if cell >= 100 else f"{cell:.3g}"

    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(text, row))} |")


def write_json(path: Path | None, about: dict[str, str], rows: Iterable[object]) -> None:
    if path:
        path.write_text(json.dumps(about | {"rows": [vars(row) for row in rows]}, indent=1))
