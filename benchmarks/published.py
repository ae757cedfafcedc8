"""The published networks in PyTorch: in FP32 as a baseline, and on a GPU in FP16."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import torch

from cupdisc import CupdiscError
from cupdisc.bench.frames import rgb_of, with_progress
from cupdisc.bench.latency import FRAME
from cupdisc.bench.setups import Setup
from cupdisc.bench.timing import Row, Stopwatch
from cupdisc.geometry.sampling import Frame, Pixels, view_of
from cupdisc.geometry.shapes import Circle, Ellipse, fit_ellipses
from cupdisc_train.recipe import read_recipe
from peers import with_speed_up

PHOTOS = 10
RECIPES = "san-paper", "csar-paper"


def race(photos: Sequence[str], ours: Setup) -> list[Row]:
    """They take turns on each frame. The papers' are given the centre, and ours must find it.

    Their weights are random, which does not change their time.
    """
    torch.set_num_threads(1)
    screener, watch = ours.open(), Stopwatch()
    rivals = {name: _from_frame(read_recipe(name).network) for name in RECIPES}
    measured = ((path, disc) for path in photos if (disc := screener.screen(path).disc))
    if not (turns := list(islice(measured, PHOTOS))):
        raise CupdiscError("no photo shows a disc to centre SAN on")
    turns.insert(0, turns[-1])
    for index, (path, disc) in enumerate(with_progress(turns, "the papers' networks", len(turns))):
        frame = rgb_of(path)
        timed = watch if index else Stopwatch()  # the first turn warms them all up
        for name, rival in rivals.items():
            timed.time(f"{name} in PyTorch, {FRAME}", rival, frame, disc)
        screener.screen(photos[(index - 2) % len(photos)])
        timed.time(FRAME, screener.screen, frame)
    return with_speed_up(watch, f"{ours.name}, beside san-paper")


def _from_frame(task: Any) -> Callable[[Pixels, Ellipse], float]:
    network = task.build(1).eval().requires_grad_(False)

    def ratio(frame: Pixels, centre: Ellipse) -> float:
        around = Circle(centre.x, centre.y, task.extent.radius)
        view = view_of(Frame(frame), around, task.view)
        output = network(torch.from_numpy(view)[None])[0, 0].numpy()
        if not output.ndim:
            return float(output)
        disc, cup = fit_ellipses(around, output)
        return cup.height / disc.height

    return ratio


def on_gpu(count: int) -> list[Row]:
    """Each network alone, from its view on the device to its output on the host."""
    if not torch.cuda.is_available():  # as with its CPU build
        return []
    watch = Stopwatch()
    for name in RECIPES:
        infer = _in_fp16(read_recipe(name).network)
        for index in range(-10, count):
            (watch if index >= 0 else Stopwatch()).time(name, infer)
    return watch.rows(f"PyTorch FP16, {torch.cuda.get_device_name()}")


def _in_fp16(task: Any) -> Callable[[], object]:
    network = task.build(1).eval().to("cuda", memory_format=torch.channels_last)
    view = torch.rand(1, 3, task.view.rows, task.view.columns, device="cuda")

    def infer() -> object:
        with torch.inference_mode(), torch.autocast("cuda", torch.float16):
            return network(view).cpu()

    return infer
