"""The smaller shapes of a network: narrower layers, and smaller views."""

from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import msgspec
from torch import nn

from cupdisc.bundle import NetworkName
from cupdisc.geometry.sampling import View
from cupdisc_train.tasks import BuiltInTask, Graph, SanTask, Task
from cupdisc_train.tasks.san import PUBLISHED_WIDTHS

ZOOMS = 0.75, 0.5, 0.25
FEWEST_COLUMNS = 32

NARROWEST, BLOCK = 8, 16
"""Other widths are multiples of `BLOCK`: SIMD kernels and tensor cores pad to that anyway."""


def changed(task: BuiltInTask, **changes: Any) -> BuiltInTask:
    """With those of `changes` that its kind has a key for. The task checks them."""
    known = {key: value for key, value in changes.items() if hasattr(task, key)}
    return msgspec.convert(msgspec.to_builtins(task) | msgspec.to_builtins(known), type(task))


def built(task: Task[Any], gradings: int) -> tuple[nn.Module, dict[NetworkName, Graph]]:
    """Untrained, and ready for inference."""
    model = task.build(gradings).eval().requires_grad_(False)
    return model, task.graphs(model)


def narrower(task: BuiltInTask) -> list[BuiltInTask]:
    """From the task itself to its narrowest, in small steps. Wide layers lose the most."""
    widths = _widths(task)

    def scaled(width: int, share: float) -> int:
        wanted = NARROWEST + (width - NARROWEST) * share
        return min(width, NARROWEST if wanted < 11 else BLOCK * round(wanted / BLOCK))

    def narrowed(share: float) -> BuiltInTask:
        changes = {
            key: [scaled(w, share) for w in old] if isinstance(old, tuple) else scaled(old, share)
            for key, old in widths.items()
        }
        return changed(task, **changes)

    steps = [task, *(narrowed(0.95**step) for step in range(1, 120))]
    return list({str(_widths(each)): each for each in reversed(steps)}.values())[::-1]


def zoomed(task: BuiltInTask) -> list[BuiltInTask]:
    """The task, then with each smaller view that its weights can be carried over to."""
    found = [task]
    for zoom in ZOOMS:
        smaller = task
        for key, view in _views(task).items():
            smaller = _nearest(smaller, key, view, zoom)
        if smaller not in found and _flat_shapes(smaller) == _flat_shapes(task):
            found.append(smaller)
    return found


def with_views_of(task: BuiltInTask, other: BuiltInTask) -> BuiltInTask:
    return changed(task, **_views(other))


def views_text(task: BuiltInTask) -> str:
    return ",".join(f"{view.rows}x{view.columns}" for view in _views(task).values())


def widths_text(task: BuiltInTask) -> str:
    each = _widths(task).values()
    return "/".join("-".join(map(str, w)) if isinstance(w, tuple) else str(w) for w in each)


def _widths(task: BuiltInTask) -> dict[str, tuple[int, ...] | int]:
    keys = ["widths", "features", "head_width"]
    backbone = PUBLISHED_WIDTHS.get(getattr(task, "backbone", ""))
    if isinstance(task, SanTask) and backbone:  # it reads no `widths`, and VGG no `features`
        keys = keys[2 if task.backbone == "vgg16" else 1 :]
    stages = {"pruned_widths": getattr(task, "pruned_widths", ()) or backbone} if backbone else {}
    return stages | {key: getattr(task, key) for key in keys if hasattr(task, key)}


def _views(task: BuiltInTask) -> dict[str, View]:
    return {k: v for k, v in msgspec.structs.asdict(task).items() if isinstance(v, View)}


def _nearest(task: BuiltInTask, key: str, view: View, zoom: float) -> BuiltInTask:
    """With the view nearest to `zoom` that the task accepts. A tie goes to the larger."""
    columns, angles = view.columns * zoom, view.angles * zoom
    if columns < FEWEST_COLUMNS - BLOCK / 2:
        return task
    sizes = product(
        range(view.columns, FEWEST_COLUMNS - 1, -1),
        [n for n in range(view.angles, 0, -1) if abs(n - angles) <= BLOCK] or [0],
    )
    for across, around in sorted(sizes, key=lambda n: abs(n[0] - columns) + abs(n[1] - angles)):
        with suppress(msgspec.ValidationError):
            return changed(task, **{key: replace(view, columns=across, angles=around)})
    return task


def _flat_shapes(task: BuiltInTask) -> list[tuple[int, ...]]:
    """Of the weights that are no maps, and so cannot be scaled to another view."""
    return [tuple(each.shape) for each in task.build(1).parameters() if each.ndim != 4]
