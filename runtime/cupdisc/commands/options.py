"""Options that several subcommands share."""

import argparse
import logging
import re
from pathlib import Path

from cupdisc.backends.selection import DEVICES
from cupdisc.bundle import NAME_PATTERN, PRECISIONS
from cupdisc.errors import CupdiscError
from cupdisc.geometry.orientation import ORIENTATIONS
from cupdisc.outputs.rows import EXTENSIONS, FORMATS
from cupdisc.parallel import core_count
from cupdisc.screener import Screener


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)


def name(text: str) -> str:
    if not re.match(NAME_PATTERN, text):
        raise argparse.ArgumentTypeError("a name is letters, digits, dots and dashes")
    return text


def require_new_png(path: Path) -> None:
    if path.suffix.lower() != ".png" or path.exists():
        raise CupdiscError(f"{path} must be a new file whose name ends in .png")


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format", choices=FORMATS, help="default: table, or by --output's extension"
    )
    parser.add_argument(
        "--output", type=Path, metavar="FILE", help="write the results here: .csv, .jsonl or .txt"
    )


def format_of(arguments: argparse.Namespace) -> str:
    if arguments.format or not arguments.output:
        return str(arguments.format or "table")
    if (suffix := arguments.output.suffix.lower()) not in EXTENSIONS:
        raise CupdiscError(f"give --format, or end --output with one of {', '.join(EXTENSIONS)}")
    return EXTENSIONS[suffix]


def add_model(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--model", type=Path, metavar="BUNDLE", help="a bundle's folder (default: the built-in one)"
    )


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", choices=DEVICES, default="auto", help="auto: a working GPU, else the CPU"
    )


def add_screening_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        default="auto",
        metavar="NAME",
        help="auto (a working GPU, else the CPU), cpu, cuda, or an execution provider of "
        "ONNX Runtime, such as openvino or openvino:device_type=GPU",
    )


def add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threads",
        type=count,
        default=core_count(),
        metavar="N",
        help="cores to use (default: all)",
    )


def add_orientation(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--orientation",
        choices=ORIENTATIONS,
        default="upright",
        help="how the camera shows the retina: mirrored left to right, flipped top to bottom, "
        "or turned by 180 degrees (default: upright)",
    )


def add_screener(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--grading", metavar="NAME", help="whose way of drawing the cup to follow")
    add_orientation(parser)
    add_model(parser)
    add_screening_device(parser)
    parser.add_argument(
        "--precision",
        choices=PRECISIONS,
        help="default: int8 on the CPU, fp32 on a provider; on a GPU, the faster of fp16 and int8",
    )


def open_screener(arguments: argparse.Namespace, continuing: str | None = None) -> Screener:
    """One thread a photo: several photos side by side use the cores better.

    `continuing` is the `model` of rows that this run adds to. Their precision is then the default.
    """
    earlier = (name for name in PRECISIONS if continuing and continuing.endswith(f"-{name}"))
    screener = Screener(
        arguments.model,
        device=arguments.device,
        precision=arguments.precision or next(earlier, None),
        grading=arguments.grading,
        orientation=arguments.orientation,
        threads=1,
    )
    logging.getLogger("cupdisc").info("%s on %s", screener.model, screener.device)
    return screener
