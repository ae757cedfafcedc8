"""The runs that make a whole bundle, in the order that lets them share their samples."""

from dataclasses import dataclass
from pathlib import Path

from cupdisc_train import run
from cupdisc_train.recipe import Recipe, Settings, read_recipe

FOLDS = 3
STUDENTS = "san-edge", "csar-edge"
NETWORKS = "locator", *STUDENTS, "gate", "survey", "glaucoma"

FEWEST_NEGATIVES = 500
"""Pictures with no retina that the locator and the gate need."""


@dataclass(frozen=True)
class Schedule:
    """`changes` are made to the recipe of each name, and a fold then takes `fold_steps`.

    With none of those there are no folds, and the interval is fitted on the held-out photos.
    """

    teachers: int
    glaucoma_teachers: tuple[str, ...]
    changes: dict[str, Settings]
    fold_steps: dict[str, int]


_MIRRORED = {"network": {"twin_loss": 4.0}}
"""It doubles SAN's work, so that mirroring a photo moves the ratio less."""

SCHEDULES = {
    "short": Schedule(
        1,
        (),
        {
            "san-teacher": {"steps": 700},
            "locator": {"steps": 2500},
            "san-edge": {"steps": 900},
            "csar-edge": {"steps": 700},
            "gate": {"steps": 3000},
            "survey": {"steps": 2000},
            "glaucoma": {"steps": 2000},
        },
        {},
    ),
    "full": Schedule(
        4,
        ("glaucoma-teacher", "glaucoma-wide"),
        {
            "locator": {"steps": 10000, "batch": 128, "learning_rate": 6e-3},
            "san-edge": {"steps": 8000, "batch": 128, "learning_rate": 5e-3, **_MIRRORED},
            "csar-edge": {"steps": 4000, "batch": 128, "learning_rate": 5e-3},
        },
        {"san-teacher": 1000, "san-edge": 2000, "csar-edge": 1500},
    ),
}


def plan(
    schedule: Schedule, runs: Path, steps: int | None, imagenet: bool, diagnosed: bool = True
) -> dict[Path, Recipe]:
    """By its folder, each run. A fold has a teacher of its own, which never saw its photos."""

    def recipe(name: str, **settings: object) -> Recipe:
        changes = [schedule.changes.get(name, {}), settings, {"steps": steps} if steps else {}]
        if name.endswith("-teacher") and not imagenet:
            changes.append({"network": {"pretrained": ""}})
        return read_recipe(name, *changes)

    def fold_of(name: str, fold: int, **settings: object) -> Recipe:
        return recipe(name, **settings).for_fold(fold, FOLDS, steps or schedule.fold_steps[name])

    teachers = [runs / "teachers" / str(seed) for seed in range(schedule.teachers)]
    tutors = [runs / "teachers" / f"fold-{fold}" for fold in range(FOLDS) if schedule.fold_steps]
    jobs = {folder: recipe("san-teacher", seed=seed) for seed, folder in enumerate(teachers)}
    jobs |= {folder: fold_of("san-teacher", fold) for fold, folder in enumerate(tutors)}
    jobs[runs / "locator"] = recipe("locator")
    locator, san = str(runs / "locator"), str(runs / "san-edge")
    for name in STUDENTS:
        jobs[runs / name] = recipe(name, teachers=list(map(str, teachers)))
        for fold, tutor in enumerate(tutors):
            jobs[runs / name / run.FOLDS / str(fold)] = fold_of(name, fold, teachers=[str(tutor)])
    jobs[runs / "gate"] = recipe("gate", teachers=[locator, san])
    jobs[runs / "survey"] = recipe("survey", teachers=[locator])
    if diagnosed:
        tutors = [runs / "teachers" / name for name in schedule.glaucoma_teachers]
        jobs |= {folder: recipe(folder.name, teachers=[locator, san]) for folder in tutors}
        jobs[runs / "glaucoma"] = recipe("glaucoma", teachers=[locator, san, *map(str, tutors)])
    return jobs
