"""Scoring many runs under the papers' protocol, in PyTorch, with one reading of each photo."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from tqdm import tqdm

from cupdisc.backends.cpu import CpuBackend
from cupdisc.bundle import open_bundle
from cupdisc.clinical.rim import Rim
from cupdisc.geometry.sampling import Pixels, view_of
from cupdisc.geometry.shapes import Circle, Floats, fit_ellipses
from cupdisc.outputs.drawing import draw_mask
from cupdisc_train import run
from cupdisc_train.data.examples import disc_of, make_example
from cupdisc_train.data.manifest import Entry, read_entry_photo, read_mask
from cupdisc_train.evaluation.figures import Values
from cupdisc_train.evaluation.metrics import compare_masks
from cupdisc_train.evaluation.protocol import placed
from cupdisc_train.evaluation.scoring import experts


def score_runs(
    folders: Sequence[Path], entries: Sequence[Entry], device: torch.device
) -> dict[Path, list[Values]]:
    """Each run's values for each photo. Every entry has a cup, in a grading that the runs know."""
    locator = CpuBackend.load(open_bundle(), "int8")
    records = {folder: run.read_record(folder) for folder in folders}
    graphs = {folder: run.load_graphs(folder, records[folder]).popitem() for folder in records}
    for _, graph in graphs.values():
        graph.module.to(device)
    scores: dict[Path, list[Values]] = {folder: [] for folder in records}
    for entry in tqdm(entries, "scoring", unit="photo", leave=False, disable=None):
        photo = read_entry_photo(entry)
        mask, frame = read_mask(entry, photo.width, photo.height), photo.at_scale(1)
        expert, found, said = disc_of(mask), locator.locate(photo.frame).disc, experts(entry, mask)
        box = cv2.boundingRect(mask)
        for folder, (name, graph) in graphs.items():
            around = placed(name, graph.view, graph.crop, expert, found)
            (output,) = graph.infer(view_of(frame, around, graph.view)[None]).values()
            gradings = records[folder].gradings
            own = output[0].reshape(len(gradings), -1)[gradings.index(entry.grading)]
            if name == "san":
                values = _outline_values(around, own.reshape(2, -1), mask, box)
            elif len(own) == 1:
                values = {"direct": float(own[0])}
            else:
                extent = records[folder].recipe.network.extent
                values = _isnt_values(own, make_example(entry, photo, mask, extent).rim)
            scores[folder].append(said | values)
    return scores


def _outline_values(around: Circle, radii: Floats, mask: Pixels, box: Sequence[int]) -> Values:
    """Compared within a window that holds both discs, which costs a tenth of the whole mask."""
    reach = around.radius * float(radii.max()) * 1.5 + 2
    left, top = (
        max(0, int(min(a, b - reach))) for a, b in ((box[0], around.x), (box[1], around.y))
    )
    right, bottom = (
        int(max(box[0] + box[2], around.x + reach)),
        int(max(box[1] + box[3], around.y + reach)),
    )
    window = mask[top:bottom, left:right]
    within = Circle(around.x - left, around.y - top, around.radius)
    disc, cup = fit_ellipses(within, radii)
    errors = compare_masks(draw_mask(disc, cup, window.shape[1], window.shape[0]), window, True)
    return {"vcdr": cup.height / disc.height, **errors}


def _isnt_values(found: Floats, expert: Floats) -> Values:
    if np.isnan(expert).any():  # the manifest does not say which eye it is
        return {}
    ours, theirs = Rim(*found.tolist()), Rim(*expert.tolist())
    return {
        "isnt_miss": float(abs(found - expert).mean()),
        "isnt_broken": not ours.isnt,
        "expert_isnt_broken": not theirs.isnt,
    }
