"""The checks that a bundle must pass: against PyTorch, and against its validation photos."""

import logging
from collections.abc import Sequence

import numpy as np
from polygraphy.comparator import IterationResult, SimpleCompareFunc
from polygraphy.logger import G_LOGGER

from cupdisc.backends.cpu import CpuBackend, Infer, open_graph
from cupdisc.backends.interface import Backend
from cupdisc.bundle import FORMS, Bundle, Form, NetworkName, graph_file
from cupdisc.clinical.findings import in_grading
from cupdisc.geometry.shapes import Floats
from cupdisc.inputs.photo import Photo
from cupdisc.parallel import map_in_order
from cupdisc.pipeline import Pipeline
from cupdisc_train.data.manifest import Entry, read_entry_photo
from cupdisc_train.evaluation.scoring import evaluate

TOLERANCES: dict[Form, float] = {"fp32": 1e-4, "fp16": 0.002, "int8": 0.01, "int8-qdq": 0.01}
"""How far a file's outputs may lie from PyTorch's, on average."""

PARITY_VIEWS = 32

DRIFT_LIMITS = {"mean": 0.003, "worst": 0.02}
"""How far a form may move a ratio, from the photo onwards."""

FLOORS = {"measured": 0.8, "disc_dice": 0.9, "vcdr_r": 0.5, "direct_r": 0.5}
CEILINGS = {"vcdr_mae": 0.1, "direct_mae": 0.1, "negatives_measured": 0.05}
"""A network that has barely learned misses these by far, and a trained one passes with room."""


def parity_failures(
    bundle: Bundle, network: NetworkName, pytorch: Infer, views: Sequence[Floats]
) -> list[str]:
    """A line for each of a network's files that Polygraphy finds to differ from PyTorch."""

    def outputs(infer: Infer) -> IterationResult:
        found = [infer(view) for view in views]
        return IterationResult({key: np.stack([each[key] for each in found]) for key in found[0]})

    expected, lines = outputs(pytorch), []
    for form in bundle.description.networks[network].forms:
        compare = SimpleCompareFunc(atol=TOLERANCES[form], rtol=0, check_error_stat="mean")
        with G_LOGGER.verbosity(G_LOGGER.CRITICAL):
            found = outputs(open_graph(bundle.folder / graph_file(network, form)))
            if not all(compare(found, expected).values()):
                lines.append(f"{graph_file(network, form)} differs from PyTorch")
    return lines


def accuracy(entries: Sequence[Entry], bundle: Bundle, threads: int) -> dict[str, float]:
    """The INT8 form's figures, and the share of the photos that it measures."""
    known = [entry for entry in entries if not entry.has_cup or entry.grading in bundle.gradings]
    report = evaluate(known, CpuBackend.load(bundle, "int8"), bundle, workers=threads)
    measured = 1 - sum(report.retakes.values()) / report.photos if report.photos else 0.0
    figures = {name: figure.value for name, figure in report.figures.items()}
    return {"photos": report.photos, "measured": measured} | figures


def negatives_measured(entries: Sequence[Entry], bundle: Bundle, threads: int) -> dict[str, float]:
    """The share of these pictures, which have no readable disc, that get a ratio in INT8."""
    pipeline = Pipeline(CpuBackend.load(bundle, "int8"), bundle, bundle.choose_grading(None))
    rows = map_in_order(lambda entry: pipeline.screen(read_entry_photo(entry))[0], entries, threads)
    measured = [row.status == "measured" for row in rows]
    return {"negatives_measured": float(np.mean(measured))} if measured else {}


def drifts(
    entries: Sequence[Entry], reference: Backend, bundle: Bundle, threads: int
) -> dict[str, float]:
    """Each form's drift on the photos that `reference` measures, for the ratio that moves most."""
    backends = [CpuBackend.load(bundle, form) for form in FORMS]

    def moves(entry: Entry) -> Floats | None:
        photo = read_entry_photo(entry)
        measured, expected = _ratios(photo, reference, bundle)
        if not measured:
            return None
        found = [_ratios(photo, backend, bundle)[1] for backend in backends]
        moved: Floats = abs(np.array(found) - expected)
        return moved

    photos = [moved for moved in map_in_order(moves, entries, threads) if moved is not None]
    figures: dict[str, float] = {}
    for form, moved in zip(FORMS, np.stack(photos, axis=1) if photos else (), strict=False):
        mean, worst = float(moved.mean(0).max()), float(moved.max())
        logging.getLogger("cupdisc").info(
            "%s moves the ratio by %.4f, and %.4f at worst", form, mean, worst
        )
        figures |= {f"{form}_drift_mean": mean, f"{form}_drift_worst": worst}
    return figures


def _ratios(photo: Photo, backend: Backend, bundle: Bundle) -> tuple[bool, list[float]]:
    """Whether the photo is measured, and SAN's and CSAR's ratio in every grading."""
    pipeline = Pipeline(backend, bundle, bundle.choose_grading(None))
    seen = pipeline.inspect(photo)
    analysis = pipeline.analyse(seen)
    ratios = [in_grading(analysis.outputs, bundle, grading).vcdr for grading in bundle.gradings]
    return not (seen.reason or analysis.reason), ratios + analysis.outputs.ratios.tolist()


def shortcomings(figures: dict[str, float]) -> list[str]:
    """A line for each figure past its limit. A NaN is past every limit."""
    ceilings = CEILINGS | {
        f"{form}_drift_{kind}": limit for form in FORMS for kind, limit in DRIFT_LIMITS.items()
    }
    return [
        f"{name} is {value:.4f}, past the limit of {FLOORS.get(name) or ceilings[name]}"
        for name, value in figures.items()
        if (name in FLOORS and not value >= FLOORS[name])
        or (name in ceilings and not value <= ceilings[name])
    ]
