"""Make a whole bundle from your own manifests, with nothing of the default bundle in it."""

import argparse
import logging
from pathlib import Path

from cupdisc.commands import options
from cupdisc.files import require_empty
from cupdisc_export.commands.export import add_bundle_options, add_calibration_options, settings_of
from cupdisc_train.data.manifest import read_manifest

EXTRA = "export"
FOLDS = 3
FOLD_STEPS = {"san-edge": 750, "csar-edge": 1000}

STEADYING = {
    "steps": 700,
    "seed": 1,
    "batch": 9,
    "learning_rate": 8e-4,
    "backbone_learning_rate": 2.5e-4,
    "network": {"twin_loss": 8.0},
}
"""SAN's second stage, after which a mirrored photo gives the same ratio."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("manifests", type=Path, nargs="+", metavar="MANIFEST")
    add_bundle_options(parser)
    parser.add_argument(
        "--runs",
        type=Path,
        metavar="DIR",
        help="where it trains and resumes (default: BUNDLE-runs)",
    )
    parser.add_argument(
        "--no-imagenet", action="store_true", help="start SAN from random weights too"
    )
    parser.add_argument("--steps", type=options.count, metavar="N", help="of each run, for a trial")
    add_calibration_options(parser)
    options.add_device(parser)
    options.add_threads(parser)


def run(arguments: argparse.Namespace) -> int:
    from cupdisc_export.assemble import export
    from cupdisc_export.draft import default_grading
    from cupdisc_train.loop import train
    from cupdisc_train.recipe import Recipe, Settings, read_recipe
    from cupdisc_train.run import FOLDS as FOLDS_FOLDER
    from cupdisc_train.team import gather_team

    out, log = arguments.out, logging.getLogger("cupdisc")
    require_empty(out)
    entries = [entry for path in arguments.manifests for entry in read_manifest(path)]
    known = sorted({entry.grading for entry in entries if entry.has_cup and entry.split == "train"})
    default_grading(known, arguments.grading)  # before the training, not after it
    runs = arguments.runs or out.absolute().with_name(f"{out.absolute().name}-runs")

    def recipe(name: str, *changes: Settings) -> Recipe:
        scratch = [{"network": {"pretrained": ""}}] * (arguments.no_imagenet and name == "san-edge")
        return read_recipe(
            name, *changes, *scratch, {"steps": arguments.steps} if arguments.steps else {}
        )

    steady = recipe("san-edge", STEADYING, {"start": str(runs / "san-first")})
    jobs = {runs / "locator": recipe("locator"), runs / "san-first": recipe("san-edge")}
    jobs |= {runs / "san-edge": steady, runs / "csar-edge": recipe("csar-edge")}
    for name, steps in FOLD_STEPS.items():
        for fold in range(FOLDS):
            jobs[runs / name / FOLDS_FOLDER / str(fold)] = recipe(name).for_fold(
                fold, FOLDS, arguments.steps or steps
            )
    with gather_team(arguments.device, arguments.threads) as team:
        for number, (folder, job) in enumerate(jobs.items(), 1):
            log.info("run %d of %d: %s", number, len(jobs), folder)
            train(job, arguments.manifests, folder, team)
    if team.leads:
        folders = [runs / name for name in ("locator", *FOLD_STEPS)]
        bundle = export(folders, entries, out, settings_of(arguments))
        log.info("%s is in %s", bundle.identity, out)
    return 0
