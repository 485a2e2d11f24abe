"""Writes an actor as a policy file, and reads one back."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rl_node.config.policy_kwargs import Activation
from rl_node.errors import Refused
from rl_node.learning.agent import LOG_SPREAD
from rl_node.policy import DIGEST_SIZE, METADATA_KEY, Card, seal

if TYPE_CHECKING:  # onnx is slow to import, which is better done while the workers start
    import onnx

OPSET, IR_VERSION = 17, 8
OPERATORS: dict[Activation, str] = {"relu": "Relu", "tanh": "Tanh", "elu": "Elu", "leakyrelu": "LeakyRelu"}


class ActorWeights(NamedTuple):
    feature_map: np.ndarray
    shift: np.ndarray
    scale: np.ndarray
    layers: list[tuple[np.ndarray, np.ndarray]]  # weights (in, out) and biases (out)
    activation: Activation = "relu"
    mean_bound: float = math.inf  # before squashing


class Graph:
    """An ONNX graph on batches of floats, built node by node."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def apply(self, operator: str, *inputs: str | float | np.ndarray, to: str = "", **named: object) -> str:
        """Add a node. Numbers become constant inputs; those given by keyword keep it as their name."""
        from onnx import helper

        names = [
            part if isinstance(part, str) else self._constant(f"_c{len(self._constants)}", part) for part in inputs
        ]
        names += [self._constant(name, value) for name, value in named.items()]
        attributes = {"axis": 1} if operator == "Concat" else {}
        self._nodes.append(helper.make_node(operator, names, [to or f"_{len(self._nodes)}"], **attributes))  # type: ignore[arg-type]
        return str(self._nodes[-1].output[0])

    def include(self, policy: bytes, name: str, inputs: dict[str, str]) -> str:
        """Add a whole policy, with these values as its inputs. Returns its action."""
        import onnx
        from onnx.compose import add_prefix_graph

        for key, source in inputs.items():
            self.apply("Identity", source, to=f"{name}/{key}")
        graph = add_prefix_graph(onnx.load_model_from_string(policy).graph, f"{name}/")
        self._nodes += graph.node
        self._constants += graph.initializer
        return f"{name}/action"

    def model(self, inputs: dict[str, int], outputs: dict[str, int]) -> "onnx.ModelProto":
        from onnx import TensorProto, helper

        def ports(sizes: dict[str, int]) -> list["onnx.ValueInfoProto"]:
            return [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", n]) for name, n in sizes.items()]

        graph = helper.make_graph(self._nodes, "policy", ports(inputs), ports(outputs), self._constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, producer_name="rl_node", ir_version=IR_VERSION, opset_imports=opsets)

    def _constant(self, name: str, value: object) -> str:
        from onnx import numpy_helper

        self._constants.append(numpy_helper.from_array(np.asarray(value, np.float32), name))
        return name


def export(actor: ActorWeights, card: Card, clip: float | np.ndarray, spread: float | np.ndarray | None) -> bytes:
    """`spread` is the exploration noise of an actor that gives none of its own."""
    interface, apply = card.interface, (graph := Graph()).apply
    hidden = apply("MatMul", apply("Concat", *interface.sizes), _feature_map=actor.feature_map)
    hidden = apply("Mul", apply("Sub", hidden, _shift=actor.shift), _scale=actor.scale)
    if np.ndim(clip):  # Clip takes only one bound for all inputs
        hidden = apply("Min", apply("Max", hidden, _low=-clip), _high=clip)
    else:
        hidden = apply("Clip", hidden, _low=-clip, _high=clip)
    for index, (weights, biases) in enumerate(actor.layers[:-1]):
        hidden = apply("Gemm", hidden, **{f"_weights{index}": weights, f"_biases{index}": biases})  # type: ignore[arg-type]
        hidden = apply(OPERATORS[actor.activation], hidden)
    (weights, biases), size = actor.layers[-1], interface.action_size
    bound = actor.mean_bound if actor.mean_bound < math.inf else None
    mean = apply(
        "Gemm", hidden, to="" if bound else "mean", _mean_weights=weights[:, :size], _mean_biases=biases[:size]
    )
    if bound:
        apply("Clip", mean, to="mean", _mean_low=-bound, _mean_high=bound)
    if spread is None:
        log_spread = apply("Gemm", hidden, _spread_weights=weights[:, size:], _spread_biases=biases[size:])
        apply("Exp", apply("Clip", log_spread, _least=LOG_SPREAD[0], _most=LOG_SPREAD[1]), to="spread")
    else:
        apply("Add", apply("Mul", "mean", _zero=0), to="spread", _spread=spread)
    factor, offset = interface.scaling()
    squashed = apply("Tanh", "mean") if card.squash == "tanh" else apply("Clip", "mean", _minus=-1, _plus=1)
    apply("Add", apply("Mul", squashed, _factor=factor), to="action", _offset=offset)
    return sealed(graph.model(interface.sizes, dict.fromkeys(("action", "mean", "spread"), size)), card)


def with_card(content: bytes, card: Card) -> bytes:
    import onnx

    return sealed(onnx.load_model_from_string(content), card)


def with_weights(content: bytes, change: Callable[[list[np.ndarray]], list[np.ndarray]], biases: bool = True) -> bytes:
    """A policy file whose layers' arrays are what `change` makes of them."""
    import onnx

    tensors = _layers(model := onnx.load_model_from_string(content), biases)
    for tensor, array in zip(tensors, change([*map(_array, tensors)]), strict=True):
        tensor.raw_data = array.astype("<f4").tobytes()
    return seal(model.SerializeToString()[:-DIGEST_SIZE])


def weights_of(content: bytes) -> list[np.ndarray]:
    import onnx

    return [*map(_array, _layers(onnx.load_model_from_string(content), biases=True))]


def _layers(model: "onnx.ModelProto", biases: bool) -> list["onnx.TensorProto"]:
    kinds = ("weights", "biases")[: 1 + biases]
    return [tensor for tensor in model.graph.initializer if any(kind in tensor.name for kind in kinds)]


def _array(tensor: "onnx.TensorProto") -> np.ndarray:
    return np.frombuffer(tensor.raw_data, "<f4").reshape(tensor.dims)


def read_actor(content: bytes) -> ActorWeights:
    import onnx

    graph = onnx.load_model_from_string(content).graph
    if any(port.name == "memory" for port in graph.input):
        raise Refused("that policy is made of several networks, and this needs a single actor")
    found = {tensor.name[1:]: _array(tensor) for tensor in graph.initializer}
    first = [node.op_type for node in graph.node].index("Gemm")
    activation = {operator: name for name, operator in OPERATORS.items()}.get(graph.node[first + 1].op_type, "relu")
    hidden = [(found[name], found[name.replace("weights", "biases")]) for name in found if name.startswith("weights")]
    heads = [head for head in ("mean", "spread") if f"{head}_weights" in found]
    weights, biases = (np.hstack([found[f"{head}_{part}"] for head in heads]) for part in ("weights", "biases"))
    layers, bound = [*hidden, (weights, biases)], float(found.get("mean_high", math.inf))
    return ActorWeights(found["feature_map"], found["shift"], found["scale"], layers, activation, bound)


def sealed(model: "onnx.ModelProto", card: Card) -> bytes:
    """Metadata is the last field of an ONNX file, so the last entry's value is the file's last bytes."""
    from onnx import helper

    helper.set_model_props(model, {METADATA_KEY: card.model_dump_json(), "sha256": "0" * DIGEST_SIZE})
    return seal(model.SerializeToString()[:-DIGEST_SIZE])
