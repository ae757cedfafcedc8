"""Make a whole bundle from your own manifests, with nothing of the default bundle in it."""

import argparse
import logging
from pathlib import Path

from cupdisc.commands import options
from cupdisc.errors import CupdiscError
from cupdisc.outputs.files import require_empty
from cupdisc_export.commands.export import add_bundle_options, add_calibration_options, settings_of
from cupdisc_train.data.manifest import VALIDATION, read_manifest

EXTRA = "export"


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
        "--no-imagenet", action="store_true", help="start the teachers from random weights too"
    )
    parser.add_argument(
        "--schedule", choices=("short", "full"), help="default: full on a GPU, short on a CPU"
    )
    parser.add_argument("--steps", type=options.count, metavar="N", help="of each run, for a trial")
    add_calibration_options(parser)
    options.add_device(parser)
    options.add_threads(parser)


def run(arguments: argparse.Namespace) -> int:
    from cupdisc_export.assemble import export
    from cupdisc_export.schedule import FEWEST_NEGATIVES, NETWORKS, SCHEDULES, plan
    from cupdisc_export.staging import default_grading
    from cupdisc_train.distributed import distributed_context
    from cupdisc_train.fitting.models import FEWEST, enough_diagnoses
    from cupdisc_train.loop import train
    from cupdisc_train.run import CHECKPOINT, FolderTakenError

    out, log = arguments.out, logging.getLogger("cupdisc")
    require_empty(out)
    entries = [entry for path in arguments.manifests for entry in read_manifest(path)]
    known = sorted({entry.grading for entry in entries if entry.has_cup and entry.split == "train"})
    default_grading(known, arguments.grading)  # before the training, not after it
    negatives = sum(entry.shows == "no_retina" and entry.split == "train" for entry in entries)
    if negatives < (1 if arguments.unverified else FEWEST_NEGATIVES):
        raise CupdiscError(
            f"the gate needs {FEWEST_NEGATIVES} or more pictures with no retina to learn from, and "
            f"the manifests have {negatives}. Everyday photos will do: add the set that "
            "`cupdisc import folder PICTURES --shows no_retina --out SET` makes"
        )
    diagnosed = enough_diagnoses(
        [entry for entry in entries if entry.split == "train" and entry.held_out(VALIDATION)]
    )
    if not diagnosed:
        log.warning(
            "no glaucoma network will be trained: that takes about %d ill and as many healthy "
            "photos, in sets that have both",
            FEWEST / VALIDATION,
        )
    runs = arguments.runs or out.absolute().with_name(f"{out.absolute().name}-runs")

    with distributed_context(arguments.device, arguments.threads) as context:
        length = arguments.schedule or ("full" if context.device.type == "cuda" else "short")
        imagenet = not arguments.no_imagenet
        jobs = plan(SCHEDULES[length], runs, arguments.steps, imagenet, diagnosed)
        for number, (folder, job) in enumerate(jobs.items(), 1):
            resumed = ", from its checkpoint" if (folder / CHECKPOINT).exists() else ""
            log.info("run %d of %d: %s%s", number, len(jobs), folder, resumed)
            try:
                train(job, arguments.manifests, folder, context)
            except FolderTakenError as error:
                raise CupdiscError(f"{error.cause}; give --runs a new folder") from error
    if context.leads:
        folders = [runs / name for name in NETWORKS if runs / name in jobs]
        bundle = export(folders, entries, out, settings_of(arguments))
        log.info("%s is in %s", bundle.identity, out)
    return 0
