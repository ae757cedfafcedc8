"""Train each row of a paper's tables, score it, and write our figures beside the paper's."""

import csv
import hashlib
import io
import logging
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from cupdisc.errors import CupdiscError
from cupdisc.outputs.files import write_atomically
from cupdisc_train.data.manifest import Entry, read_manifest
from cupdisc_train.distributed import DistributedContext
from cupdisc_train.evaluation.figures import Values, figures
from cupdisc_train.loop import train
from cupdisc_train.papers.plots import plot
from cupdisc_train.papers.tables import Paper, Row
from cupdisc_train.papers.trials import score_runs
from cupdisc_train.recipe import Recipe, parse_setting, read_recipe

log = logging.getLogger("cupdisc")

Scores = dict[str, list[list[Values]]]
"""By a row's label, then seed, then photo."""


@dataclass(frozen=True)
class Plan:
    """`settings` are the user's, and a row's own come after them."""

    paper: Paper
    size: str
    seeds: int
    settings: Sequence[str]
    manifest: Path
    out: Path

    def runs(self, row: Row) -> dict[Path, Recipe]:
        """A folder is named for its recipe, so tables share the runs that they have in common."""
        size = self.paper.sizes[self.size]
        lines = [*size.settings, *self.settings, *row.settings, *row.sized.get(self.size, ())]
        first = read_recipe(size.recipe, *map(parse_setting, lines))
        name = f"{size.recipe}-{hashlib.sha256(msgspec.json.encode(first)).hexdigest()[:8]}"
        return {
            self.out / "runs" / f"{name}-{seed}": msgspec.structs.replace(first, seed=seed)
            for seed in range(first.seed, first.seed + self.seeds)
        }


def reproduce(plan: Plan, names: Sequence[str], context: DistributedContext) -> list[str]:
    """Returns each table as Markdown, which only the first process makes."""
    tables = {name: plan.paper.table(name) for name in names}
    entries = _test_photos(plan.manifest)
    runs = {
        folder: recipe
        for table in tables.values()
        for row in table.rows
        for folder, recipe in plan.runs(row).items()
    }
    for number, (folder, recipe) in enumerate(sorted(runs.items(), key=lambda run: run[1].seed), 1):
        if context.leads:
            log.info("run %d of %d: %s", number, len(runs), folder)
        train(recipe, [plan.manifest], folder, context)
    if not context.leads:
        return []
    scored, pages = score_runs(list(runs), entries, context.device), []
    for name, table in tables.items():
        scores = {row.label: [scored[folder] for folder in plan.runs(row)] for row in table.rows}
        pages.append(_markdown(plan, name, scores, entries))
        stem = f"{plan.paper.sizes[plan.size].recipe}-{name}"
        write_atomically(plan.out / f"{stem}.md", pages[-1].encode())
        write_atomically(plan.out / f"{stem}.csv", _per_photo(scores, entries).encode())
        first_seed = {label: seeds[0] for label, seeds in scores.items()}
        if all(plan.paper.ratio in photos[0] for photos in first_seed.values()):
            write_atomically(plan.out / f"{stem}.png", plot(first_seed, plan.paper.ratio))
    return pages


def _test_photos(manifest: Path) -> list[Entry]:
    graded = [entry for entry in read_manifest(manifest) if entry.has_cup]
    learned = {entry.grading for entry in graded if entry.split == "train"}
    entries = [entry for entry in graded if entry.split == "test"]
    if not entries or not learned >= {entry.grading for entry in entries}:
        raise CupdiscError(
            f"{manifest} needs cups of one grading in both its train and test splits"
        )
    return entries


def _markdown(plan: Plan, name: str, scores: Scores, entries: Sequence[Entry]) -> str:
    paper, table = plan.paper, plan.paper.table(name)
    columns = list(table.rows[0].published)
    recipe = next(iter(plan.runs(table.rows[0]).values()))
    seeds = (
        f"The mean of {plan.seeds} seeds ± their standard deviation"
        if plan.seeds > 1
        else "One seed"
    )
    lines = [
        f"## {paper.title}, {table.title}\n",
        f"At `{plan.size}` size, {recipe.steps} steps of {recipe.batch}, on `{entries[0].dataset}` "
        f"alone: {len(entries)} test photos. {paper.protocol} {seeds}; "
        "the paper's figure in brackets.\n",
        "| | " + " | ".join(f"`{column}`" for column in columns) + " |",
        "| --- " * (len(columns) + 1) + "|",
    ]
    for row in table.rows:
        found = [figures(photos, resamples=0) for photos in scores[row.label]]
        cells = [
            _cell([seed[column].value for seed in found if column in seed], row.published[column])
            for column in columns
        ]
        lines.append(f"| {row.label} | {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def _cell(values: Sequence[float], published: float) -> str:
    digits = 2 if published > 1 else 3
    ours = f"{statistics.mean(values):.{digits}f}" if values else "none"
    spread = f" ± {statistics.stdev(values):.{digits}f}" if len(values) > 1 else ""
    return f"{ours}{spread} ({published:.{digits}f})"


def _per_photo(scores: Scores, entries: Sequence[Entry]) -> str:
    rows = [
        {"row": label, "seed": seed, "photo": f"./{entry.name}", **values}
        for label, seeds in scores.items()
        for seed, photos in enumerate(seeds)
        for entry, values in zip(entries, photos, strict=True)
    ]
    text = io.StringIO()
    table = csv.DictWriter(text, list({key: None for row in rows for key in row}))
    table.writeheader()
    table.writerows(rows)
    return text.getvalue()
