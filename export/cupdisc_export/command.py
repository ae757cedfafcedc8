"""Turn training runs into a verified bundle. A network not given comes from the default bundle."""

import argparse
import logging
from pathlib import Path

import cv2

from cupdisc.commands import options
from cupdisc.errors import CupdiscError
from cupdisc_train.data.manifest import read_manifest

EXTRA = "export"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN")
    parser.add_argument("--out", type=Path, required=True, metavar="BUNDLE", help="a new folder")
    parser.add_argument(
        "--data",
        type=Path,
        nargs="+",
        metavar="MANIFEST",
        help="default: those that the runs trained on",
    )
    parser.add_argument(
        "--name",
        type=options.name,
        default="custom",
        help="starts each result's `model` (default: custom)",
    )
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
        help="record the INT8 ranges here, and reuse any that still fit",
    )
    parser.add_argument(
        "--unverified",
        action="store_true",
        help="let a barely trained run through, and mark the bundle and its rows",
    )
    options.add_threads(parser)


def run(arguments: argparse.Namespace) -> int:
    import torch

    from cupdisc_export.assemble import Settings, export
    from cupdisc_train.run import read_manifest_paths

    manifests = arguments.data or [
        path for folder in arguments.runs for path in read_manifest_paths(folder)
    ]
    if not manifests:
        raise CupdiscError(
            "found no run that names its manifests: check the folders, or give --data"
        )
    entries = [entry for path in dict.fromkeys(manifests) for entry in read_manifest(path)]
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    settings = Settings(
        arguments.name,
        arguments.grading,
        arguments.photos,
        arguments.calibration,
        arguments.unverified,
        arguments.threads,
    )
    bundle = export(arguments.runs, entries, arguments.out, settings)
    logging.getLogger("cupdisc").info("%s is in %s", bundle.identity, arguments.out)
    return 0
