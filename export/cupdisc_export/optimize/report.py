"""What a search ends with: its tables, its plot and its verdict."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from cupdisc.bench.tables import Cell, print_markdown
from cupdisc.outputs.files import write_atomically
from cupdisc_export.optimize.candidates import Cost
from cupdisc_export.optimize.whole import BEST, BUNDLES, Outcome

CANDIDATES, SENSITIVITY, PLOT = "candidates.csv", "sensitivity.csv", "accuracy-latency.png"

LAYERS_SHOWN = 5

_MARKERS = {"start": "s", "trial": "x", "trained": "o", "quantised": "D"}


def report(outcome: Outcome, out: Path) -> None:
    names = list(dict.fromkeys(n for each in outcome.baselines.values() for n in each.errors))
    header = "candidate", "view", "widths", "in_float", "ms", "speedup", "mb", "drop", *names
    rows: list[Sequence[Cell]] = []
    for kind, start in outcome.baselines.items():
        own = [each for each in outcome.candidates if each.kind == kind]
        figures = _figures(start.cost, start.cost, 0, start.errors, names)
        rows.append((f"{kind}-start in FP32", own[0].views, own[0].widths, None, *figures))
        for each in own:
            figures = _figures(each.cost, start.cost, each.drop, each.errors, names)
            rows.append((each.name, each.views, each.widths, each.in_float, *figures))
    _write_csv(out / CANDIDATES, header, rows)
    _print("Candidates", header, rows)

    header = "network", "layer", "moves_outputs_by", "precision"
    rows = [(*row[:3], "float" if row[3] else "int8") for row in outcome.sensitivities]
    _write_csv(out / SENSITIVITY, header, rows)
    worst = sorted(rows, key=lambda row: row[2] or 0, reverse=True)
    _print("The layers that INT8 hurts most", header, worst[:LAYERS_SHOWN])

    in_fp32 = Cost.total(each.cost for each in outcome.baselines.values())
    rows = [
        (f"{BUNDLES}/{each.name}", *_figures(each.cost, in_fp32, each.drop, each.errors, names))
        for each in outcome.bundles
    ]
    _print("Bundles", ("bundle", "ms", "speedup", "mb", "drop", *names), rows)
    _plot(outcome, out / PLOT)


def verdict(outcome: Outcome, out: Path) -> str:
    if not outcome.bundles:
        return "export refused the best candidates, as it says above, so there is no bundle"
    best, budget = outcome.bundles[0], outcome.budget
    figures = f"{best.cost.ms:.3g} ms, {best.cost.mb:.3g} MB and a drop of {best.drop:.4f}"
    if outcome.met:
        return f"{out / BEST} meets the budget, with {figures}"
    misses = {
        f"{budget.limit.ms:.3g} ms": best.cost.ms > budget.limit.ms,
        f"{budget.limit.mb:.3g} MB": best.cost.mb > budget.limit.mb,
        f"a drop of {budget.max_drop:g}": best.drop > budget.max_drop,
    }
    allowed = " and ".join(text for text, missed in misses.items() if missed)
    return (
        f"no bundle meets the budget. The nearest is {out / BUNDLES / best.name}, with {figures}, "
        f"where the budget allows {allowed}. Loosen the budget, or search again with more --steps"
    )


def _figures(
    cost: Cost, start: Cost, drop: float, errors: dict[str, float], names: Sequence[str]
) -> tuple[Cell, ...]:
    found = cost.ms, start.ms / cost.ms, cost.mb, drop, *map(errors.get, names)
    return tuple(value and round(value, 4) for value in found)


def _print(title: str, header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
    if rows:
        print(f"## {title}\n")
        print_markdown(header, rows, aligned=True)
        print()


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    write_atomically(path, text.getvalue().encode())


def _plot(outcome: Outcome, path: Path) -> None:
    panels = len(outcome.baselines)
    figure = Figure((8, 4.5 * panels), layout="constrained")
    for number, kind in enumerate(outcome.baselines, 1):
        _draw(outcome, kind, figure.add_subplot(panels, 1, number))
    picture = io.BytesIO()
    figure.savefig(picture, dpi=100)
    write_atomically(path, picture.getvalue())


def _draw(outcome: Outcome, kind: str, axes: Axes) -> None:
    axes.plot(outcome.baselines[kind].cost.ms, 0, "k*", label="start in FP32")
    for stage, marker in _MARKERS.items():
        if own := [c for c in outcome.candidates if (c.kind, c.stage) == (kind, stage)]:
            axes.plot([c.cost.ms for c in own], [c.drop for c in own], marker, label=stage)
    for each in outcome.candidates:
        if (each.kind, each.stage) == (kind, "trained"):
            axes.annotate(
                each.name, (each.cost.ms, each.drop), (-12, -15), textcoords="offset points"
            )
    axes.axhline(outcome.budget.max_drop, color="grey", linestyle="--", label="budget")
    if len(outcome.baselines) == 1 and math.isfinite(outcome.budget.limit.ms):
        axes.axvline(outcome.budget.limit.ms, color="grey", linestyle="--")
    axes.set(title=kind, xscale="log", xlabel="Milliseconds, one thread")
    axes.set(ylabel="Drop: the largest rise of a validation error")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 1)))
    axes.grid(alpha=0.3, which="both")
    axes.legend(fontsize="small")
