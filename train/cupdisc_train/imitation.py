"""Distillation for any kind of network: it learns to give another run's outputs."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from cupdisc.bundle import NetworkName
from cupdisc.errors import CupdiscError
from cupdisc_train import run
from cupdisc_train.tasks import Batch, Graph


class Imitation:
    """The teacher sees each of the student's views, scaled to the size of its own."""

    def __init__(
        self, folder: Path, students: dict[NetworkName, Graph], device: torch.device
    ) -> None:
        self.students, self.teachers = students, run.load_graphs(folder, run.read_record(folder))
        if _framing(self.teachers) != _framing(students):
            raise CupdiscError(
                f"{folder} cannot be imitated: it must be of the same kind, with views "
                "of the same reach and angles"
            )
        for graph in self.teachers.values():
            graph.module.to(device)

    def loss(self, batch: Batch) -> Tensor:
        """The sum of each output's mean distance from the teacher's."""
        gaps: list[Tensor] = []
        for name, student in self.students.items():
            teacher, view = self.teachers[name], batch[student.sample]
            with torch.no_grad():
                size = teacher.view.rows, teacher.view.columns
                wanted = teacher.run(functional.interpolate(view, size, mode="bilinear"))
            gaps += map(functional.l1_loss, student.run(view), wanted)
        return torch.stack(gaps).sum()


def _framing(graphs: dict[NetworkName, Graph]) -> dict[NetworkName, tuple[float, int]]:
    return {name: (graph.view.reach, graph.view.angles) for name, graph in graphs.items()}
