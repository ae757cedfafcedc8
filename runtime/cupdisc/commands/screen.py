"""Measure the disc and the cup in photos."""

import argparse
import logging
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from cupdisc.commands import options
from cupdisc.drawing import draw_mask, draw_overlay, encode
from cupdisc.errors import CupdiscError
from cupdisc.eye import EYES
from cupdisc.files import write_atomically
from cupdisc.folders import MASK_SUFFIX, OVERLAY_SUFFIX, find_photos, picture_paths
from cupdisc.outputs import refuse_to_replace, row_writer
from cupdisc.parallel import map_in_order
from cupdisc.result import Result
from cupdisc.rows import EXTENSIONS, FORMATS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "photos", nargs="+", metavar="PHOTO|FOLDER", help="folders are searched at any depth"
    )
    parser.add_argument(
        "--format", choices=FORMATS, help="default: table, or by --output's extension"
    )
    parser.add_argument(
        "--output", type=Path, metavar="FILE", help="write the results here: .csv, .jsonl or .txt"
    )
    parser.add_argument(
        "--overlay", type=Path, metavar="DIR", help="draw each measured photo's outlines"
    )
    parser.add_argument(
        "--masks", type=Path, metavar="DIR", help="write masks: 0 background, 1 rim, 2 cup"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier run's output")
    parser.add_argument(
        "--eye", type=str.lower, choices=EYES, help="default: from the DICOM file, or the photo"
    )
    options.add_screener(parser)
    options.add_threads(parser)


def run(arguments: argparse.Namespace) -> int:
    format_name = _format(arguments.format, arguments.output)
    photos = find_photos(arguments.photos)
    if not photos:
        raise CupdiscError(f"no photos in {', '.join(arguments.photos)}")
    overlays = picture_paths(photos, arguments.overlay, OVERLAY_SUFFIX) if arguments.overlay else {}
    masks = picture_paths(photos, arguments.masks, MASK_SUFFIX) if arguments.masks else {}
    outputs = [*{*overlays.values(), *masks.values()}, *filter(None, [arguments.output])]
    refuse_to_replace(outputs, photos, arguments.overwrite)
    screener = options.open_screener(arguments)

    def screen(photo: str) -> Result:
        result, seen = screener.screen_and_keep(photo, eye=arguments.eye)
        if result.status != "measured" or seen is None:
            for stale in filter(None, (overlays.get(photo), masks.get(photo))):
                stale.unlink(missing_ok=True)  # under --overwrite, it would pass for this run's
            return result
        found = seen.measurement
        if overlays:
            write_atomically(
                overlays[photo], encode(draw_overlay(seen.photo, found, result.grading), ".jpg")
            )
        if masks:
            mask = draw_mask(found.disc, found.cup, seen.photo.width, seen.photo.height)
            write_atomically(masks[photo], encode(mask, ".png"))
        return result

    results: Iterable[Result] = map_in_order(screen, photos, min(arguments.threads, len(photos)))
    counts: Counter[str] = Counter()
    with row_writer(arguments.output, format_name) as write:
        rows_show = not arguments.output and sys.stdout.isatty()
        if len(photos) > 1 and sys.stderr.isatty() and not rows_show:
            from tqdm import tqdm

            results = tqdm(results, total=len(photos), unit="photo", leave=False)
        for result in results:
            write(result)
            counts[result.status] += 1
    if len(photos) > 1:
        logging.getLogger("cupdisc").info(
            ", ".join(f"{number} {status}" for status, number in counts.items())
        )
    return 1 if counts["error"] else 0


def _format(chosen: str | None, output: Path | None) -> str:
    if chosen or not output:
        return chosen or "table"
    if output.suffix.lower() not in EXTENSIONS:
        raise CupdiscError(f"give --format, or end --output with one of {', '.join(EXTENSIONS)}")
    return EXTENSIONS[output.suffix.lower()]
