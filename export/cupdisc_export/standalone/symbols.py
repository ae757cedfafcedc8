"""Symbols: stand-ins for numbers and arrays, which record what is done to them as ONNX nodes.

They have as much of Python's and NumPy's arithmetic as the runtime uses. Every number is float32.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

FLOAT, BOOL, INDEX, BYTE = TensorProto.FLOAT, TensorProto.BOOL, TensorProto.INT64, TensorProto.UINT8

Shape = tuple[Any, ...]
"""A length is None where it depends on the frame."""


@dataclass(eq=False)
class Node:
    """An ONNX operator, or one of the four kinds below. Its `number` is above its inputs'."""

    number: int
    operator: str
    inputs: Sequence["Symbol"]
    attributes: dict[str, Any]
    outputs: list["Symbol"] = field(default_factory=list)


INPUT, CONSTANT, NETWORK, CHOICE = "input", "constant", "network", "choice"
"""A choice's inputs are a condition, then for each output its value if true and if false."""


class Graph:
    """The nodes so far, each recorded once. `decide` answers when code tests a symbol."""

    def __init__(self, decide: Callable[["Symbol"], bool]) -> None:
        self.decide = decide
        self.nodes: dict[object, Node] = {}

    def record(
        self,
        operator: str,
        inputs: Sequence[Any],
        outputs: Sequence[tuple[int, Shape]],
        **attributes: Any,
    ) -> list["Symbol"]:
        """`outputs` has each one's type and shape."""
        symbols = [self.symbol(each) for each in inputs]
        settings = [
            (value.dtype, value.shape, value.tobytes()) if isinstance(value, np.ndarray) else value
            for value in attributes.values()
        ]
        key = operator, *(each.name for each in symbols), *settings
        if key not in self.nodes:
            node = self.nodes[key] = Node(len(self.nodes), operator, symbols, attributes)
            node.outputs = [Symbol(self, node, index, *each) for index, each in enumerate(outputs)]
        return self.nodes[key].outputs

    def symbol(self, value: Any) -> "Symbol":
        """Of a symbol, a number, or an array or nested sequence of either."""
        if isinstance(value, Symbol):
            return value
        array = np.asarray(value)
        if array.dtype != object:
            return self._constant(array.astype(np.float32), FLOAT)
        first, *rest = (self.symbol(each).reshape(1) for each in array.flat)
        return first.apply("Concat", *rest, shape=(array.size,), axis=0).reshape(*array.shape)

    def indices(self, values: Any) -> "Symbol":
        """Whole numbers, as the int64 that an operator's sizes and places must be."""
        if not isinstance(values, Symbol) and np.asarray(values).dtype != object:
            return self._constant(np.asarray(values, np.int64), INDEX)
        return round(self.symbol(values)).cast(INDEX)

    def _constant(self, value: NDArray[Any], kind: int) -> "Symbol":
        return self.record(CONSTANT, [], [(kind, value.shape)], value=value)[0]


def _binary(operator: str, kind: int | None = None, swapped: bool = False) -> Callable[..., Any]:
    def method(self: "Symbol", other: Any) -> Any:
        if isinstance(other, int | float):
            if (operator, other) == ("Mul", 0):
                return 0  # so that an orientation's zeros stay known
            if other == _NEUTRAL.get(operator) and (not swapped or operator in ("Add", "Mul")):
                return self
        left, right = self, self.graph.symbol(other)
        if swapped:
            left, right = right, left
        return left.apply(
            operator, right, kind=kind, shape=np.broadcast_shapes(left.shape, right.shape)
        )

    return method


_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}


class Symbol:
    def __init__(self, graph: Graph, node: Node, index: int, kind: int, shape: Shape) -> None:
        self.graph, self.node, self.kind, self.shape = graph, node, kind, shape
        self.name = f"{node.operator}{node.number}.{index}"
        if node.operator == INPUT:
            self.name = node.attributes["name"]

    def apply(
        self,
        operator: str,
        *others: Any,
        kind: int | None = None,
        shape: Shape | None = None,
        **attributes: Any,
    ) -> "Symbol":
        """An operator whose first input this is. Its output is like this, unless said otherwise."""
        output = kind or self.kind, self.shape if shape is None else shape
        return self.graph.record(operator, [self, *others], [output], **attributes)[0]

    def cast(self, kind: int) -> "Symbol":
        return self if kind == self.kind else self.apply("Cast", kind=kind, to=kind)

    __add__, __radd__ = _binary("Add"), _binary("Add", swapped=True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swapped=True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", swapped=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", swapped=True)
    __pow__, __rpow__ = _binary("Pow"), _binary("Pow", swapped=True)
    __lt__, __le__ = _binary("Less", BOOL), _binary("LessOrEqual", BOOL)
    __gt__, __ge__ = _binary("Greater", BOOL), _binary("GreaterOrEqual", BOOL)
    __eq__ = _binary("Equal", BOOL)
    minimum, maximum = _binary("Min"), _binary("Max")

    def __floordiv__(self, other: Any) -> Any:
        return math.floor(self / other)

    def __mod__(self, other: Any) -> Any:
        return self - self // other * other

    def __abs__(self) -> "Symbol":
        return self.apply("Abs")

    def __floor__(self) -> "Symbol":
        return self.apply("Floor")

    def __ceil__(self) -> "Symbol":
        return self.apply("Ceil")

    def __round__(self) -> "Symbol":
        return self.apply("Round")

    def __bool__(self) -> bool:
        return self.graph.decide(self) if self.kind == BOOL else not self.graph.decide(self == 0)

    def __float__(self) -> float:
        raise TypeError("traced code takes item() and cupdisc.tracing's functions, not math's")

    def __matmul__(self, other: Any) -> "Symbol":
        right = self.graph.symbol(other)
        return self.apply("MatMul", right, shape=self.shape[:-1] + right.shape[1:])

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator["Symbol"]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: Any) -> "Symbol":
        places = self._places[key]
        if np.array_equal(places.ravel(), np.arange(self.size)):
            return self.reshape(*places.shape)
        return self.reshape(-1).apply("Gather", self.graph.indices(places), shape=places.shape)

    @property
    def size(self) -> int:
        return int(math.prod(self.shape))

    @property
    def _places(self) -> NDArray[np.intp]:
        return np.arange(self.size).reshape(self.shape)

    def reshape(self, *lengths: int) -> "Symbol":
        shape = self._places.reshape(lengths).shape
        if shape == self.shape:
            return self
        if self.node.operator == "Reshape":
            return self.node.inputs[0].reshape(*shape)
        return self.apply("Reshape", self.graph.indices(shape), shape=shape)

    def astype(self, _: object) -> "Symbol":
        return self

    def item(self, index: int = 0) -> "Symbol":
        return self[np.unravel_index(index, self.shape)]

    def tolist(self) -> Any:
        return [each.tolist() for each in self] if self.shape else self

    def sum(self, axis: Any = None) -> "Symbol":
        axes, shape = self._reduced(axis)
        return self.apply("ReduceSum", self.graph.indices(axes), shape=shape, keepdims=0)

    def max(self, axis: Any = None) -> "Symbol":
        axes, shape = self._reduced(axis)
        return self.apply("ReduceMax", shape=shape, axes=axes, keepdims=0)

    def min(self, axis: Any = None) -> "Symbol":
        axes, shape = self._reduced(axis)
        return self.apply("ReduceMin", shape=shape, axes=axes, keepdims=0)

    def argmax(self) -> int:
        """A real number, which can index a tuple: there is a path for each."""
        place = self.apply("ArgMax", kind=INDEX, shape=(), keepdims=0).cast(FLOAT)
        return next((index for index in range(len(self) - 1) if place == index), len(self) - 1)

    def _reduced(self, axis: Any) -> tuple[tuple[int, ...], Shape]:
        axes = range(len(self.shape)) if axis is None else np.atleast_1d(axis).tolist()
        return tuple(axes), tuple(n for index, n in enumerate(self.shape) if index not in axes)

    def __array_ufunc__(self, function: np.ufunc, method: str, *inputs: Any, **_: Any) -> Any:
        first, *rest = inputs
        return getattr(self.graph.symbol(first), _UFUNCS[function])(*rest)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        return _FUNCTIONS[function](*arguments, **options)


def _concatenate(parts: Sequence[Symbol], axis: int) -> Symbol:
    shape = np.concatenate([np.empty(part.shape) for part in parts], axis).shape
    return parts[0].apply("Concat", *parts[1:], shape=shape, axis=axis)


_UFUNCS: dict[np.ufunc, str] = {
    np.add: "__add__",
    np.subtract: "__sub__",
    np.multiply: "__mul__",
    np.divide: "__truediv__",
    np.matmul: "__matmul__",
    np.maximum: "maximum",
}

_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.concatenate: _concatenate,
    np.count_nonzero: lambda mask: mask.cast(FLOAT).sum(),
    np.ptp: lambda values, axis: values.max(axis) - values.min(axis),
}
