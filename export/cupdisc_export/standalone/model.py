"""The standalone file: the runtime's own `Pipeline.screen`, traced on a symbolic frame."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

import onnx
from onnx import TensorProto, helper

from cupdisc import __version__
from cupdisc.backends.cpu import CpuBackend, Infer
from cupdisc.backends.interface import Outputs
from cupdisc.bundle import Bundle, NetworkName
from cupdisc.clinical.reasons import Reason
from cupdisc.geometry.sampling import Frame
from cupdisc.inputs.photo import Photo
from cupdisc.pipeline import Pipeline
from cupdisc.screener import Screener
from cupdisc_export.standalone.lowering import lower
from cupdisc_export.standalone.outputs import CODES, encode
from cupdisc_export.standalone.stand_ins import STAND_INS, Window
from cupdisc_export.standalone.symbols import BYTE, FLOAT, INPUT, NETWORK
from cupdisc_export.standalone.tracer import Tracer

OPSET, IR_VERSION = 17, 8

TERMS = (
    "These weights have the terms of the photos in `trained_on` and of the bundles in "
    "`descends_from`. The bundle that comes with cupdisc, and any that descends from it, is for "
    "non-commercial research only. cupdisc is not a certified medical device."
)


def standalone(screener: Screener) -> onnx.ModelProto:
    """What this screener does to an RGB array, with its bundle, precision and other settings."""
    bundle, precision = screener.bundle, screener.precision
    tracer = Tracer(STAND_INS)
    (frame,) = tracer.graph.record(INPUT, [], [(BYTE, (None, None, 3))], name="frame")
    pixels: Any = Window.on(frame)
    photo = Photo(pixels.shape[1], pixels.shape[0], Frame(pixels))
    networks: dict[NetworkName, Infer] = {
        name: partial(_infer, bundle, name) for name in bundle.networks
    }
    backend = CpuBackend({name: bundle.view(name) for name in bundle.networks}, networks)
    pipeline = replace(screener.pipeline, backend=backend)
    rays = bundle.description.networks["san"].outputs["radii"][-1]
    traced = tracer.trace(lambda: encode(pipeline.screen(photo)[0], rays))
    outputs = {
        name: tracer.graph.symbol(values).cast(TensorProto.INT32 if name in CODES else FLOAT)
        for name, values in traced.items()
    }
    graph = lower(
        pipeline.model,
        helper.make_tensor_value_info("frame", BYTE, ("rows", "columns", 3)),
        outputs,
        {name: _standard(onnx.load(bundle.graph(name, precision)).graph) for name in networks},
    )
    model = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="cupdisc",
        producer_version=__version__,
        doc_string="From an RGB fundus photo to its cup-to-disc ratio. Read `status` first.",
    )
    helper.set_model_props(model, _metadata(pipeline))
    onnx.checker.check_model(model)
    return model


def _infer(bundle: Bundle, name: NetworkName, view: Any) -> Outputs:
    described = bundle.description.networks[name]
    shapes = [(FLOAT, shape) for shape in described.outputs.values()]
    tensors = tuple(described.tensors.values())
    found = view.graph.record(NETWORK, [view], shapes, name=name, tensors=tensors)
    return dict(zip(described.outputs, found, strict=True))


def _standard(network: onnx.GraphProto) -> onnx.GraphProto:
    """Each of ONNX Runtime's own `QLinear` operators as the standard ones that it fuses into it."""
    nodes = []
    for node in network.node:
        if not node.domain:
            nodes.append(node)
            continue
        (output,), inputs = node.output, list(node.input)
        floats = [f"{output}/{start}" for start in range(0, len(inputs) - 2, 3)]
        for index, name in enumerate(floats):
            nodes.append(helper.make_node("DequantizeLinear", inputs[3 * index :][:3], [name]))
        nodes.append(
            helper.make_node(node.op_type.removeprefix("QLinear"), floats, [f"{output}/f"])
        )
        nodes.append(helper.make_node("QuantizeLinear", [f"{output}/f", *inputs[-2:]], [output]))
    return helper.make_graph(
        nodes, network.name, network.input, network.output, network.initializer
    )


def _metadata(pipeline: Pipeline) -> dict[str, str]:
    described = pipeline.bundle.description
    sets = {name for network in described.networks.values() for name in network.trained_on}
    sentences = {code: Reason(code).sentence for code in CODES["reason"] if code}
    return {
        "model": pipeline.model,
        "grading": pipeline.grading,
        "orientation": pipeline.orientation,
        "codes": json.dumps(CODES),
        "sentences": json.dumps(sentences),
        "trained_on": json.dumps(sorted(sets)),
        "descends_from": json.dumps(described.descends_from),
        "terms": TERMS,
    }
