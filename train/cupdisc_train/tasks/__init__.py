"""For each network: its settings in a recipe, and how it is fed, scored and exported."""

from cupdisc_train.tasks.base import Batch, Graph, Task
from cupdisc_train.tasks.csar import CsarTask
from cupdisc_train.tasks.gate import GateTask
from cupdisc_train.tasks.glaucoma import GlaucomaTask
from cupdisc_train.tasks.locator import LocatorTask
from cupdisc_train.tasks.san import SanTask
from cupdisc_train.tasks.survey import SurveyTask

BuiltInTask = LocatorTask | SanTask | CsarTask | GateTask | SurveyTask | GlaucomaTask
"""A recipe chooses one by its `kind`."""

__all__ = [
    "Batch",
    "BuiltInTask",
    "CsarTask",
    "GateTask",
    "GlaucomaTask",
    "Graph",
    "LocatorTask",
    "SanTask",
    "SurveyTask",
    "Task",
]
