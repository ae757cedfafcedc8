"""Traced Python gives what the same Python gives on numbers, whichever path they take."""

import math
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper

from cupdisc.geometry.shapes import Box
from cupdisc.tracing import atan2, degrees, hypot, traceable
from cupdisc_export.standalone.lowering import lower
from cupdisc_export.standalone.stand_ins import STAND_INS
from cupdisc_export.standalone.symbols import FLOAT, INPUT
from cupdisc_export.standalone.tracer import Tracer
from cupdisc_export.standalone.verify import load


@traceable
def box_or_word(a, b, c):
    if not a <= b:
        return None
    return "wide" if c > 2 else Box(min(a, c), a, max(b, c, 0), b)


def branching(values):
    a, b, c = values.tolist()
    found = box_or_word(a, b, c)
    if not found:
        return [("x", "yy", "zzz")[values.argmax()].count("z"), -1]
    return [len(found), c] if isinstance(found, str) else [found.right - found.left, found.top]


def arithmetic(values):
    a, b, c = values.tolist()
    return [degrees(atan2(a, b)), hypot(a, c), c % 3, a // 2, round(b / 2), 2 ** math.ceil(c)]


@cache
def traced(function):
    tracer = Tracer(STAND_INS)
    (values,) = tracer.graph.record(INPUT, [], [(FLOAT, (3,))], name="frame")
    result = tracer.graph.symbol(tracer.trace(lambda: function(values)))
    graph = lower("test", helper.make_tensor_value_info("frame", FLOAT, (3,)), {"out": result}, {})
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return load(model.SerializeToString())


@pytest.mark.parametrize("function", [branching, arithmetic])
@given(st.lists(st.integers(-8, 8), min_size=3, max_size=3))
def test_the_graph_gives_pythons_answer(function, halves):
    values = np.float32(halves) / 2
    assert traced(function)(values)["out"] == pytest.approx(function(values), abs=1e-4)


def test_not_a_number_takes_pythons_path():
    assert traced(branching)(np.float32([np.nan, 1, 0]))["out"][1] == -1


def test_code_that_cannot_be_traced_says_why():
    with pytest.raises(TypeError, match=r"cupdisc\.tracing"):
        traced(lambda values: [math.sqrt(values[0])])
