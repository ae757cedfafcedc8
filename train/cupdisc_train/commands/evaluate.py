"""Score a bundle against a manifest's outlines."""

import argparse
import logging
from pathlib import Path

import msgspec

from cupdisc.commands import options
from cupdisc.errors import CupdiscError
from cupdisc_train.data.manifest import VALIDATION, Entry, read_manifest
from cupdisc_train.evaluation.scoring import Report, evaluate

PROTOCOLS = {
    "whole": "Whole photos, no centre given",
    "paper": "The papers' protocol: SAN given the expert's disc centre, CSAR the locator's",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("manifest", type=Path, metavar="MANIFEST")
    add_split(parser)
    parser.add_argument(
        "--protocol",
        choices=PROTOCOLS,
        default="whole",
        help="paper: SAN is given the disc's centre, on the CPU (default: whole)",
    )
    parser.add_argument("--format", choices=("table", "json"), default="table")
    options.add_screener(parser)
    options.add_threads(parser)


def run(arguments: argparse.Namespace) -> int:
    entries = entries_of(arguments)
    as_published = arguments.protocol == "paper"
    if as_published:
        if arguments.device not in ("auto", "cpu"):
            raise CupdiscError("--protocol paper runs on the CPU; leave out --device")
        arguments.device = "cpu"
    screener = options.open_screener(arguments)
    for name in ("san", "csar") if as_published else ():
        if len(sets := screener.bundle.description.networks[name].trained_on) > 1:
            logging.getLogger("cupdisc").warning(
                "%s learned from %d sets, and the papers' networks from one",
                name.upper(),
                len(sets),
            )
    report = evaluate(
        entries,
        screener.pipeline.backend,
        screener.bundle,
        grading=arguments.grading,
        workers=arguments.threads,
        as_published=as_published,
        orientation=arguments.orientation,
    )
    if arguments.format == "json":
        about = {"model": screener.model, "split": arguments.split, "protocol": arguments.protocol}
        print(msgspec.json.encode(about | msgspec.to_builtins(report)).decode())
    else:
        _print_table(report, screener.model, arguments.split, arguments.protocol)
    return 0


def add_split(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--split",
        choices=("test", "validation", "train"),
        default="test",
        help="validation: the tenth of train that the built-in recipes hold out (default: test)",
    )


def entries_of(arguments: argparse.Namespace) -> list[Entry]:
    entries = [entry for entry in read_manifest(arguments.manifest) if _in(entry, arguments.split)]
    entries = [entry for entry in entries if entry.shows == "disc"]
    if not entries:
        raise CupdiscError(f"{arguments.manifest} has no photo in its {arguments.split} split")
    return entries


def _in(entry: Entry, split: str) -> bool:
    if split == "validation":
        return entry.split == "train" and entry.held_out(VALIDATION)
    return entry.split == split


def _print_table(report: Report, model: str, split: str, protocol: str) -> None:
    retakes = ", ".join(f"{number} {code}" for code, number in report.retakes.items())
    print(f"{model}, grading {', '.join(report.gradings)}: {report.photos} {split} photos")
    print(f"{PROTOCOLS[protocol]}; fitted ellipses against the masks at full size.")
    print(f"Counted, though screening would send them back: {retakes or 'none'}")
    print(f"Measured with the disc in the wrong place: {report.astray}\n")
    print(f"{'figure':<22}{'value':>8}  {'95% interval':>19}  photos")
    for name, figure in report.figures.items():
        interval = f"{figure.low:.4f} to {figure.high:.4f}"
        print(f"{name:<22}{figure.value:>8.4f}  {interval:>19}  {figure.photos:>6}")
