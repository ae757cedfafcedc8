"""The GPU back end: every step of a frame in one CUDA graph."""

import ctypes
import itertools
import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
from cuda.bindings import driver as cu

from cupdisc.backends.interface import CLOSE_UP, Detection, NetworkOutputs, Survey, locator_circle
from cupdisc.bundle import Bundle, NetworkName
from cupdisc.cuda.driver import Gpu, call
from cupdisc.cuda.frames import FrameFeed
from cupdisc.cuda.kernel import FrameStruct, SampleKernel, describe_view
from cupdisc.cuda.memory import DeviceBuffer, pinned_array
from cupdisc.geometry.sampling import Frame, View
from cupdisc.geometry.shapes import Circle, Floats

_ALIGNMENT = 256
"""TensorRT wants each tensor's address to be a multiple of this."""

_PASSES = {"survey": 0, "locator-wide": 0, "locator-near": 1}
"""How many of the locator's passes place a network's view, if not both."""


class Engine(Protocol):
    def enqueue(self, view: int, outputs: Mapping[str, int], stream: int) -> None:
        """Queue one inference, in a way that a graph can capture.

        `view` and `outputs` are device addresses, the latter by their tensors' names in the graph.
        """


@dataclass(frozen=True)
class _Analysed(Detection):
    analysis: NetworkOutputs


@dataclass(frozen=True)
class _Surveyed(Survey):
    frame: Frame
    detection: _Analysed


class CudaBackend:
    """`steps` holds each step of a frame by name; calling one queues it on `stream`."""

    def __init__(
        self, gpu: Gpu, bundle: Bundle, engines: Mapping[NetworkName, Engine], runner: str
    ) -> None:
        self.gpu, self.device = gpu, f"{gpu.name} ({runner})"
        self._lock = threading.Lock()
        with gpu.current():
            self.stream = int(call(cu.cuStreamCreate, cu.CUstream_flags.CU_STREAM_NON_BLOCKING))
            gpu.free_with(self, cu.cuStreamDestroy, self.stream)
            self._feed = FrameFeed(gpu, self.stream)
            self.steps = self._plan(bundle, engines)
            self._set_frame(Frame(np.zeros((8, 8, 3), np.uint8)))
            self.enqueue_steps()  # an engine finishes its set-up on its first run, outside capture
            call(cu.cuStreamSynchronize, self.stream)
            self.launch = self.capture(self.enqueue_steps)

    def survey(self, frame: Frame) -> Survey:
        """The one graph runs every network, so the later steps of most frames cost nothing."""
        return self._run(frame, None)

    def locate(
        self, frame: Frame, guess: Circle | None = None, survey: Survey | None = None
    ) -> Detection:
        if not (isinstance(survey, _Surveyed) and survey.frame is frame):
            survey = self._run(frame, guess)
        return survey.detection

    def analyse(self, frame: Frame, detection: Detection) -> NetworkOutputs:
        assert isinstance(detection, _Analysed)
        return detection.analysis

    def enqueue_steps(self) -> None:
        for step in self.steps.values():
            step()

    def capture(self, enqueue: Callable[[], object]) -> Callable[[], object]:
        """Record what `enqueue` queues as a graph, and return the function that launches it."""
        mode = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        call(cu.cuStreamBeginCapture, self.stream, mode)
        try:
            enqueue()
        finally:
            graph = call(cu.cuStreamEndCapture, self.stream)
        self.gpu.free_with(self, cu.cuGraphDestroy, graph)
        runnable = call(cu.cuGraphInstantiate, graph, 0)
        self.gpu.free_with(self, cu.cuGraphExecDestroy, runnable)
        return partial(call, cu.cuGraphLaunch, runnable, self.stream)

    def _run(self, frame: Frame, guess: Circle | None) -> _Surveyed:
        with self._lock, self.gpu.current():
            self._set_frame(frame, guess)
            self.launch()
            call(cu.cuStreamSynchronize, self.stream)
            results = {
                source: {name: values.copy() for name, values in outputs.items()}
                for source, outputs in self._results.items()
            }
        guess = guess or locator_circle(frame.surround, results["locator-wide"])[1]
        presence, disc = locator_circle(guess, results["locator-near"])
        analysis = NetworkOutputs.of(disc, results)
        views = results["views"]
        detection = _Analysed(presence, disc, guess, views["close-up"], results["gate"], analysis)
        return _Surveyed(views["survey"], results["survey"], frame, detection)

    def _set_frame(self, frame: Frame, guess: Circle | None = None) -> None:
        self._frame[:] = np.frombuffer(bytes(self._feed.describe(frame, guess)), np.uint8)

    def _plan(
        self, bundle: Bundle, engines: Mapping[NetworkName, Engine]
    ) -> dict[str, Callable[[], object]]:
        """Allocate every buffer. The results share one, so that one copy brings them all back."""
        networks = bundle.description.networks
        kept = {"close-up": CLOSE_UP, "survey": networks["survey"].view}
        shapes: dict[tuple[str, str], tuple[int, ...]] = {
            (name, output): shape[1:]
            for name in bundle.networks
            for output, shape in networks[name].outputs.items()
        }
        shapes |= {("views", name): (3, view.rows, view.columns) for name, view in kept.items()}
        sizes = (_ALIGNMENT * math.ceil(4 * math.prod(s) / _ALIGNMENT) for s in shapes.values())
        *offsets, size = itertools.accumulate(sizes, initial=0)
        self._frame, on_host = pinned_array(ctypes.sizeof(FrameStruct)), pinned_array(size)
        self._buffers = [DeviceBuffer(self._frame.size), DeviceBuffer(size)]
        frame, on_device = (buffer.address for buffer in self._buffers)
        self._results: dict[str, dict[str, Floats]] = {}
        addresses = {}
        for (source, name), offset in zip(shapes, offsets, strict=True):
            result = np.ndarray(shapes[source, name], np.float32, on_host, offset)
            self._results.setdefault(source, {})[name] = result
            addresses[source, name] = on_device + offset
        circles = [addresses[name, "circle"] for name in ("locator-wide", "locator-near")]
        kernel, stream = SampleKernel(self.gpu), self.stream
        copy_in = partial(
            call, cu.cuMemcpyHtoDAsync, frame, self._frame.ctypes.data, self._frame.size, stream
        )
        steps: dict[str, Callable[[], object]] = {"copy in": copy_in}
        homes = {
            (CLOSE_UP, 2): addresses["views", "close-up"],
            (kept["survey"], 0): addresses["views", "survey"],
        }
        sampled = set()

        def sample(name: str, view: View, passes: int) -> int:
            """The address of a view that is placed by that many of the locator's passes."""
            if (key := (view, passes)) not in homes:
                self._buffers.append(DeviceBuffer(4 * 3 * view.rows * view.columns))
                homes[key] = self._buffers[-1].address
            if key not in sampled:
                sampled.add(key)
                blocks = view.detail if passes == len(circles) else 0
                parameters = describe_view(view, blocks, frame, circles[:passes], homes[key])
                steps[f"sample for {name}"] = partial(kernel.launch, parameters, stream)
            return homes[key]

        for name in bundle.networks:  # the locator's two passes come first
            view = sample(name, networks[name].view, _PASSES.get(name, 2))
            outputs = {
                tensor: addresses[name, output] for output, tensor in networks[name].tensors.items()
            }
            steps[name] = partial(engines[name].enqueue, view, outputs, stream)
        sample("close-up", CLOSE_UP, 2)
        steps["copy out"] = partial(
            call, cu.cuMemcpyDtoHAsync, on_host.ctypes.data, on_device, size, stream
        )
        return steps
