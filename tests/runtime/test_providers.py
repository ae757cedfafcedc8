"""ONNX Runtime's execution providers as the device. `.ci/openvino` runs this with a real one."""

import pickle

import cv2
import onnxruntime
import pytest

from cupdisc import CupdiscError, DeviceError, Screener
from cupdisc.backends import provider
from cupdisc.inputs.photo import SAMPLE

INSTALLED = onnxruntime.get_available_providers()
PLAIN = "CPUExecutionProvider"


def needs(name):
    return pytest.mark.skipif(f"{name}ExecutionProvider" not in INSTALLED, reason=f"no {name}")


@pytest.mark.parametrize(
    ("device", "precision"),
    [
        (PLAIN.lower(), None),
        pytest.param("openvino", None, marks=needs("OpenVINO")),
        pytest.param("openvino", "int8", marks=needs("OpenVINO")),
        pytest.param("OpenVINO:device_type=CPU; num_streams=1", "fp16", marks=needs("OpenVINO")),
    ],
)
def test_a_provider_gives_the_cpus_result(retina, clean, device, precision):
    screener = Screener(device=device, precision=precision)
    assert screener.precision == (precision or "fp32")
    assert "ExecutionProvider" in screener.device
    i420 = cv2.cvtColor(retina[:1400, :1400], cv2.COLOR_RGB2YUV_I420)
    results = [*screener.screen_many([retina, SAMPLE] * 3, 3), screener.screen(i420, layout="i420")]
    assert [each.vcdr for each in results] == pytest.approx([clean.vcdr] * 7, abs=0.02)
    assert pickle.loads(pickle.dumps(screener)).device == screener.device


@pytest.mark.parametrize(
    ("device", "message"),
    [
        ("abacus", f"no device 'abacus'.*{PLAIN}"),
        (f"{PLAIN}:fast", "OPTION=VALUE"),
        pytest.param("openvino:device_type=ABACUS", "OpenVINO", marks=needs("OpenVINO")),
    ],
)
def test_a_provider_that_cannot_serve_is_named_and_the_cpu_does_not_step_in(device, message):
    with pytest.raises(CupdiscError, match=message):
        Screener(device=device)


def test_a_provider_that_takes_no_layer_is_refused(monkeypatch):
    session = onnxruntime.InferenceSession
    monkeypatch.setattr(session, "get_provider_graph_assignment_info", lambda _: [], raising=False)
    with pytest.raises(DeviceError, match="no layer"):
        Screener(device=PLAIN)


def off_by_a_tenth(network):
    return lambda view: {name: 1.1 * values for name, values in network(view).items()}


def failing(network):
    return lambda view: network(view[0])


@pytest.mark.parametrize(
    ("spoil", "message"), [(off_by_a_tenth, "differs from the CPU"), (failing, "failed")]
)
def test_a_provider_that_answers_wrongly_is_refused(monkeypatch, spoil, message):
    as_network = provider.as_network
    monkeypatch.setattr(provider, "as_network", lambda *given: spoil(as_network(*given)))
    with pytest.raises(DeviceError, match=f"{PLAIN} {message}"):
        Screener(device=PLAIN)


@needs("OpenVINO")
def test_the_command_line_names_the_provider(cupdisc):
    done = cupdisc("screen", SAMPLE, "--device", "openvino")
    assert "measured" in done.stdout
    assert "fp32 on OpenVINOExecutionProvider" in done.stderr
