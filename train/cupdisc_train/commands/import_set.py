"""Turn a public set, or folders of photos and masks, into a set with a manifest."""

import argparse
import logging
from pathlib import Path

from cupdisc.commands import options
from cupdisc.errors import CupdiscError
from cupdisc_train.data.manifest import CONTENTS

EXTRA = "train"


def configure(parser: argparse.ArgumentParser) -> None:
    layouts = parser.add_subparsers(dest="layout", required=True, metavar="LAYOUT")
    for name in ("origa", "drishti", "refuge", "folder"):
        about = "your own photos and outlines" if name == "folder" else "as it is distributed"
        layout = layouts.add_parser(name, help=about)
        layout.add_argument("source", type=Path, metavar="FOLDER")
        layout.add_argument("--out", type=Path, required=True, metavar="SET", help="a new folder")
        options.add_threads(layout)
    place = "DIR|PATTERN"
    layout.add_argument("--masks", metavar=place, help="a folder, or a path such as gt/{}_od.png")
    layout.add_argument("--cups", metavar=place, help="the cups, if --masks holds the discs alone")
    layout.add_argument(
        "--encoding",
        help="background,rim,cup as in 255,128,0; outside,inside as in 0,255; soft:0.75; "
        "points:xy; or points:yx",
    )
    layout.add_argument("--grading", type=options.name, help="who drew the outlines")
    layout.add_argument(
        "--shows",
        choices=CONTENTS,
        help="for pictures with no outlines, in place of --masks: a readable disc, a fundus whose "
        "disc is unreadable, or no retina",
    )
    layout.add_argument(
        "--diagnoses",
        type=Path,
        metavar="TABLE",
        help="with the columns image and glaucoma (1 or 0), and optionally person, eye and split",
    )
    layout.add_argument("--split", choices=("train", "test"), default="train")


def run(arguments: argparse.Namespace) -> int:
    from cupdisc_train.importers.diagnoses import with_diagnoses
    from cupdisc_train.importers.encodings import parse_encoding
    from cupdisc_train.importers.layouts import LAYOUTS
    from cupdisc_train.importers.plain import plain_folder, unlabelled_folder
    from cupdisc_train.importers.writing import write_set

    if not arguments.source.is_dir():
        raise CupdiscError(f"{arguments.source} is not a folder")
    table = arguments.diagnoses if arguments.layout == "folder" else None
    if table and not (arguments.masks or arguments.cups):
        arguments.shows = arguments.shows or "disc"
    if arguments.layout == "folder" and arguments.shows:
        if arguments.masks or arguments.cups:
            raise CupdiscError(
                "--shows is for pictures with no outlines: leave out --masks and --cups"
            )
        items, grading = unlabelled_folder(arguments.source, arguments.shows, arguments.split), ""
    elif arguments.layout == "folder":
        if not (arguments.masks and arguments.encoding and arguments.grading):
            raise CupdiscError(
                "give --masks, --encoding and --grading; or --shows or --diagnoses, with no "
                "outlines"
            )
        places = [place for place in (arguments.masks, arguments.cups) if place]
        encoding, grading = parse_encoding(arguments.encoding), arguments.grading.lower()
        items = plain_folder(arguments.source, places, encoding, arguments.split)
    else:
        items, grading = LAYOUTS[arguments.layout](arguments.source), arguments.layout
    listed = with_diagnoses(list(items), table) if table else list(items)
    write_set(listed, grading, arguments.out, arguments.threads)
    if grading:
        logging.getLogger("cupdisc").info("look at the contact sheets in %s", arguments.out)
    return 0
