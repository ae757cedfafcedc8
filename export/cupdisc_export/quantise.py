"""The two INT8 forms of a graph, from one calibration."""

import copy
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

from cupdisc.bundle import Form
from cupdisc.geometry.shapes import Floats
from cupdisc_export.calibration import Ranges
from cupdisc_export.graphs import trunk_nodes
from cupdisc_export.half import half_nodes, in_half

_SAME_RANGE = ("Resize", "MaxPool")
"""These keep their input's scale, so that TensorRT can run them on int8 values as they are."""


def int8_forms(
    model: onnx.ModelProto, trunk: str, ranges: Ranges, in_float: Collection[str] = ()
) -> dict[Form, onnx.ModelProto]:
    """The trunk in INT8, but for the nodes that `in_float` names."""
    return {
        "int8-qdq": for_tensorrt(model, trunk, ranges, in_float),
        "int8": for_cpu(model, trunk, ranges, in_float),
    }


def for_cpu(
    model: onnx.ModelProto, trunk: str, ranges: Ranges, in_float: Collection[str] = ()
) -> onnx.ModelProto:
    """uint8 activations and 7-bit weights.

    Without VNNI, x86 adds pairs of products in 16 bits, which 8-bit weights would overflow.
    """
    overrides = {
        name: [{"rmin": np.float32(low), "rmax": np.float32(high)}]
        for name, (low, high) in ranges.items()
    }
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "int8.onnx")
        quantize_static(
            copy.deepcopy(model),
            path,
            _BlankView(model),
            quant_format=QuantFormat.QOperator,
            per_channel=True,
            reduce_range=True,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            nodes_to_quantize=[node.name for node in trunk_nodes(model, trunk)],
            nodes_to_exclude=list(in_float),
            extra_options={"WeightSymmetric": True, "TensorQuantOverrides": overrides},
        )
        quantised = onnx.load(path)
    floats = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    tensors = {tensor.name: tensor for tensor in quantised.graph.initializer}
    for node in quantised.graph.node:
        if node.op_type == "QLinearConv":
            weights, scales = tensors[node.input[3]], numpy_helper.to_array(tensors[node.input[4]])
            steps = floats[weights.name.removesuffix("_quantized")] / scales[:, None, None, None]
            weights.CopyFrom(numpy_helper.from_array(round_kernels(steps), weights.name))
    return quantised


def round_kernels(steps: Floats) -> NDArray[np.int8]:
    """Round (outputs, inputs, rows, columns) weights to 7 bits, keeping each kernel's sum.

    Features vary slowly, so a kernel's summed rounding error acts as a bias on the whole view. The
    weights that were nearest to a tie are rounded the other way until that sum is under a half.
    """
    kernels = steps.reshape(*steps.shape[:2], -1)
    rounded = kernels.round()
    lost = (kernels - rounded).sum(-1, keepdims=True).round()
    ranks = ((rounded - kernels) * np.sign(lost)).argsort(-1, kind="stable").argsort(-1)
    rounded += np.sign(lost) * (ranks < abs(lost))
    return rounded.clip(-64, 64).astype(np.int8).reshape(steps.shape)


def for_tensorrt(
    model: onnx.ModelProto, trunk: str, ranges: Ranges, in_float: Collection[str] = ()
) -> onnx.ModelProto:
    """The trunk with Q/DQ pairs, and the rest of the FP16 form's nodes in float16."""
    names = {node.name for node in trunk_nodes(model, trunk)}.difference(in_float)
    return with_pairs(in_half(model, half_nodes(model, trunk) - names), names, ranges)


def with_pairs(model: onnx.ModelProto, names: Collection[str], ranges: Ranges) -> onnx.ModelProto:
    """Symmetric int8 Q/DQ pairs before these nodes.

    The pairs are placed here, since ONNX Runtime's quantiser takes both of a sum's inputs or none.
    The weights stay in float, and so shared with the other forms.
    """
    quantised = copy.deepcopy(model)
    graph = quantised.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    makers = {name: node for node in graph.node for name in node.output}
    nodes: list[onnx.NodeProto] = []
    scaled = set()

    def peak(name: str) -> Any:
        if name in constants:
            return abs(constants[name]).max((1, 2, 3))
        if name in makers and makers[name].name in names and makers[name].op_type in _SAME_RANGE:
            return peak(makers[name].input[0])
        return max(map(abs, ranges[name]))

    def through_int8(name: str) -> str:
        """Each reader gets a pair of its own, and all of a tensor's pairs have one scale."""
        scale, zero, place = f"{name}.scale", f"{name}.zero", f"{name}.{len(nodes)}"
        if name not in scaled:
            scaled.add(name)
            steps = np.asarray(np.maximum(peak(name), 1e-6) / 127, np.float32)
            graph.initializer.append(numpy_helper.from_array(steps, scale))
            graph.initializer.append(numpy_helper.from_array(np.zeros_like(steps, np.int8), zero))
        axis: dict[str, Any] = {"axis": 0} if name in constants else {}
        for kind, source, target in (
            ("QuantizeLinear", name, f"{place}.q"),
            ("DequantizeLinear", f"{place}.q", f"{place}.dq"),
        ):
            nodes.append(helper.make_node(kind, [source, scale, zero], [target], target, **axis))
        return f"{place}.dq"

    for node in copy.deepcopy(graph).node:
        for index in _int8_inputs(node, makers, constants) if node.name in names else ():
            node.input[index] = through_int8(node.input[index])
        nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)
    return quantised


def _int8_inputs(
    node: onnx.NodeProto, makers: Mapping[str, onnx.NodeProto], constants: Collection[str]
) -> list[int]:
    """Which of a node's inputs get a Q/DQ pair.

    TensorRT fuses a sum into the convolution before it only if the shortcut is in int8 and the
    convolution's own output is not. Upsampled maps are in int8 on both sides of their `Resize`.
    """
    if node.op_type == "Conv":
        return [0, 1]
    if node.op_type in _SAME_RANGE:
        return [0]
    if node.op_type == "Add" and not any(name in constants for name in node.input):
        from_conv = [name in makers and makers[name].op_type == "Conv" for name in node.input]
        return [1 - from_conv.index(True)] if any(from_conv) else [0, 1]
    return []


class _BlankView:
    """The quantiser insists on a calibration pass of its own, whose ranges are all overridden."""

    def __init__(self, model: onnx.ModelProto) -> None:
        shape = [axis.dim_value for axis in model.graph.input[0].type.tensor_type.shape.dim]
        self.feeds = [{"view": np.zeros(shape, np.float32)}]

    def get_next(self) -> object:
        return self.feeds.pop() if self.feeds else None
