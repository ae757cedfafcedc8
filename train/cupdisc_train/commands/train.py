"""Train a network. The same command goes on with a run that was stopped."""

import argparse
import logging
from pathlib import Path

from cupdisc.commands import options
from cupdisc.errors import CupdiscError

EXTRA = "train"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recipe",
        metavar="RECIPE",
        help="locator, gate, survey, san-edge, csar-edge, san-teacher, "
        "san-paper, csar-paper, a TOML file, or a run whose recipe to use",
    )
    parser.add_argument("--data", type=Path, nargs="+", required=True, metavar="MANIFEST")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run's folder")
    parser.add_argument(
        "--folds",
        type=int,
        choices=range(2, 11),
        metavar="K",
        help="also train K folds, from which export calibrates the interval and the risk",
    )
    parser.add_argument("--fold-steps", type=options.count, metavar="N", help="default: --steps")
    add_settings(parser)


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--steps", type=options.count, metavar="N", help="default: the recipe's")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a key of the recipe, as in network.parts=4; may be repeated",
    )
    options.add_device(parser)
    options.add_threads(parser)


def settings(arguments: argparse.Namespace) -> list[str]:
    return [*arguments.set, *([f"steps={arguments.steps}"] if arguments.steps else [])]


def run(arguments: argparse.Namespace) -> int:
    from cupdisc_train.distributed import distributed_context
    from cupdisc_train.loop import train
    from cupdisc_train.recipe import parse_setting, read_recipe
    from cupdisc_train.run import FOLDS

    recipe = read_recipe(arguments.recipe, *map(parse_setting, settings(arguments)))
    if arguments.folds and (recipe.teachers or recipe.start):
        raise CupdiscError("--folds cannot go with teachers or a start, which saw their photos")
    with distributed_context(arguments.device, arguments.threads) as context:
        train(recipe, arguments.data, arguments.out, context)
        for fold in range(arguments.folds or 0):
            shortened = recipe.for_fold(fold, arguments.folds, arguments.fold_steps)
            train(shortened, arguments.data, arguments.out / FOLDS / str(fold), context)
    if context.leads:
        logging.getLogger("cupdisc").info("%s is trained to step %d", arguments.out, recipe.steps)
    return 0
