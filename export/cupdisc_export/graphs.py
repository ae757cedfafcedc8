"""A PyTorch module as a float32 ONNX graph."""

import re
import tempfile
import warnings
from pathlib import Path

import onnx
import onnxruntime
import torch
from polygraphy.backend.onnx import fold_constants
from polygraphy.logger import G_LOGGER

from cupdisc.backends.cpu import Infer, session_options
from cupdisc_train.tasks import Graph

OPSET = 17


def to_onnx(graph: Graph) -> onnx.ModelProto:
    """Static shapes, with batch normalisation and every constant folded."""
    view = torch.zeros(1, 3, graph.view.rows, graph.view.columns)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.simplefilter(
            "ignore"
        )  # that this exporter is the old one; the new starts at opset 18
        path = Path(scratch, "graph.onnx")
        torch.onnx.export(
            graph.module,
            (view,),
            path,
            input_names=["view"],
            output_names=list(graph.outputs),
            opset_version=OPSET,
            dynamo=False,
        )
        with G_LOGGER.verbosity(G_LOGGER.ERROR):
            model: onnx.ModelProto = fold_constants(onnx.load(path))
    del model.graph.value_info[:]
    return model


def trunk_nodes(model: onnx.ModelProto, trunk: str) -> list[onnx.NodeProto]:
    return [node for node in model.graph.node if re.match(trunk, node.name)]


def open_model(model: onnx.ModelProto) -> Infer:
    """A graph in memory, run on one thread as the runtime runs its file."""
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), session_options(), providers=["CPUExecutionProvider"]
    )
    names = [output.name for output in model.graph.output]
    return lambda view: dict(zip(names, session.run(names, {"view": view}), strict=True))
