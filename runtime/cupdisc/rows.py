"""Results as text: a table, JSON Lines or CSV, written a row at a time."""

import csv
import json
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TextIO

from cupdisc.geometry import Ellipse
from cupdisc.result import ROW_FIELDS, Result
from cupdisc.rim import Rim

WriteRow = Callable[[Result], object]

EXTENSIONS = {".csv": "csv", ".jsonl": "jsonl", ".txt": "table"}


def _jsonl(out: TextIO) -> WriteRow:
    return lambda result: out.write(json.dumps(result.as_dict()) + "\n")


def _csv(out: TextIO) -> WriteRow:
    kinds: dict[str, Any] = {"rim": Rim, "disc": Ellipse, "cup": Ellipse}
    parts = {name: [f"{name}_{item.name}" for item in fields(kind)] for name, kind in kinds.items()}
    table = csv.DictWriter(
        out, [column for name in ROW_FIELDS for column in parts.get(name, [name])]
    )
    table.writeheader()

    def write(result: Result) -> None:
        row = result.as_dict()
        for name, columns in parts.items():
            if isinstance(nested := row.pop(name), dict):
                row.update(zip(columns, nested.values(), strict=True))
        if result.isnt is not None:
            row["isnt"] = json.dumps(result.isnt)
        if result.file and (result.file[0] in "=+-@" or result.file[0].isspace()):
            row["file"] = f"./{result.file}"  # the same path, and no formula to a spreadsheet
        table.writerow(row)

    return write


def _table(out: TextIO) -> WriteRow:
    line = "{:<10}{:<12}{:<6}{:<6}{:<14}{:<7}{:<9} {}\n".format
    out.write(line("status", "advice", "risk", "vcdr", "90% interval", "eye", "grading", "file"))

    def write(result: Result) -> None:
        risk, vcdr, low, high = (
            "-" if value is None else f"{value:.2f}"
            for value in (result.risk, result.vcdr, result.vcdr_low, result.vcdr_high)
        )
        interval = "-" if result.vcdr_low is None else f"{low} to {high}"
        advice = "REFER" if result.advice == "refer" else result.advice
        notes = [result.reason] if result.reason else []
        notes += ["unverified model"] if "-unverified" in result.model else []
        about = "".join([result.file or "", *(f"  ({note})" for note in notes)])
        # A control character in a name could forge a row or drive the terminal.
        about = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in about)
        out.write(
            line(
                result.status,
                advice,
                risk,
                vcdr,
                interval,
                result.eye or "-",
                result.grading,
                about,
            )
        )

    return write


FORMATS: dict[str, Callable[[TextIO], WriteRow]] = {"table": _table, "jsonl": _jsonl, "csv": _csv}
"""Each writes its header, and returns the function that writes a row."""
