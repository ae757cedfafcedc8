"""Prune, distil and quantise trained runs to a budget. The same command resumes a search."""

import argparse
import logging
import math
from pathlib import Path

from cupdisc.commands import options
from cupdisc.errors import CupdiscError
from cupdisc_export.commands import export

EXTRA = "export"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        type=Path,
        nargs="+",
        metavar="RUN",
        help="a network that is not given comes from the default bundle, unchanged",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new folder, or one to resume"
    )
    export.add_data(parser)
    budget = parser.add_argument_group(
        "the budget",
        "It is for the runs' networks together, in INT8. The most accurate candidate within it "
        "wins; with only --max-drop, the fastest.",
    )
    budget.add_argument(
        "--latency", type=_positive, metavar="MS", help="on one thread of this machine's CPU"
    )
    budget.add_argument(
        "--speedup", type=_positive, metavar="X", help="times as fast as the runs are in FP32"
    )
    budget.add_argument(
        "--size", type=_positive, metavar="MB", help="of the files that a CPU loads"
    )
    budget.add_argument(
        "--max-drop",
        type=_from_zero,
        default=0.01,
        metavar="X",
        help="how far any validation error may rise (default: 0.01)",
    )
    effort = parser.add_argument_group("the effort")
    effort.add_argument(
        "--steps",
        type=options.count,
        default=1500,
        metavar="N",
        help="of training in each round (default: 1500; 20 for a quick trial)",
    )
    effort.add_argument(
        "--rounds",
        type=options.count,
        metavar="N",
        help="sizes to train for each run (default: 2, or 3 with only --max-drop)",
    )
    effort.add_argument(
        "--keep", type=options.count, default=3, metavar="N", help="bundles to export (default: 3)"
    )
    export.add_marks(parser)
    export.add_photo_options(parser)
    options.add_device(parser)
    options.add_threads(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = export.settings_of(arguments)

    from cupdisc_export.optimize.report import report, verdict
    from cupdisc_export.optimize.whole import Request, optimize
    from cupdisc_train.distributed import distributed_context

    request = Request(**{name: vars(arguments)[name] for name in Request.__annotations__})
    manifests = export.manifests_of(arguments)
    with distributed_context(arguments.device, arguments.threads) as context:
        if context.size > 1:
            raise CupdiscError("optimize runs as one process, not under torchrun")
        outcome = optimize(arguments.runs, manifests, arguments.out, request, settings, context)
    report(outcome, arguments.out)
    logging.getLogger("cupdisc").info("%s", verdict(outcome, arguments.out))
    return 0 if outcome.met else 1


def _from_zero(text: str) -> float:
    try:
        if 0 <= (value := float(text)) < math.inf:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a plain number, as in 2.5, not {text!r}")


def _positive(text: str) -> float:
    if not (value := _from_zero(text)):
        raise argparse.ArgumentTypeError("expected a number above 0")
    return value
