"""A standalone file beside the runtime: their agreement on each set, and their time on a frame."""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from cupdisc import Screener
from cupdisc.bench.frames import letterboxed, rgb_of, spread_photos, with_progress
from cupdisc.bench.tables import print_markdown
from cupdisc.cli import run_script
from cupdisc.commands import options
from cupdisc.geometry.sampling import Pixels
from cupdisc_export.standalone.model import standalone
from cupdisc_export.standalone.outputs import CODES
from cupdisc_export.standalone.verify import load
from cupdisc_train.data.manifest import read_manifest

CLOSE = 0.015
TIMED = 20

Run = Callable[[Pixels], dict[str, Any]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "manifests", type=Path, nargs="+", metavar="MANIFEST", help="the first one is timed too"
    )
    parser.add_argument("--split", choices=("train", "test"), default="test")
    parser.add_argument("--count", type=options.count, help="photos a set (default: all)")
    options.add_model(parser)
    arguments = parser.parse_args()

    screener = Screener(arguments.model, device="cpu")
    run = load(standalone(screener).SerializeToString())
    sets = {}
    for path in arguments.manifests:
        photos = [str(row.image) for row in read_manifest(path) if row.split == arguments.split]
        sets[path.absolute().parent.name] = spread_photos(photos, arguments.count or len(photos))
    print_markdown(
        (
            *("Set", "Photos", "Runtime measures", "File measures", "Same status", "Same reason"),
            *("Both measure", f"Ratio within {CLOSE}", "Same advice", "Largest gap"),
        ),
        [(name, *agreement(run, screener, name, photos)) for name, photos in sets.items()],
    )
    frames = [letterboxed(rgb_of(each), 1920, 1080) for each in next(iter(sets.values()))[:TIMED]]
    times = [[cpu_ms(each, frame) for each in (run, screener.screen)] for frame in frames * 3]
    ours, theirs = map(median, zip(*times, strict=True))
    print(
        f"\nA 1080p frame takes the file {ours:.1f} ms of CPU time and the runtime {theirs:.1f}: "
        f"{ours / theirs:.2f} times as long."
    )


def agreement(run: Run, screener: Screener, name: str, photos: Sequence[str]) -> list[str]:
    """The runtime reads each photo's file, and the standalone file gets its decoded pixels."""
    counts, gaps = [], []
    for photo in with_progress(photos, name, len(photos)):
        result, found = screener.screen(photo), run(rgb_of(photo))
        said = {key: codes[found[key][0]] for key, codes in CODES.items()}
        ours, theirs = said["status"] == "measured", result.status == "measured"
        gaps.append(abs(found["vcdr"][0] - result.vcdr) if ours and theirs else 0)
        agreed = [True, gaps[-1] <= CLOSE, said["advice"] == result.advice]
        same = [ours == theirs, said["reason"] == result.code]
        counts.append([1, theirs, ours, *same, *(ours and theirs and each for each in agreed)])
    return [*(str(sum(column)) for column in zip(*counts, strict=True)), f"{max(gaps):.4f}"]


def cpu_ms(work: Callable[[Pixels], object], frame: Pixels) -> float:
    start = time.thread_time()
    work(frame)
    return 1e3 * (time.thread_time() - start)


if __name__ == "__main__":
    sys.exit(run_script(main))
