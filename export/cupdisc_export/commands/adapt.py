"""Fit a bundle to another camera or grading, from a few dozen outlined photos."""

import argparse
from pathlib import Path

from cupdisc.bundle import open_bundle
from cupdisc.commands import options
from cupdisc_export.commands.export import add_bundle_options, settings_of

EXTRA = "export"
SHOWN = ("disc_dice", "cup_dice", "vcdr_mae", "vcdr_bias", "vcdr_r", "direct_mae")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "manifests", type=Path, nargs="+", metavar="MANIFEST", help="their train splits are used"
    )
    add_bundle_options(parser)
    options.add_model(parser)
    parser.add_argument("--steps", type=options.count, metavar="N", help="default: by the photos")
    options.add_threads(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = settings_of(arguments)

    from cupdisc_export.adapting import FOLDS, adapt

    parent = open_bundle(arguments.model)
    outcome = adapt(arguments.manifests, arguments.out, parent, settings, arguments.steps)
    print(f"Before: {parent.identity} in its nearest grading, {outcome.nearest}.")
    print(f"After: {FOLDS}-fold cross-validation on {outcome.after['cup_dice'].photos} photos.\n")
    print(f"{'figure':<12}{'before':>8}{'after':>8}")
    for name in (*SHOWN, *["risk_auc"] * outcome.taught_glaucoma):
        cells = (
            f"{side[name].value:.3f}" if name in side else "-"
            for side in (outcome.before, outcome.after)
        )
        print(f"{name:<12}" + "".join(f"{cell:>8}" for cell in cells))
    print(
        f"\n{outcome.bundle.identity} is in {arguments.out}, under the terms of {parent.identity}."
    )
    if outcome.taught_gate:
        print("Its gate learned from your pictures too: try it on others from the same camera.")
    if outcome.taught_glaucoma:
        print("Its risk learned from your diagnoses; risk_auc is of the people held out from that.")
    if not outcome.helped and (outcome.taught_gate or outcome.taught_glaucoma):
        print(f"Its outlines are no better than the old model's with --grading {outcome.nearest}.")
    elif not outcome.helped:
        print(f"Adapting did not help: keep the model you had, with --grading {outcome.nearest}.")
    return 0
