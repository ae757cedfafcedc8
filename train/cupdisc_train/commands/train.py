"""Train a network. The same command goes on with a run that was stopped."""

import argparse
import logging
from pathlib import Path

from cupdisc.commands import options

EXTRA = "train"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recipe",
        metavar="RECIPE",
        help="locator, san-edge, csar-edge, san-paper, csar-paper, or a TOML file",
    )
    parser.add_argument("--data", type=Path, nargs="+", required=True, metavar="MANIFEST")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run's folder")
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
    from cupdisc_train.loop import train
    from cupdisc_train.recipe import parse_setting, read_recipe
    from cupdisc_train.team import gather_team

    recipe = read_recipe(arguments.recipe, *map(parse_setting, settings(arguments)))
    with gather_team(arguments.device, arguments.threads) as team:
        train(recipe, arguments.data, arguments.out, team)
    if team.leads:
        logging.getLogger("cupdisc").info("%s is trained to step %d", arguments.out, recipe.steps)
    return 0
