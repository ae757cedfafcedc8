"""Running ordinary Python on symbols, down every path, and joining the paths' results.

When the code tests a symbol, the run stops, and is made again from the start with each answer.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import partial
from typing import Any

import numpy as np

from cupdisc.tracing import TRACER
from cupdisc_export.standalone.symbols import CHOICE, Graph, Symbol

Slots = dict[tuple[int, ...], Any]
"""A result's numbers, by its layout's index and their own place in it. `()` holds that index."""


class _Undecided(BaseException):
    """Stops a run at a test that has no answer yet."""


@dataclass
class _Path:
    """The answers that lead here, and the results of the traceable calls on the way."""

    answers: dict[str, bool] = field(default_factory=dict)
    calls: list[tuple[list[Any], Slots]] = field(default_factory=list)
    calls_made: int = 0


class Tracer:
    """`stand_ins` has the code to trace in place of some `traceable` functions."""

    def __init__(self, stand_ins: Mapping[Any, Callable[..., Any]]) -> None:
        self.graph, self._stand_ins, self._path = Graph(self._decide), stand_ins, _Path()

    def trace(self, run: Callable[[], Any]) -> Any:
        """What `run` returns. Its paths may differ only in their numbers."""
        token = TRACER.set(self._call)
        try:
            return self._join(run)
        finally:
            TRACER.reset(token)

    def _call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        return self._join(partial(self._stand_ins.get(function, function), *arguments, **options))

    def _decide(self, condition: Symbol) -> bool:
        if condition.name not in self._path.answers:
            raise _Undecided(condition)
        return self._path.answers[condition.name]

    def _join(self, run: Callable[[], Any]) -> Any:
        """The caller goes on once for each layout of result, such as None and a Box."""
        path = self._path
        if path.calls_made == len(path.calls):
            layouts: list[Any] = []
            path.calls.append((layouts, self._explore(run, _Path(), layouts)))
        layouts, slots = path.calls[path.calls_made]
        path.calls_made += 1
        # None is tested first: it means "no fault", and the networks that follow need not nest.
        *tested, last = sorted(range(len(layouts)), key=lambda index: layouts[index] is not None)
        chosen = next((index for index in tested if slots[()] == index), last)
        return _filled(
            layouts[chosen], (slots[key] for key in sorted(slots) if key[:1] == (chosen,))
        )

    def _explore(self, run: Callable[[], Any], path: _Path, layouts: list[Any]) -> Slots:
        outer, self._path = self._path, path
        try:
            result = run()
        except _Undecided as stop:
            (condition,) = stop.args
        else:
            numbers: list[Any] = []
            if (layout := _layout(result, numbers)) not in layouts:
                layouts.append(layout)
            index = layouts.index(layout)
            slots: Slots = {(): index}
            for place, each in enumerate(numbers):
                slots[index, place] = self.graph.symbol(each) if type(each) is np.ndarray else each
            return slots
        finally:
            self._path = outer
        yes, no = (
            self._explore(
                run, _Path(path.answers | {condition.name: answer}, [*path.calls]), layouts
            )
            for answer in (True, False)
        )
        return self._merge(condition, yes, no)

    def _merge(self, condition: Symbol, yes: Slots, no: Slots) -> Slots:
        symbol = self.graph.symbol
        differing = [key for key in yes if key in no and symbol(yes[key]) is not symbol(no[key])]
        values = [symbol(side[key]) for key in differing for side in (yes, no)]
        outputs = [(each.kind, each.shape) for each in values[::2]]
        chosen = self.graph.record(CHOICE, [condition, *values], outputs)
        return yes | no | dict(zip(differing, chosen, strict=True))


@dataclass(frozen=True)
class _Parts:
    """The layout of a container. That of a number is `...`, and anything else is its own."""

    kind: type
    parts: dict[Any, Any]


def _layout(value: Any, numbers: list[Any]) -> Any:
    """`value` without its numbers, which are appended to `numbers`."""
    if isinstance(value, Symbol | np.ndarray | int | float) and not isinstance(value, bool):
        numbers.append(value)
        return ...
    parts: dict[Any, Any]
    if is_dataclass(value):
        parts = {each.name: getattr(value, each.name) for each in fields(value)}
    elif isinstance(value, slice):
        parts = {0: value.start, 1: value.stop}
    elif isinstance(value, tuple | list):
        parts = dict(enumerate(value))
    elif isinstance(value, dict):
        parts = value
    else:
        return value
    return _Parts(type(value), {key: _layout(each, numbers) for key, each in parts.items()})


def _filled(layout: Any, numbers: Iterator[Any]) -> Any:
    if not isinstance(layout, _Parts):
        return next(numbers) if layout is ... else layout
    parts = {key: _filled(each, numbers) for key, each in layout.parts.items()}
    if layout.kind is slice:
        return slice(*parts.values())
    if layout.kind in (tuple, list):
        return layout.kind(parts.values())
    return parts if layout.kind is dict else layout.kind(**parts)
