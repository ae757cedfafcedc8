"""One result a person, from both eyes and every visit. docs/people.md states the rules."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import Literal

from cupdisc.clinical.rim import Eye
from cupdisc.clinical.visits import SIDES, Reading, Visit, eye_name, group_visits
from cupdisc.result import Advice

ASYMMETRY = 0.2
"""A difference of this or more between the two eyes' ratios is a classic warning sign."""

NOISE = 0.08
"""Two visits of one eye give ratios within this, 19 times in 20, at a deviation of 0.028."""

BY_URGENCY: tuple[Advice, ...] = ("refer", "ungradable", "routine")


@dataclass(frozen=True, slots=True)
class Finding:
    """A reason for the advice. It is not `current` if a later visit did not show it again."""

    kind: Literal["risk", "asymmetry", "growth", "ungradable", "note"]
    text: str
    day: date | None = None
    current: bool = True

    @property
    def refers(self) -> bool:
        return self.kind in ("risk", "asymmetry", "growth")


@dataclass(frozen=True, slots=True)
class PersonResult:
    """`person` is None for a photo of nobody known. `visits` come oldest first."""

    person: str | None
    advice: Advice
    findings: tuple[Finding, ...]
    visits: tuple[Visit, ...]

    def latest(self, eye: Eye | None) -> Visit | None:
        return next((visit for visit in reversed(self.visits) if visit.eye == eye), None)

    @property
    def readings(self) -> list[Reading]:
        return [reading for visit in self.visits for reading in visit.readings]

    @property
    def difference(self) -> float | None:
        """Between the two eyes' ratios at their latest visits."""
        return difference(self.latest("right"), self.latest("left"))

    @property
    def referred_on(self) -> date | None:
        """The latest visit that gave a reason to refer."""
        return max((each.day for each in self.findings if each.refers and each.day), default=None)

    @property
    def worst(self) -> Visit | None:
        """Of each eye's latest visit and latest referral, the one with the highest risk."""
        latest = {visit.eye: visit for visit in self.visits}
        referred = {visit.eye: visit for visit in self.visits if visit.advice == "refer"}
        counted = [*latest.values(), *referred.values()]
        measured = (visit for visit in counted if visit.vcdr is not None)
        return max(measured, key=lambda visit: (visit.risk or 0, visit.vcdr), default=None)


def assess_people(readings: Iterable[tuple[str | None, Reading]]) -> list[PersonResult]:
    """Most urgent first, from each photo's person and reading. A photo of nobody stands alone."""
    groups: dict[str | Reading, list[Reading]] = defaultdict(list)
    for person, reading in readings:
        groups[person or reading].append(reading)
    results = (
        assess_person(key if isinstance(key, str) else None, group) for key, group in groups.items()
    )
    return sorted(results, key=_urgency)


def assess_person(person: str | None, readings: Iterable[Reading]) -> PersonResult:
    visits = group_visits(readings)
    eyes = [found for side in SIDES if (found := [each for each in visits if each.eye == side])]
    referrals = [
        *(found for eye in eyes for found in _risk(eye, visits[-1].day)),
        *(found for eye in eyes for found in _growth(eye)),
        *_asymmetry(visits),
    ]
    latest = {visit.eye: visit for visit in visits}
    retakes = list(_retakes(latest))
    notes = list(_notes(latest)) if person else []
    advice: Advice = "refer" if referrals else "ungradable" if retakes else "routine"
    referrals.sort(key=lambda finding: not finding.current)
    return PersonResult(person, advice, (*referrals, *retakes, *notes), tuple(visits))


def difference(one: Visit | None, other: Visit | None) -> float | None:
    if one is None or other is None or one.vcdr is None or other.vcdr is None:
        return None
    return round(abs(one.vcdr - other.vcdr), 2)


def _urgency(result: PersonResult) -> tuple[int, bool, float, float]:
    current = any(finding.refers and finding.current for finding in result.findings)
    risk, ratio = (worst.risk or 0, worst.vcdr or 0) if (worst := result.worst) else (0, 0)
    return BY_URGENCY.index(result.advice), not current, -risk, -ratio


def _risk(eye: Sequence[Visit], last_day: date | None) -> Iterator[Finding]:
    """The eye's latest referral, however old."""
    if not (referred := [visit for visit in eye if visit.advice == "refer"]):
        return
    visit, latest = referred[-1], eye[-1]
    cause = "a large ratio," if visit.risk is None else f"raised risk, {visit.risk:.2f}, and ratio"
    text = f"{eye_name(visit.eye)}: {cause} {visit.vcdr:.2f}{_on(visit.day)}."
    if latest.advice == "routine":
        text += f" It was routine{_on(latest.day)}."
    current = visit is latest if visit.eye else visit.day == last_day
    yield Finding("risk", text, visit.day, current)


def _growth(eye: Sequence[Visit]) -> Iterator[Finding]:
    """The latest visit whose ratio lay above an earlier one's by more than the noise."""
    lowest, found = None, None
    for visit in eye:
        if not (visit.eye and visit.day) or visit.vcdr is None:
            continue
        if lowest is None or visit.vcdr <= (lowest.vcdr or 0):
            lowest = visit
        elif (rise := difference(visit, lowest) or 0) > NOISE:
            text = (
                f"{eye_name(visit.eye)}: the ratio grew by {rise:.2f}, from {lowest.vcdr:.2f}"
                f"{_on(lowest.day)} to {visit.vcdr:.2f}{_on(visit.day)}."
            )
            if visit is not eye[-1] and eye[-1].vcdr is not None:
                text += f" It was {eye[-1].vcdr:.2f}{_on(eye[-1].day)}."
            found = Finding("growth", text, visit.day, visit is eye[-1])
    yield from filter(None, [found])


def _asymmetry(visits: Sequence[Visit]) -> Iterator[Finding]:
    """The latest day on which the two eyes, each as it was last seen, differed."""
    seen: dict[Eye | None, Visit] = {}
    found = None
    for day, group in groupby(visits, lambda visit: visit.day):
        today = list(group)
        seen |= {visit.eye: visit for visit in today}
        current = day == visits[-1].day
        if (gap := difference(seen.get("right"), seen.get("left")) or 0) >= ASYMMETRY:
            right, left = seen["right"], seen["left"]
            other_day = "" if right.day == left.day else _on(right.day)
            text = (
                f"Asymmetry of {gap:.2f}: right {right.vcdr:.2f}{other_day} "
                f"and left {left.vcdr:.2f}{_on(left.day)}."
            )
            found = Finding("asymmetry", text, day, current)
        elif (ratios := _unpaired(today)) and (gap := round(ratios[1] - ratios[0], 2)) >= ASYMMETRY:
            text = (
                f"Asymmetry of {gap:.2f}: {ratios[1]:.2f} and {ratios[0]:.2f}{_on(day)}, "
                "in photos whose sides are not both known."
            )
            found = Finding("asymmetry", text, day, current)
    yield from filter(None, [found])


def _unpaired(today: Sequence[Visit]) -> tuple[float, float] | None:
    """A day's lowest and highest ratio, if a photo of unknown side may show either eye."""
    unknown = [each.vcdr for visit in today if not visit.eye for each in visit.readings]
    if not (ratios := [round(ratio, 2) for ratio in unknown if ratio is not None]):
        return None
    ratios += [visit.vcdr for visit in today if visit.vcdr is not None]
    return min(ratios), max(ratios)


def _retakes(latest: dict[Eye | None, Visit]) -> Iterator[Finding]:
    """A failed photo needs a measured one of its eye, or of both if its side is unknown."""
    for eye in filter(latest.__contains__, SIDES):
        visit = latest[eye]
        if eye:
            settled = visit.vcdr is not None
        else:
            both = [latest.get(side) for side in ("right", "left")]
            since = visit.day or date.min
            settled = all(
                each and each.vcdr is not None and (each.day or date.min) >= since for each in both
            )
        if not settled and (failed := [each for each in visit.readings if each.vcdr is None]):
            text = f"{eye_name(eye)}: could not be graded{_on(visit.day)}. {failed[-1].problem}"
            yield Finding("ungradable", text, visit.day)


def _notes(latest: dict[Eye | None, Visit]) -> Iterator[Finding]:
    for eye in ("right", "left"):
        if eye not in latest:
            what = "no photo is known to be of it" if None in latest else "no photo"
            yield Finding("note", f"{eye_name(eye)}: {what}.")


def _on(day: date | None) -> str:
    return f" on {day}" if day else ""
