"""Draw docs/accuracy-latency.png from the table of systems in docs/benchmarks.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
ROW = re.compile(
    r"^\| (\w+)[^|]*\|[^|]*\| ([\d,.]+) \|[^|]*\| (0\.\d+) \| (0\.\d+) \|$", re.MULTILINE
)
"""A system's name, its milliseconds, its MAE and its AUC."""


def main() -> None:
    systems = ROW.findall((DOCS / "benchmarks.md").read_text("utf-8"))
    figure = Figure((9, 3.4), layout="constrained")
    titles = "Ratio MAE on ORIGA (lower is better)", "Glaucoma AUC on ORIGA, from the ratio"
    for index, (axes, title) in enumerate(zip(figure.subplots(1, 2), titles, strict=True)):
        for name, ms, *figures in systems:
            point = float(ms.replace(",", "")), float(figures[index])
            axes.plot(*point, "o", color="C3" if name == "cupdisc" else "C0")
            axes.annotate(name, point, (0, 6), textcoords="offset points", ha="center")
        axes.set(title=title, xscale="log", xlabel="Milliseconds a photo, on one core")
        axes.margins(0.15)
        axes.grid(alpha=0.3)
    figure.savefig(DOCS / "accuracy-latency.png", dpi=100)


if __name__ == "__main__":
    main()
