"""The least time that a bundle's networks could take: their multiply-adds at one core's peak."""

import math
import timeit
from collections.abc import Sequence
from functools import partial

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from cupdisc.bundle import Bundle, NetworkName

SIDES = (256, 512, 1024)
"""Of the square matrices whose product sets the peak. The best one counts."""


class Arithmetic:
    """`peaks` is multiply-adds a millisecond, in "int8" and "fp32"."""

    def __init__(self, bundle: Bundle) -> None:
        self.peaks = {kind: max(_rate(kind, side) for side in SIDES) for kind in ("int8", "fp32")}
        self._networks = bundle.description.networks
        self._counts = {
            name: multiply_adds(onnx.load(bundle.graph(name, "fp32"))) for name in bundle.networks
        }

    def screening(self, names: Sequence[NetworkName] = ()) -> float:
        """Milliseconds for one run of each (by default, of all), at the default precision."""
        return sum(
            self._counts[name] / self.peaks[self._networks[name].form_for("int8")]
            for name in names or list(self._counts)
        )

    def in_float(self, names: Sequence[NetworkName] = ()) -> float:
        return sum(self._counts[name] for name in names or list(self._counts)) / self.peaks["fp32"]

    def training(self, names: Sequence[NetworkName]) -> float:
        """For one sample. The backward pass is twice the forward one."""
        return 3 * self.in_float(names)


def multiply_adds(model: onnx.ModelProto) -> int:
    """Of the convolutions and matrix products."""
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer} | {
        value.name: [side.dim_value for side in value.type.tensor_type.shape.dim]
        for value in (*graph.input, *graph.value_info, *graph.output)
    }
    total = 0
    for node in graph.node:
        if node.op_type == "Conv":
            total += math.prod(shapes[node.output[0]]) * math.prod(shapes[node.input[1]][1:])
        elif node.op_type in ("MatMul", "Gemm"):
            total += math.prod(shapes[node.output[0]]) * shapes[node.input[0]][-1]
    return total


def _rate(kind: str, side: int) -> float:
    operator, given, weights, result = {
        "int8": ("MatMulInteger", np.uint8, np.int8, onnx.TensorProto.INT32),
        "fp32": ("MatMul", np.float32, np.float32, onnx.TensorProto.FLOAT),
    }[kind]
    matrix = np.ones((side, side), given)
    graph = helper.make_graph(
        [helper.make_node(operator, ["a", "b"], ["c"])],
        kind,
        [helper.make_tensor_value_info("a", helper.np_dtype_to_tensor_dtype(matrix.dtype), None)],
        [helper.make_tensor_value_info("c", result, None)],
        [numpy_helper.from_array(matrix.astype(weights), "b")],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    seconds = min(timeit.repeat(partial(session.run, None, {"a": matrix}), number=1, repeat=20))
    return side**3 / seconds / 1e3
