"""Turn training runs into a verified bundle, or a bundle into one standalone ONNX file."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from cupdisc.commands import options
from cupdisc.errors import CupdiscError
from cupdisc.outputs.files import write_atomically
from cupdisc.screener import Screener
from cupdisc_train.data.manifest import read_manifest

if TYPE_CHECKING:
    from cupdisc_export.assemble import Settings

EXTRA = "export"

_FOR_BUNDLES = "runs", "out", "name", "unverified", "data", "photos", "calibration"
_FOR_STANDALONE = "model", "precision", "orientation"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        type=Path,
        nargs="*",
        metavar="RUN",
        help="a network that is not given comes from the default bundle",
    )
    add_bundle_options(parser, required=False)
    add_data(parser)
    add_calibration_options(parser)
    options.add_threads(parser)
    single = parser.add_argument_group("one file, for an application that is not in Python")
    single.add_argument(
        "--standalone",
        type=Path,
        metavar="FILE",
        help="write the whole way from a frame to its result as a new ONNX file, in --grading",
    )
    options.add_model(single)
    single.add_argument("--precision", choices=("int8", "fp32"), help="default: int8")
    options.add_orientation(single)


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        nargs="+",
        metavar="MANIFEST",
        help="default: those that the runs trained on",
    )


def add_bundle_options(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument(
        "--out", type=Path, required=required, metavar="BUNDLE", help="a new folder"
    )
    add_marks(parser)


def add_marks(parser: argparse.ArgumentParser) -> None:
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


def add_photo_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--grading", metavar="NAME", help="the bundle's default grading")
    parser.add_argument(
        "--photos",
        type=options.count,
        metavar="N",
        help="calibration photos (default: 192, or down to 12 for large views)",
    )


def add_calibration_options(parser: argparse.ArgumentParser) -> None:
    add_photo_options(parser)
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
    if arguments.standalone:
        _refuse(
            arguments, _FOR_BUNDLES, "--standalone starts from a bundle (--model), and takes no"
        )
        return _write_standalone(arguments)
    _refuse(arguments, _FOR_STANDALONE, "only --standalone takes")
    if not (arguments.runs and arguments.out):
        raise CupdiscError("give RUN... and --out BUNDLE, or else --standalone FILE")
    return _write_bundle(arguments)


def _refuse(arguments: argparse.Namespace, names: Sequence[str], message: str) -> None:
    parser = argparse.ArgumentParser()
    configure(parser)
    defaults = parser.parse_args([])
    for name in names:
        if getattr(arguments, name) != getattr(defaults, name):
            raise CupdiscError(f"{message} {'RUN' if name == 'runs' else f'--{name}'}")


def _write_standalone(arguments: argparse.Namespace) -> int:
    from cupdisc_export.standalone.model import standalone
    from cupdisc_export.standalone.verify import require_agreement

    if (path := arguments.standalone).exists():
        raise CupdiscError(f"{path} exists; choose a new --standalone")
    screener = Screener(
        arguments.model,
        device="cpu",
        precision=arguments.precision,
        grading=arguments.grading,
        orientation=arguments.orientation,
    )
    content = standalone(screener).SerializeToString()
    require_agreement(content, screener)
    write_atomically(path, content)
    logging.getLogger("cupdisc").info("%s (%s) is in %s", screener.model, screener.grading, path)
    return 0


def manifests_of(arguments: argparse.Namespace) -> list[Path]:
    from cupdisc_train.run import read_manifest_paths

    manifests = arguments.data or [
        path for folder in arguments.runs for path in read_manifest_paths(folder)
    ]
    if not manifests:
        raise CupdiscError(
            "found no run that names its manifests: check the folders, or give --data"
        )
    return list(dict.fromkeys(manifests))


def _write_bundle(arguments: argparse.Namespace) -> int:
    settings = settings_of(arguments)

    from cupdisc_export.assemble import export

    entries = [entry for path in manifests_of(arguments) for entry in read_manifest(path)]
    bundle = export(arguments.runs, entries, arguments.out, settings)
    logging.getLogger("cupdisc").info("%s is in %s", bundle.identity, arguments.out)
    return 0
