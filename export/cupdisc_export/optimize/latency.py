"""A network's time, on a machine that may be busy with other work."""

import sys
import time
from collections.abc import Mapping
from statistics import median

import numpy as np

from cupdisc.backends.cpu import Infer
from cupdisc.bundle import NetworkName
from cupdisc.geometry.sampling import View

Networks = Mapping[NetworkName, tuple[View, Infer]]

SECONDS, FEWEST_TURNS, MOST_TURNS = 0.6, 4, 100

_clock = time.perf_counter if sys.platform == "win32" else time.thread_time
"""The thread's own CPU time, which other programs do not add to. Windows ticks it too seldom."""


def in_turns(*contenders: Networks) -> list[float]:
    """Each one's median milliseconds. They take turns, so that a slow spell slows them alike."""
    rng = np.random.default_rng(0)
    calls = [
        [(infer, rng.random((1, 3, v.rows, v.columns), np.float32)) for v, infer in each.values()]
        for each in contenders
    ]
    seconds: list[list[float]] = [[] for _ in contenders]
    for turn in range(1, MOST_TURNS):
        for own, times in zip(calls, seconds, strict=True):
            start = _clock()
            for infer, view in own:
                infer(view)
            times.append(_clock() - start)
        if turn >= FEWEST_TURNS and sum(map(sum, seconds)) > SECONDS:
            break
    return [1e3 * median(times[1:]) for times in seconds]  # the first turn warms up
