"""A bundle: a folder of ONNX files and the JSON that describes them. See docs/bundles.md."""

import hashlib
import json
import logging
import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec

from cupdisc import migration
from cupdisc.clinical.fitted import Fitted
from cupdisc.errors import BundleError, CupdiscError
from cupdisc.geometry.sampling import View

FORMAT = 2
DESCRIPTION = "bundle.json"
NAME_PATTERN = r"\A\w[\w.-]*\Z"
DEFAULT = Path(__file__).with_name("default_bundle")

NetworkName = Literal["locator-wide", "locator-near", "san", "csar", "gate", "survey", "glaucoma"]
Precision = Literal["int8", "fp16", "fp32"]
Form = Literal["int8", "fp16", "fp32", "int8-qdq"]
"""A precision, or INT8 as TensorRT wants it."""

NETWORKS: tuple[NetworkName, ...] = get_args(NetworkName)
OPTIONAL: tuple[NetworkName, ...] = ("glaucoma",)
"""It learns from diagnoses, which not every maker has."""

MEASURING: tuple[NetworkName, ...] = ("san", "csar")
PRECISIONS: tuple[Precision, ...] = get_args(Precision)
FORMS: tuple[Form, ...] = get_args(Form)

OUTPUTS: dict[NetworkName, tuple[str, ...]] = {
    "locator-wide": ("circle",),
    "locator-near": ("circle",),
    "san": ("radii",),
    "csar": ("ratios",),
    "gate": ("quality", "faults", "nasal"),
    "survey": ("stretch", "discs", "nasal"),
    "glaucoma": ("odds",),
}
"""The outputs that the runtime reads."""


@dataclass(frozen=True)
class Network:
    """`outputs` has each output's shape; `gradings` names the entries of their second axis.

    A network that is not `quantised` has no INT8 files, and runs in float when INT8 is asked for.
    `crop` is the fixed side in pixels, if any, that it was trained on: see `evaluate --protocol`.
    `settings` is its recipe's `network` table, from which `adapt` builds it again.
    `renamed` has the graph's own name for any output that the graph calls otherwise.
    """

    view: View
    outputs: dict[str, tuple[int, ...]]
    gradings: tuple[str, ...]
    trained_on: dict[str, int]
    quantised: bool
    verified: bool
    crop: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)

    @property
    def tensors(self) -> dict[str, str]:
        """Each output's name in the graph."""
        return {name: self.renamed.get(name, name) for name in self.outputs}

    def form_for(self, form: Form) -> Form:
        in_float: dict[Form, Form] = {"int8": "fp32", "int8-qdq": "fp16"}
        return form if self.quantised else in_float.get(form, form)

    @property
    def forms(self) -> list[Form]:
        return [form for form in FORMS if self.form_for(form) == form]


@dataclass(frozen=True)
class Thresholds:
    """Where the pipeline's decisions fall. docs/retakes.md explains each."""

    min_presence: float = 0.5
    min_quality: float = 0.78
    min_disc_pixels: float = 24.0
    min_colour: float = 0.04
    max_two_discs: float = 0.5
    max_sideways: float = 0.9
    max_overhang: float = 0.03
    max_disagreement: float = 0.2
    max_centre_gap: float = 0.15
    min_stretch: float = 1.1
    min_eye: float = 0.99


@dataclass(frozen=True)
class Description:
    """`digest` hashes all the rest, which in turn holds every file's hash."""

    format: int
    name: Annotated[str, msgspec.Meta(pattern=NAME_PATTERN)]
    default_grading: str
    thresholds: Thresholds
    networks: dict[NetworkName, Network]
    descends_from: tuple[str, ...] = ()
    fitted: Fitted = field(default_factory=Fitted)
    validation: dict[str, float] = field(default_factory=dict)
    sha256: dict[str, str] = field(default_factory=dict)
    digest: str = ""


def graph_file(network: NetworkName, form: Form) -> str:
    return f"{network}.{form}.onnx"


def weights_file(network: NetworkName) -> str:
    """The float weights, which every form but the CPU's INT8 shares as external data."""
    return f"{network}.weights"


def trainable_file(network: NetworkName) -> str:
    """The weights as training left them, which only `adapt` reads."""
    return f"{network}.safetensors"


@dataclass(frozen=True)
class Bundle:
    """`lender` has the files of the networks that a bundle of format 1 lacks."""

    folder: Path
    description: Description
    lender: "Bundle | None" = None

    @cached_property
    def identity(self) -> str:
        digest = "+".join(each.description.digest[:8] for each in (self, self.lender) if each)
        verified = all(network.verified for network in self.description.networks.values())
        return f"{self.description.name}-{digest}" + ("" if verified else "-unverified")

    @property
    def networks(self) -> tuple[NetworkName, ...]:
        """Those of `NETWORKS` that it has, in that order."""
        return tuple(name for name in NETWORKS if name in self.description.networks)

    @property
    def gradings(self) -> tuple[str, ...]:
        return self.description.networks["san"].gradings

    def choose_grading(self, name: str | None) -> str:
        grading = self.description.default_grading if name is None else name.lower()
        if grading not in self.gradings:
            raise CupdiscError(
                f"no grading {name!r} in this bundle; it has {', '.join(self.gradings)}"
            )
        return grading

    def view(self, network: NetworkName) -> View:
        return self.description.networks[network].view

    def graph(self, network: NetworkName, form: Form) -> Path:
        """The path of an ONNX file, once it and its weights are known to be intact."""
        form = self.description.networks[network].form_for(form)
        if form != "int8":
            self.checked(weights_file(network))
        return self.checked(graph_file(network, form))

    def checked(self, name: str) -> Path:
        if self.lender and name.partition(".")[0] in migration.LENT:
            return self.lender.checked(name)
        path = self.folder / name
        if hashlib.sha256(_read(path)).hexdigest() != self.description.sha256.get(name):
            raise BundleError(
                f"{path} is damaged or altered: its hash is not that in {DESCRIPTION}"
            )
        return path


def open_bundle(folder: str | os.PathLike[str] | None = None) -> Bundle:
    """The bundle in `folder`, or the one that comes with cupdisc."""
    path = (DEFAULT if folder is None else Path(folder)) / DESCRIPTION
    text, lender = _read(path), None
    try:
        version = msgspec.json.decode(text, type=_Versioned).format
        if version > FORMAT:
            raise BundleError(
                f"{path} has format {version}, and this cupdisc reads {FORMAT}: upgrade cupdisc"
            )
        content = msgspec.json.decode(text)
        if version == 1:
            lender = open_bundle()
            lent = msgspec.to_builtins(lender.description)
            content = migration.from_format_1(content, lent, lender.identity)
        description = msgspec.convert(content, Description)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BundleError(f"{path} is damaged: {error}") from error
    if description.digest != _digest(text):
        raise BundleError(f"{path} is damaged or altered: it does not match its digest")
    if missing := [name for name in NETWORKS if name not in (*description.networks, *OPTIONAL)]:
        raise BundleError(f"{path} is damaged: it describes no {missing[0]}")
    for name, network in description.networks.items():
        if missing_outputs := [each for each in OUTPUTS[name] if each not in network.outputs]:
            raise BundleError(f"{path} is damaged: its {name} gives no {missing_outputs[0]}")
        if name in MEASURING and network.outputs[OUTPUTS[name][0]][1:2] != (len(network.gradings),):
            raise BundleError(f"{path} is damaged: its gradings do not fit its networks")
    if lender:
        logging.getLogger("cupdisc").warning(migration.NOTICE, path.parent)
    return Bundle(path.parent, description, lender)


def sealed(description: Description) -> bytes:
    """The description as its file, with the digest that `open_bundle` checks."""
    digest = _digest(msgspec.json.encode(description))
    return msgspec.json.format(msgspec.json.encode(replace(description, digest=digest))) + b"\n"


def _digest(text: bytes) -> str:
    """Of the content, so that line endings may change and a later format may add fields."""
    content = msgspec.json.decode(text) | {"digest": ""}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class _Versioned:
    format: int


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BundleError(
            f"no complete bundle at {path.parent}: {path.name}: {error.strerror}"
        ) from error
