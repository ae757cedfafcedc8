"""For each network: its settings in a recipe, and how it is fed, scored and exported."""

from cupdisc_train.tasks.base import Batch, Graph
from cupdisc_train.tasks.csar import CsarTask
from cupdisc_train.tasks.locator import LocatorTask
from cupdisc_train.tasks.san import SanTask

Task = LocatorTask | SanTask | CsarTask

__all__ = ["Batch", "CsarTask", "Graph", "LocatorTask", "SanTask", "Task"]
