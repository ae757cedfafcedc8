"""What the default bundle's files must be, for TensorRT and for every x86 chip."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from cupdisc.bundle import open_bundle
from cupdisc_export.quantise import round_kernels
from cupdisc_export.tensorrt_rules import broken_rules


def load(network, form):
    return onnx.load(open_bundle().graph(network, form))


@pytest.mark.parametrize("network", open_bundle().networks)
@pytest.mark.parametrize("form", ["fp32", "fp16", "int8-qdq"])
def test_tensorrts_forms_are_valid_and_share_their_weights(network, form):
    onnx.checker.check_model(load(network, form), full_check=True)
    assert broken_rules(load(network, form)) == []
    assert open_bundle().graph(network, form).stat().st_size < 100_000


@pytest.mark.parametrize("network", ["san", "csar"])
def test_the_cpus_weights_cannot_overflow_without_vnni(network):
    graph = load(network, "int8").graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    peaks = [
        abs(constants[node.input[3]].astype(int)).max()
        for node in graph.node
        if node.op_type == "QLinearConv"
    ]
    assert len(peaks) > 10
    assert 2 * 255 * max(peaks) < 2**15


def test_rounding_keeps_each_kernels_sum():
    steps = np.random.default_rng(0).uniform(-63, 63, (8, 16, 3, 3))
    errors = round_kernels(steps) - steps
    assert abs(errors).max() < 1
    assert abs(errors.sum((2, 3))).max() <= 0.5


def test_csars_auxiliary_head_is_not_exported():
    assert not [node for node in load("csar", "fp32").graph.node if "auxiliary" in node.name]


@pytest.mark.parametrize(
    ("position", "change", "rule"),
    [
        (2, lambda zero: zero.astype(np.uint8), "not symmetric int8"),
        (2, lambda zero: zero + 3, "not symmetric int8"),
        (1, lambda scale: scale.astype(np.float16), "not positive float32"),
    ],
)
def test_a_broken_rule_is_found(position, change, rule):
    model = load("csar", "int8-qdq")
    name = next(node for node in model.graph.node if node.op_type == "QuantizeLinear").input[
        position
    ]
    (tensor,) = (tensor for tensor in model.graph.initializer if tensor.name == name)
    tensor.CopyFrom(
        numpy_helper.from_array(np.asarray(change(numpy_helper.to_array(tensor))), name)
    )
    assert any(rule in line for line in broken_rules(model))


def test_the_cpus_form_is_no_graph_for_tensorrt():
    assert any("not a standard operator" in line for line in broken_rules(load("san", "int8")))
