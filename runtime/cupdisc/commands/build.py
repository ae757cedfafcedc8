"""Build a bundle's TensorRT engines now, instead of at their first use."""

import argparse
import logging
from contextlib import nullcontext
from pathlib import Path

from cupdisc.backends.selection import needing_cuda
from cupdisc.bundle import PRECISIONS, Bundle, Precision, open_bundle
from cupdisc.commands import options
from cupdisc.errors import NoDeviceError

log = logging.getLogger("cupdisc")


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "--precision", choices=PRECISIONS, nargs="+", help="default: the faster of fp16 and int8"
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="also write the engines here, as *.engine, with all else that a start needs; "
        "DIR can then be a read-only CUPDISC_CACHE",
    )


def run(arguments: argparse.Namespace) -> int:
    bundle = open_bundle(arguments.model)
    with needing_cuda():
        engines, entries = _build(bundle, arguments.precision)
        from cupdisc.cuda.cache import store
    if arguments.out:
        for entry, content in entries.items():
            for file in [name for name, plan in engines.items() if plan == content] or [""]:
                store(arguments.out, entry, content, file)
    return 0


def _build(
    bundle: Bundle, precisions: list[Precision] | None
) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """The engines by their files' names, and every cache entry that a start from them reads."""
    from cupdisc.cuda.cache import entry_name, recording
    from cupdisc.cuda.driver import find_gpu
    from cupdisc.cuda.engines import find_tensorrt
    from cupdisc.cuda.start import CANDIDATES, choice_entry, open_cuda

    try:
        gpu = find_gpu()
    except NoDeviceError:
        gpu = None
    precisions = precisions or ([open_cuda(bundle, None)[1]] if gpu else [*CANDIDATES])
    checked = "they agree with the CPU" if gpu else "with no GPU here, they have not been run"
    engines = {}
    with recording() as entries, gpu.current() if gpu else nullcontext():
        tensorrt = find_tensorrt(gpu)
        for precision in precisions:
            if gpu:
                open_cuda(bundle, precision)
            for network in bundle.networks:
                file = f"{bundle.identity}.{network}.{precision}.engine"
                engines[file] = tensorrt.plan(bundle, network, precision)
            log.info("%s built the %s engines; %s", tensorrt.name, precision, checked)
    if gpu:
        entries[entry_name(*choice_entry(bundle))] = precisions[0].encode()
    return engines, entries
