"""Any other execution provider of ONNX Runtime: it runs the networks, and the CPU samples."""

import threading
from pathlib import Path
from typing import Any

import onnxruntime

from cupdisc.backends.cpu import CpuBackend, Infer, as_network, session_options
from cupdisc.backends.interface import Outputs
from cupdisc.backends.parity import require_parity
from cupdisc.bundle import Bundle, Form, Precision
from cupdisc.errors import CupdiscError, DeviceError
from cupdisc.geometry.shapes import Floats

SUFFIX = "ExecutionProvider"


def open_provider(bundle: Bundle, device: str, precision: Precision, threads: int) -> CpuBackend:
    """`device` is `NAME` or `NAME:OPTION=VALUE;...`. It serves no photo until it passes a check."""
    name, _, listed = device.partition(":")
    provider, options = _find(name), _options(listed)
    form: Form = "int8-qdq" if precision == "int8" else precision  # in standard operators alone
    paths = {network: bundle.graph(network, form) for network in bundle.networks}
    sessions = {each: _session(path, provider, options, threads) for each, path in paths.items()}
    if not any(_takes_part(session, provider) for session in sessions.values()):
        raise DeviceError(f"{provider} can run no layer of these networks in {precision}")
    described = bundle.description.networks
    backend = CpuBackend(
        {network: bundle.view(network) for network in sessions},
        {
            network: _guarded(as_network(session, paths[network], described[network]), provider)
            for network, session in sessions.items()
        },
    )
    backend.device = provider + (f" ({listed})" if listed else "")
    require_parity(backend, bundle, "try another precision or other options")
    return backend


def _find(name: str) -> str:
    """The provider's full name, from that or from its first part, in any case."""
    available: list[str] = onnxruntime.get_available_providers()
    for provider in available:
        if name.lower() in (provider.lower(), provider.removesuffix(SUFFIX).lower()):
            return provider
    raise DeviceError(
        f"no device {name!r}: give auto, cpu, cuda, or an execution provider of the installed "
        f"ONNX Runtime ({', '.join(available)}). Others come in builds such as onnxruntime-openvino"
    )


def _options(listed: str) -> dict[str, str]:
    pairs = [each.partition("=") for each in listed.split(";") if each.strip()]
    if not all(key.strip() and sign for key, sign, _ in pairs):
        raise CupdiscError(f"a provider's options are OPTION=VALUE;OPTION=VALUE, not {listed!r}")
    return {key.strip(): value.strip() for key, _, value in pairs}


def _session(path: Path, provider: str, options: dict[str, str], threads: int) -> Any:
    """Left to itself, ONNX Runtime would go on with the CPU alone if the provider fails."""
    settings = session_options(threads)
    settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    try:
        session = onnxruntime.InferenceSession(
            path, settings, providers=[(provider, options)], enable_fallback=False
        )
    except Exception as error:  # ONNX Runtime's exceptions share no other base
        raise DeviceError(f"{provider} cannot load {path.name}: {error}") from error
    if provider not in session.get_providers():
        raise DeviceError(f"{provider} does not start; check its options, drivers and libraries")
    session.disable_fallback()
    return session


def _takes_part(session: Any, provider: str) -> bool:
    """The CPU runs the layers that a provider does not take. Sessions tell which from 1.24 on."""
    if not hasattr(session, "get_provider_graph_assignment_info"):
        return True
    return any(part.ep_name == provider for part in session.get_provider_graph_assignment_info())


def _guarded(network: Infer, provider: str) -> Infer:
    """Some providers, such as DirectML, allow a session one run at a time."""
    lock = threading.Lock()

    def infer(view: Floats) -> Outputs:
        try:
            with lock:
                return network(view)
        except Exception as error:
            raise DeviceError(f"{provider} failed: {error}") from error

    return infer
