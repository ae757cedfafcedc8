"""The CPU back end: OpenCV samples the views and ONNX Runtime runs the networks."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# ONNX Runtime reports its use to Microsoft unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

from cupdisc.backends.interface import (
    CLOSE_UP,
    Detection,
    NetworkOutputs,
    Outputs,
    Survey,
    locator_circle,
)
from cupdisc.bundle import DESCRIPTION, MEASURING, OPTIONAL, Bundle, Form, Network, NetworkName
from cupdisc.errors import BundleError
from cupdisc.geometry.sampling import DiscViews, Frame, View, as_input, sample
from cupdisc.geometry.shapes import Circle, Floats

onnxruntime.disable_telemetry_events()  # for a program that imported it first

Infer = Callable[[Floats], Outputs]
"""A network: from (batch, 3, rows, columns) float32 views to its outputs."""


@dataclass(frozen=True)
class _Sampled(Detection):
    views: DiscViews


class CpuBackend:
    """A teacher's back end may have the locator alone, and then only `locate` works."""

    device = "cpu"

    def __init__(
        self, views: Mapping[NetworkName, View], networks: Mapping[NetworkName, Infer]
    ) -> None:
        self.views, self.networks = views, networks
        self._analysing = [name for name in (*MEASURING, *OPTIONAL) if name in views]
        self._reach = max(
            CLOSE_UP.reach, *(views.get(n, CLOSE_UP).reach for n in ("gate", *self._analysing))
        )

    @classmethod
    def load(cls, bundle: Bundle, form: Form, threads: int = 1) -> "CpuBackend":
        networks = {
            name: open_graph(bundle.graph(name, form), threads, bundle.description.networks[name])
            for name in bundle.networks
        }
        return cls({name: bundle.view(name) for name in bundle.networks}, networks)

    def survey(self, frame: Frame) -> Survey:
        view = as_input(sample(frame, self.views["survey"], frame.surround.placement))
        return Survey(view, self.run("survey", view))

    def locate(
        self, frame: Frame, guess: Circle | None = None, survey: Survey | None = None
    ) -> Detection:
        def search(name: NetworkName, around: Circle) -> tuple[float, Circle]:
            view = as_input(sample(frame, self.views[name], around.placement))
            return locator_circle(around, self.run(name, view))

        # A frame that is tracked in a video is seldom analysed, and needs only its close-up.
        reach = CLOSE_UP.reach if guess and survey else self._reach
        guess = guess or search("locator-wide", frame.surround)[1]
        presence, disc = search("locator-near", guess)
        views = DiscViews(frame, disc, reach)
        gate = self.run("gate", views[self.views["gate"]]) if "gate" in self.networks else {}
        return _Sampled(presence, disc, guess, views[CLOSE_UP], gate, views)

    def analyse(self, frame: Frame, detection: Detection) -> NetworkOutputs:
        assert isinstance(detection, _Sampled)
        found = {n: self.run(n, detection.views[self.views[n]]) for n in self._analysing}
        return NetworkOutputs.of(detection.disc, found)

    def run(self, name: NetworkName, view: Floats) -> Outputs:
        """One network on one view. Neither the view nor the outputs have a batch axis."""
        return {key: values[0] for key, values in self.networks[name](view[None]).items()}


def session_options(threads: int = 1) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # a failure is raised, so it need not be printed too
    # The other sessions' idle workers would spin against the one that is running.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Run TensorRT's Q/DQ form as written: fused, its 8-bit weights overflow on x86 without VNNI.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    return options


def open_graph(path: Path, threads: int = 1, described: Network | None = None) -> Infer:
    options = session_options(threads)
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's exceptions share no other base
        raise BundleError(f"ONNX Runtime cannot load {path}: {error}") from error
    return as_network(session, path, described)


def as_network(session: Any, path: Path, described: Network | None) -> Infer:
    """With a description, the graph is checked against it, and its outputs take its names."""
    tensors = described.tensors if described else {o.name: o.name for o in session.get_outputs()}
    ends = {end.name: tuple(end.shape) for end in (*session.get_inputs(), *session.get_outputs())}
    if described and ends != {"view": (1, 3, described.view.rows, described.view.columns)} | {
        tensors[name]: shape for name, shape in described.outputs.items()
    }:
        raise BundleError(f"{path} is not the network that {DESCRIPTION} describes")
    wanted = list(tensors.values())

    def infer(view: Floats) -> Outputs:
        return dict(zip(tensors, session.run(wanted, {"view": view}), strict=True))

    return infer
