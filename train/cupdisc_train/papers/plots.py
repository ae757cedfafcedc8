"""A table's ROC curves, and its ratios against the experts'."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from cupdisc.geometry.shapes import Floats
from cupdisc_train.evaluation import metrics
from cupdisc_train.evaluation.figures import Values

DASHES = ("-", "--", "-.", ":")


def plot(rows: Mapping[str, Sequence[Values]], ratio: str) -> bytes:
    """A PNG of a scatter plot a row, and one panel of ROC curves if the photos have diagnoses."""
    columns = {
        label: _columns(photos, ratio, "expert", "glaucoma") for label, photos in rows.items()
    }
    _, expert, ill = next(iter(columns.values()))
    has_roc = not np.isnan(metrics.auc(expert, ill))
    panels = len(rows) + has_roc
    across = min(panels, 4 if panels > 6 else 3)
    down = -(-panels // across)
    figure = Figure((3.2 * across, 3.2 * down), dpi=90, layout="constrained")
    for index, (label, (found, _, _)) in enumerate(columns.items()):
        axes = figure.add_subplot(down, across, index + 1, xlim=(0, 1), ylim=(0, 1), aspect=1)
        axes.axline((0, 0), slope=1, color="grey", linewidth=0.6)
        axes.scatter(expert, found, s=5, alpha=0.6, linewidths=0, color=f"C{index}")
        title = f"{label}: r = {metrics.pearson(found, expert):.2f}"
        axes.set(title=title, xlabel="Experts' ratio", ylabel="Network's ratio")
    if has_roc:
        axes = figure.add_subplot(down, across, panels, xlim=(0, 1), ylim=(0, 1), aspect=1)
        curves = {label: found for label, (found, _, _) in columns.items()} | {"Experts": expert}
        for index, (label, scores) in enumerate(curves.items()):
            name = f"{label}: {metrics.auc(scores, ill):.3f}"
            axes.plot(*roc(scores, ill), DASHES[index % len(DASHES)], linewidth=1, label=name)
        axes.set(title="Glaucoma: ROC and AUC", xlabel="1 - specificity", ylabel="Sensitivity")
        axes.legend(fontsize=7, loc="lower right")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", metadata={"Software": None})
    return picture.getvalue()


def roc(scores: Floats, ill: Floats) -> tuple[Floats, Floats]:
    """The false and the true positive rate at every threshold, from the strictest."""
    thresholds = np.append(np.inf, np.unique(scores)[::-1])[:, None]
    false, true = ((scores[ill == label] >= thresholds).mean(1) for label in (0, 1))
    return false, true


def _columns(photos: Sequence[Values], *keys: str) -> Floats:
    return np.array([[photo[key] for photo in photos] for key in keys], float)
