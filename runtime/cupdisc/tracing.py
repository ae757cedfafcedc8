"""What lets `cupdisc export --standalone` record the pipeline as one ONNX graph.

That export runs this package's own code on symbols in place of numbers, down every path of every
`if`. A symbol cannot become a `float`, so such code takes `item()`, and the functions below in
place of `math`'s. Outside an export, all of them are plain calls.
"""

import math
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

TRACER: ContextVar[Callable[..., Any] | None] = ContextVar("tracer", default=None)


def traceable(function: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    """A tracer sees this call. It may have ONNX operators to stand in for the function.

    Otherwise it joins the function's paths where they return, so that what follows is recorded
    once and not for each path.
    """

    @wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Outcome:
        run = TRACER.get()
        return run(function, *arguments, **options) if run else function(*arguments, **options)

    return call


atan2, cos, sin = traceable(math.atan2), traceable(math.cos), traceable(math.sin)
degrees, radians = traceable(math.degrees), traceable(math.radians)
dist, hypot, sqrt = traceable(math.dist), traceable(math.hypot), traceable(math.sqrt)
exp, log2, tanh = traceable(math.exp), traceable(math.log2), traceable(math.tanh)
