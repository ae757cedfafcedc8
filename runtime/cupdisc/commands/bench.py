"""Time bundles on this device: each stage and layer, side by side, or against a baseline."""

import argparse
import logging
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cupdisc.bundle import DESCRIPTION, PRECISIONS, open_bundle
from cupdisc.commands import options
from cupdisc.errors import CupdiscError
from cupdisc.inputs.arrays import LAYOUTS
from cupdisc.inputs.limits import check_size
from cupdisc.outputs.destinations import refuse_to_replace
from cupdisc.screener import Screener

if TYPE_CHECKING:
    from cupdisc.bench.frames import Workload
    from cupdisc.bench.profile import Profile
    from cupdisc.bench.setups import Setup

EXTRA = "plot"

PHOTOS, VIDEO_FRAMES = 100, 1000
BUILT_IN = "default"

Measure = Callable[[Sequence["Setup"], "Workload", float | None], "Profile"]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "photos", nargs="*", metavar="PHOTO|FOLDER", help="default: the sample photo"
    )
    add = parser.add_argument_group("what to time").add_argument
    add("--video", type=Path, metavar="FILE", help="time the viewfinder on this, and no photos")
    add(
        "--count",
        type=options.count,
        metavar="N",
        help=f"default: {PHOTOS} photos, or up to {VIDEO_FRAMES} frames of a video",
    )
    add("--size", type=_size, metavar="WxH", help="fit each frame into this size, as 1920x1080")
    add("--layout", choices=LAYOUTS, help="hand frames over in this layout")
    add("--duration", type=_amount, metavar="SECONDS", help="then run this long, at full load")

    add = parser.add_argument_group("setups, of which every combination is timed").add_argument
    add(
        "--model",
        nargs="+",
        action="extend",
        metavar="BUNDLE",
        help=f"bundles' folders; the word {BUILT_IN} is the built-in one",
    )
    add(
        "--precision", choices=PRECISIONS, nargs="+", action="extend", help="default: as for screen"
    )
    add("--threads", type=options.count, nargs="+", action="extend", metavar="N", help="default: 1")
    options.add_screening_device(parser)

    add = parser.add_argument_group("accuracy, as `evaluate` scores it").add_argument
    add("--manifest", type=Path, metavar="FILE", help="score each setup on these labelled photos")
    add("--split", choices=("test", "validation", "train"), default="test", help="default: test")
    add("--grading", metavar="NAME", help="default: each outline's own")

    add = parser.add_argument_group("output").add_argument
    add(
        "--layers",
        type=options.count,
        default=10,
        metavar="N",
        help="print the N slowest layers (default: 10)",
    )
    add("--json", type=Path, metavar="FILE", help="write every figure")
    add("--trace", type=Path, metavar="FILE", help="write a Chrome trace of stages and layers")
    add("--plot", type=Path, metavar="FILE", help="draw a PNG; needs the plot extra")
    add("--baseline", type=Path, metavar="FILE", help="exit with 1 if worse than this --json")
    add(
        "--tolerance",
        type=_amount,
        default=10,
        metavar="PERCENT",
        help="by how much a time, the memory or the size may pass the baseline's (default: 10)",
    )
    add(
        "--max-drop",
        type=_amount,
        default=0.01,
        metavar="X",
        help="by how much an accuracy may be worse than the baseline's (default: 0.01)",
    )


def run(arguments: argparse.Namespace, measure: Measure | None = None) -> int:
    """benchmarks/run.py gives a `measure` that times more."""
    from cupdisc.bench import accuracy, baseline, chrome_trace, machine, profile, tables

    setups, workload = _plan(arguments)
    if arguments.plot:
        options.require_new_png(arguments.plot)
        from cupdisc.bench.plots import plot
    outputs = arguments.json, arguments.trace, arguments.plot
    inputs = *workload.photos, arguments.video, arguments.manifest, arguments.baseline
    refuse_to_replace(filter(None, outputs), list(filter(None, inputs)), overwrite=True)
    before = arguments.baseline and baseline.read_baseline(arguments.baseline)
    models = dict.fromkeys(open_bundle(setup.model).identity for setup in setups)
    about = machine.describe() | {"model": ", ".join(models), "photos": str(len(workload.photos))}
    about |= workload.describe()
    scores = []
    for setup in setups if arguments.manifest else ():
        grading = [f"--grading={arguments.grading}"] if arguments.grading else []
        count, rows = accuracy.score(
            setup, arguments.manifest, [f"--split={arguments.split}", *grading]
        )
        about["accuracy"] = f"on {count} {arguments.split} photos"
        scores += rows
    if before:
        before.require_comparable(about, [setup.name for setup in setups])

    found = (measure or profile.profile)(setups, workload, arguments.duration)
    rows, about["device"] = found.rows + scores, found.device
    tables.print_about(about)
    tables.print_setups(rows, arguments.layers)
    tables.write_json(arguments.json, about, rows, timeline=found.timeline)
    if arguments.trace:
        chrome_trace.write_trace(arguments.trace, found.tracks)
    if arguments.plot:
        plot(arguments.plot, rows, found.timeline)
    limits = arguments.tolerance / 100, arguments.max_drop
    if before and (worse := baseline.compare(before, rows, about, *limits)):
        logging.getLogger("cupdisc").error("figures worse than the baseline's: %d", worse)
        return 1
    return 0


def _plan(arguments: argparse.Namespace) -> tuple[list["Setup"], "Workload"]:
    from cupdisc.bench.frames import Workload, spread_photos
    from cupdisc.bench.setups import Setup

    models, places = list(dict.fromkeys(arguments.model or [BUILT_IN])), arguments.photos
    while len(models) > 1 and not arguments.photos and _is_photos(models[-1]):
        places = [models.pop(), *places]  # as in `--model BUNDLE photos/`
    precisions = arguments.precision or [
        Screener(_folder(models[0]), device=arguments.device).precision
    ]
    setups = [
        Setup(_folder(model), precision, threads, arguments.device, model * (len(models) > 1))
        for model in models
        for precision in dict.fromkeys(precisions)
        for threads in dict.fromkeys(arguments.threads or [1])
    ]
    if arguments.video and places:
        raise CupdiscError("give photos or --video, not both")
    if arguments.video and not arguments.video.is_file():
        raise CupdiscError(f"{arguments.video} is no file")
    if arguments.size:
        check_size(*arguments.size)
    count = arguments.count or (VIDEO_FRAMES if arguments.video else PHOTOS)
    photos = [] if arguments.video else spread_photos(places, count)
    return setups, Workload(count, photos, arguments.video, arguments.size, arguments.layout)


def _is_photos(word: str) -> bool:
    return Path(word).exists() and not Path(word, DESCRIPTION).exists() and word != BUILT_IN


def _folder(model: str) -> Path | None:
    return None if model == BUILT_IN and not Path(model, DESCRIPTION).exists() else Path(model)


def _size(text: str) -> tuple[int, int]:
    sides = re.fullmatch(r"(\d+)[xX*\u00d7](\d+)", text)
    if not sides or min(size := (int(sides[1]), int(sides[2]))) < 2:
        raise argparse.ArgumentTypeError(f"expected a width and height, as 1920x1080, not {text!r}")
    return size


def _amount(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise argparse.ArgumentTypeError(f"expected a plain number from 0 up, not {text!r}")
    return value
