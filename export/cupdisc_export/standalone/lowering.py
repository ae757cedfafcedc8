"""From recorded nodes to an ONNX graph, which runs a costly step only on the paths that need it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile

import onnx
from onnx import helper, numpy_helper

from cupdisc_export.standalone.symbols import CHOICE, CONSTANT, INPUT, NETWORK, Node, Symbol

COSTLY = (NETWORK, "AveragePool")
"""A choice is an `If` where one side alone runs a network or samples a view, and else a `Where`."""

Scope = tuple[tuple[Node, int], ...]
"""The choices, from the outermost in, and the side of each, within which a node is needed."""


def lower(
    name: str,
    source: onnx.ValueInfoProto,
    outputs: Mapping[str, Symbol],
    networks: Mapping[str, onnx.GraphProto],
) -> onnx.GraphProto:
    """`source` is the graph's one input."""
    plan = _Plan(list(outputs.values()), networks)
    graph = plan.graph(name, (), outputs)
    graph.input.append(source)
    graph.initializer.extend(plan.constants)
    return graph


class _Plan:
    def __init__(self, outputs: list[Symbol], networks: Mapping[str, onnx.GraphProto]) -> None:
        self._networks, self._needed = networks, {each.name for each in outputs}
        scopes: dict[Node, Scope] = {each.node: () for each in outputs}
        for node in reversed(outputs[0].graph.nodes.values()):
            for symbol, side in self._inputs(node) if node in scopes else ():
                self._needed.add(symbol.name)
                scope = scopes[node] + side
                pairs = zip(scope, scopes.get(symbol.node, scope), strict=False)
                shared = takewhile(lambda pair: pair[0] == pair[1], pairs)
                scopes[symbol.node] = tuple(step for step, _ in shared)
        self._ifs = {
            choice for node in scopes if node.operator in COSTLY for choice, _ in scopes[node]
        }
        self._nodes: dict[Scope, list[Node]] = defaultdict(list)
        self.constants: list[onnx.TensorProto] = []
        for node in sorted(scopes, key=lambda node: node.number):
            if node.operator == CONSTANT:
                name = node.outputs[0].name
                self.constants.append(numpy_helper.from_array(node.attributes["value"], name))
            elif node.operator != INPUT:
                self._nodes[tuple(s for s in scopes[node] if s[0] in self._ifs)].append(node)

    def graph(self, name: str, scope: Scope, outputs: Mapping[str, Symbol]) -> onnx.GraphProto:
        graph = onnx.GraphProto(name=name)
        for node in self._nodes[scope]:
            if node.operator == NETWORK:
                self._add_network(graph, node)
            elif node.operator == CHOICE:
                graph.node.extend(self._choice(node, scope))
            else:
                inputs, results = _names(node.inputs), _names(node.outputs)
                graph.node.append(
                    helper.make_node(node.operator, inputs, results, **node.attributes)
                )
        for output, symbol in outputs.items():
            graph.node.append(helper.make_node("Identity", [symbol.name], [output]))
            graph.output.append(helper.make_tensor_value_info(output, symbol.kind, symbol.shape))
        return graph

    def _inputs(self, node: Node) -> Iterator[tuple[Symbol, Scope]]:
        """Those that its needed outputs come from, each with its side of a choice."""
        if node.operator != CHOICE:
            yield from ((each, ()) for each in node.inputs)
            return
        yield node.inputs[0], ()
        for sides in self._chosen(node).values():
            yield from ((each, ((node, side),)) for side, each in enumerate(sides))

    def _chosen(self, node: Node) -> dict[str, Sequence[Symbol]]:
        """For each needed output of a choice, its value if true and if false."""
        return {
            each.name: node.inputs[1 + 2 * index : 3 + 2 * index]
            for index, each in enumerate(node.outputs)
            if each.name in self._needed
        }

    def _choice(self, node: Node, scope: Scope) -> list[onnx.NodeProto]:
        condition, chosen = node.inputs[0].name, self._chosen(node)
        if node not in self._ifs:
            return [
                helper.make_node("Where", [condition, *_names(sides)], [name])
                for name, sides in chosen.items()
            ]
        yes, no = (
            self.graph(
                f"{CHOICE}{node.number}/{side}",
                (*scope, (node, side)),
                {f"{name}/{side}": sides[side] for name, sides in chosen.items()},
            )
            for side in (0, 1)
        )
        return [helper.make_node("If", [condition], list(chosen), then_branch=yes, else_branch=no)]

    def _add_network(self, graph: onnx.GraphProto, node: Node) -> None:
        """Each use has its own weights: ONNX Runtime optimises a convolution only beside them."""
        name = node.attributes["name"]
        network = onnx.compose.add_prefix_graph(self._networks[name], f"{name}{node.number}/")
        (view,) = network.input
        graph.initializer.extend(network.initializer)
        graph.node.append(helper.make_node("Identity", _names(node.inputs), [view.name]))
        graph.node.extend(network.node)
        for tensor, symbol in zip(node.attributes["tensors"], node.outputs, strict=True):
            inner = f"{name}{node.number}/{tensor}"
            graph.node.append(helper.make_node("Identity", [inner], [symbol.name]))


def _names(symbols: Sequence[Symbol]) -> list[str]:
    return [each.name for each in symbols]
