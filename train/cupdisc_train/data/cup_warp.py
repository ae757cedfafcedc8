"""Cups stretched and shrunk along the rays of a polar view, since real extremes are few."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from cupdisc.geometry.sampling import View

SHRUNK = 0.3
"""The share of the warped cups that shrink. The others grow, most of them with a notch."""


def warp_cups(views: Tensor, labels: Tensor, view: View) -> tuple[Tensor, Tensor]:
    """Both with each cup's edge moved, and the disc's left where it was.

    `labels` is (batch, ..., 2, angles, columns). A sample with no cup is not changed.
    """
    size, device = len(views), views.device
    disc, cup = labels.sum(-1).view(size, -1, 2, view.angles).mean(1)[..., None].unbind(1)
    kind, overall, notch, place = torch.rand(4, size, 1, 1, device=device)
    angles = torch.arange(view.angles, device=device)[:, None] / view.angles
    near_notch = (3 * (torch.cos(math.tau * (angles - place)) - 1)).exp()
    grown = disc - (disc - cup) * (-0.9 * overall - 1.6 * notch * near_notch).exp()
    moved = torch.where(kind < SHRUNK, cup * (1 - 0.45 * overall), grown).where(cup > 1, cup)
    at = torch.arange(view.columns, device=device) + 0.5
    in_cup = at * cup / moved.clamp(min=1e-3)
    in_rim = cup + (at - moved) * (disc - cup) / (disc - moved).clamp(min=1e-3)
    sources = torch.where(at < moved, in_cup, torch.where(at < disc, in_rim, at))
    rays = (torch.arange(view.rows, device=device) - view.wrap) % view.angles
    planes = labels.view(size, -1, view.angles, view.columns)
    return _along_rays(views, sources[:, rays]), _along_rays(planes, sources).view_as(labels)


def _along_rays(planes: Tensor, sources: Tensor) -> Tensor:
    """(batch, planes, rows, columns), read at (batch, rows, columns) distances along each row."""
    rows, columns = sources.shape[1:]
    down = (torch.arange(rows, device=sources.device)[:, None] + 0.5).expand_as(sources) / rows
    grid = 2 * torch.stack([sources / columns, down], -1) - 1
    return functional.grid_sample(planes, grid, padding_mode="border", align_corners=False)
