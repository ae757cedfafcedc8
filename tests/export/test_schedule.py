from pathlib import Path

import msgspec
import pytest

from cupdisc_export.schedule import SCHEDULES, plan
from cupdisc_train import run

CHECKPOINTS = Path(__file__).parents[2] / "train" / "checkpoints"


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_teacher_comes_first_and_held_out_what_its_student_does(name):
    jobs = plan(SCHEDULES[name], Path("runs"), None, imagenet=True)
    pairs = [(Path(teacher), folder) for folder, job in jobs.items() for teacher in job.teachers]
    assert len({student for _, student in pairs}) == {"short": 5, "full": 13}[name]
    for teacher, student in pairs:
        assert list(jobs).index(teacher) < list(jobs).index(student)
        assert len({(jobs[each].validation, jobs[each].fold) for each in (teacher, student)}) == 1


def test_the_full_schedule_trains_the_networks_that_ship():
    jobs = plan(SCHEDULES["full"], CHECKPOINTS, None, imagenet=True)
    for folder in CHECKPOINTS.iterdir():
        planned, shipped = jobs[folder].network, run.read_record(folder).recipe.network
        assert msgspec.to_builtins(planned) == msgspec.to_builtins(shipped)
