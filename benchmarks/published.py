"""The published SAN in PyTorch FP32, as a baseline; and on a GPU, both papers' networks in FP16."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from cupdisc import CupdiscError, Screener
from cupdisc.bundle import Precision
from cupdisc.geometry import Circle, fit_ellipses
from cupdisc.photo import read_photo
from cupdisc.sampling import Frame, Pixels, views_around
from cupdisc_train.recipe import read_recipe
from timing import Row, Stopwatch

PHOTOS = 10


def race(photos: Sequence[str], model: Path | None, precision: Precision) -> list[Row]:
    """The two take turns on each frame. SAN is given the centre, and ours must find it.

    Its weights are random, which does not change its time.
    """
    torch.set_num_threads(1)
    screener, watch = Screener(model, device="cpu", precision=precision, threads=1), Stopwatch()
    task: Any = read_recipe("san-paper").network
    network = task.build(1).eval().requires_grad_(False)

    def as_published(frame: Pixels, around: Circle) -> float:
        (polar,) = views_around(Frame(frame), around, [task.view])
        disc, cup = fit_ellipses(around, network(torch.from_numpy(polar)[None])[0, 0].numpy())
        return cup.height / disc.height

    for index, path in enumerate([photos[-1], *photos[:PHOTOS]]):
        frame = read_photo(path).at_scale(1).pixels
        if not (disc := screener.screen(path).disc):
            raise CupdiscError(f"{path} shows no disc to centre SAN on")
        timed = watch if index else Stopwatch()  # the first turn warms both up
        around = Circle(disc.x, disc.y, task.extent.radius)
        timed.time("san-paper in PyTorch, frame to result", as_published, frame, around)
        screener.screen(photos[(index - 2) % len(photos)])
        timed.time("frame to result", screener.screen, frame)
    setup = f"{precision}, 1 thread, beside san-paper"
    rows = watch.rows(setup)
    return [*rows, Row(setup, "speed-up", "times", rows[0].p50 / rows[1].p50)]


def on_gpu(count: int) -> list[Row]:
    """Each network alone, from its view on the device to its output on the host."""
    if not torch.cuda.is_available():  # as with its CPU build
        return []
    watch = Stopwatch()
    for name in ("san-paper", "csar-paper"):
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
