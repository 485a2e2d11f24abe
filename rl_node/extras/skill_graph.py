"""Primitives and the switch between them, as one ONNX graph."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rl_node.interface import Interface
from rl_node.learning.export import Graph, sealed
from rl_node.policy import Card, Policy


class Skill(NamedTuple):
    span: float  # m by which a command of 1 puts the sub-goal from what the skill moves
    lift: np.ndarray  # m added to that
    grip: float | None  # None: it moves the object, and works the gripper itself


SKILLS = {
    "reach": Skill(0.15, np.zeros(3), 1.0),
    "grasp": Skill(0.02, np.array([0, 0, 0.05]), None),
    "carry": Skill(0.15, np.zeros(3), -1.0),
}
HOLD = 10  # control periods for which a decision stands
COMMAND_SIZE = 3 + len(SKILLS)  # a sub-goal, then a score for each skill
MEMORY_SIZE = 1 + COMMAND_SIZE  # periods left, the sub-goal, and 1 for the chosen skill


def skill_graph(
    interface: Interface, primitives: Mapping[str, Policy], top: Policy | None = None, card: Card | None = None
) -> bytes:
    """With the meta-controller as its `top` this is a policy file. Without, the command is an input."""
    graph = Graph()
    apply = graph.apply

    def columns(source: str, size: int, start: int, stop: int) -> str:
        return apply("MatMul", source, np.eye(size)[:, start:stop])

    def chosen(choice: str, options: list[str], to: str = "") -> str:
        shares = [columns(choice, len(options), index, index + 1) for index in range(len(options))]
        return apply(
            "Sum", *(apply("Mul", share, option) for share, option in zip(shares, options, strict=True)), to=to
        )

    size = interface.sizes["observation"]
    command = graph.include(top.content, "top", {key: key for key in interface.sizes}) if top else "command"
    tool, offset = columns("observation", size, 0, 3), columns(command, COMMAND_SIZE, 0, 3)
    moved = ["achieved_goal" if skill.grip is None else tool for skill in SKILLS.values()]
    goals = [
        apply("Sum", start, skill.lift[None], apply("Mul", offset, skill.span))
        for start, skill in zip(moved, SKILLS.values(), strict=True)
    ]
    choice = apply("Hardmax", columns(command, COMMAND_SIZE, 3, COMMAND_SIZE))
    decided = apply("Concat", np.array([[HOLD]]), chosen(choice, goals), choice)
    holding = apply("Min", columns("memory", MEMORY_SIZE, 0, 1), 1.0)
    memory = apply("Add", decided, apply("Mul", holding, apply("Sub", "memory", decided)))
    apply("Sub", memory, np.eye(MEMORY_SIZE)[0], to="next_memory")

    actions, goal = [], columns(memory, MEMORY_SIZE, 1, 4)
    for start, (name, skill) in zip(moved, SKILLS.items(), strict=True):
        seen = columns("observation", size, 0, primitives[name].interface.sizes["observation"])
        inputs = {"achieved_goal": start, "desired_goal": goal, "observation": seen}
        action = graph.include(primitives[name].content, name, inputs)
        actions.append(action if skill.grip is None else apply("Concat", action, np.array([[skill.grip]])))
    chosen(columns(memory, MEMORY_SIZE, 4, MEMORY_SIZE), actions, to="action")
    apply("Identity", "action", to="mean")
    apply("Mul", "action", 0.0, to="spread")

    ports = interface.sizes | {"memory": MEMORY_SIZE} | ({} if top else {"command": COMMAND_SIZE})
    outputs = dict.fromkeys(("action", "mean", "spread"), interface.action_size) | {"next_memory": MEMORY_SIZE}
    model = graph.model(ports, outputs)
    return sealed(model, card) if card else model.SerializeToString()
