"""Turn training runs into a verified bundle. A network not given comes from the default bundle."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from cupdisc.commands import options
from cupdisc.errors import CupdiscError
from cupdisc_train.data.manifest import read_manifest

if TYPE_CHECKING:
    from cupdisc_export.assemble import Settings

EXTRA = "export"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN")
    add_bundle_options(parser)
    parser.add_argument(
        "--data",
        type=Path,
        nargs="+",
        metavar="MANIFEST",
        help="default: those that the runs trained on",
    )
    add_calibration_options(parser)
    options.add_threads(parser)


def add_bundle_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="BUNDLE", help="a new folder")
    parser.add_argument(
        "--name",
        type=options.name,
        default="custom",
        help="starts each result's `model` (default: custom)",
    )
    parser.add_argument(
        "--unverified",
        action="store_true",
        help="let a barely trained run through, and mark the bundle and its rows",
    )


def add_calibration_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--grading", metavar="NAME", help="the bundle's default grading")
    parser.add_argument(
        "--photos",
        type=options.count,
        metavar="N",
        help="calibration photos (default: 192, or down to 12 for large views)",
    )
    parser.add_argument(
        "--calibration",
        type=Path,
        metavar="DIR",
        help="record what is calibrated and fitted here, and reuse what still fits",
    )


def settings_of(arguments: argparse.Namespace) -> "Settings":
    """Export runs a photo a thread, so PyTorch and OpenCV are set to one each."""
    import torch

    from cupdisc_export.assemble import Settings

    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    given = vars(arguments)
    return Settings(**{name: given[name] for name in Settings.__annotations__ if name in given})


def run(arguments: argparse.Namespace) -> int:
    settings = settings_of(arguments)

    from cupdisc_export.assemble import export
    from cupdisc_train.run import read_manifest_paths

    manifests = arguments.data or [
        path for folder in arguments.runs for path in read_manifest_paths(folder)
    ]
    if not manifests:
        raise CupdiscError(
            "found no run that names its manifests: check the folders, or give --data"
        )
    entries = [entry for path in dict.fromkeys(manifests) for entry in read_manifest(path)]
    bundle = export(arguments.runs, entries, arguments.out, settings)
    logging.getLogger("cupdisc").info("%s is in %s", bundle.identity, arguments.out)
    return 0
