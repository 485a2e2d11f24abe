"""Writes an actor as a policy file, and reads one back."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rl_node.learning.agent import LOG_SPREAD
from rl_node.policy import DIGEST_SIZE, METADATA_KEY, Card, seal

if TYPE_CHECKING:  # onnx takes half a second to import, which is better spent while the workers start
    import onnx

OPSET, IR_VERSION = 17, 8


class ActorWeights(NamedTuple):
    feature_map: np.ndarray
    shift: np.ndarray
    scale: np.ndarray
    layers: list[tuple[np.ndarray, np.ndarray]]  # weights (in, out) and biases (out)


def export(actor: ActorWeights, card: Card, clip: float, spread: float | None) -> bytes:
    """`spread` is the exploration noise of an actor that gives none of its own."""
    import onnx
    from onnx import helper, numpy_helper

    interface, nodes = card.interface, list[onnx.NodeProto]()
    constants: dict[str, np.ndarray] = {}

    def apply(operator: str, *inputs: str, to: str = "", **named: object) -> str:
        """Add a node. Keyword arrays become constant inputs, under the keyword's name."""
        constants.update({name: np.asarray(value, np.float32) for name, value in named.items()})
        attributes = {"axis": 1} if operator == "Concat" else {}
        nodes.append(helper.make_node(operator, [*inputs, *named], [to or f"_{len(nodes)}"], **attributes))  # type: ignore[arg-type]
        return str(nodes[-1].output[0])

    hidden = apply("MatMul", apply("Concat", *interface.sizes), _feature_map=actor.feature_map)
    hidden = apply("Mul", apply("Sub", hidden, _shift=actor.shift), _scale=actor.scale)
    hidden = apply("Clip", hidden, _low=-clip, _high=clip)
    for index, (weights, biases) in enumerate(actor.layers[:-1]):
        hidden = apply("Relu", apply("Gemm", hidden, **{f"_weights{index}": weights, f"_biases{index}": biases}))  # type: ignore[arg-type]
    (weights, biases), size = actor.layers[-1], interface.action_size
    apply("Gemm", hidden, to="mean", _mean_weights=weights[:, :size], _mean_biases=biases[:size])
    if spread is None:
        log_spread = apply("Gemm", hidden, _spread_weights=weights[:, size:], _spread_biases=biases[size:])
        apply("Exp", apply("Clip", log_spread, _least=LOG_SPREAD[0], _most=LOG_SPREAD[1]), to="spread")
    else:
        apply("Add", apply("Mul", "mean", _zero=0), to="spread", _spread=spread)
    factor, offset = interface.scaling()
    apply("Add", apply("Mul", apply("Tanh", "mean"), _factor=factor), to="action", _offset=offset)

    def ports(sizes: dict[str, int]) -> list[onnx.ValueInfoProto]:
        return [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", n]) for name, n in sizes.items()]

    outputs = ports(dict.fromkeys(("action", "mean", "spread"), size))
    tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "policy", ports(interface.sizes), outputs, tensors)
    opsets = [helper.make_opsetid("", OPSET)]
    return _sealed(helper.make_model(graph, producer_name="rl_node", ir_version=IR_VERSION, opset_imports=opsets), card)


def with_card(content: bytes, card: Card) -> bytes:
    import onnx

    return _sealed(onnx.load_model_from_string(content), card)


def read_actor(content: bytes) -> ActorWeights:
    import onnx

    tensors = onnx.load_model_from_string(content).graph.initializer
    found = {tensor.name[1:]: np.frombuffer(tensor.raw_data, "<f4").reshape(tensor.dims) for tensor in tensors}
    hidden = [(found[name], found[name.replace("weights", "biases")]) for name in found if name.startswith("weights")]
    heads = [head for head in ("mean", "spread") if f"{head}_weights" in found]
    weights, biases = (np.hstack([found[f"{head}_{part}"] for head in heads]) for part in ("weights", "biases"))
    return ActorWeights(found["feature_map"], found["shift"], found["scale"], [*hidden, (weights, biases)])


def _sealed(model: "onnx.ModelProto", card: Card) -> bytes:
    """Metadata is the last field of an ONNX file, so the last entry's value is the file's last bytes."""
    from onnx import helper

    helper.set_model_props(model, {METADATA_KEY: card.model_dump_json(), "sha256": "0" * DIGEST_SIZE})
    return seal(model.SerializeToString()[:-DIGEST_SIZE])
