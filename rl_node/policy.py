"""A trained policy: one ONNX file, with its normalisation in the graph and its contract in the metadata."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnxruntime
from gymnasium import Env

from rl_node.cell import Cell
from rl_node.config import Flat, Settings, own_code, validate
from rl_node.config.section import Section
from rl_node.config.shipped import ARM_COPY, MODELS, locate, stored_arm_name
from rl_node.control import Arm
from rl_node.errors import Refused
from rl_node.interface import PLAIN, Interface

FORMAT = 3
METADATA_KEY = "rl_node"
DIGEST_SIZE = 64  # the file ends with the SHA-256, in hex, of all that comes before
MAX_BYTES = 1 << 30
UNNAMED_ENV = "unnamed"  # the env.id of an imported policy whose env was not given

# The settings that a policy carries. None of them can make an arm move.
CARRIED = (
    *("robot.name", "control.", "safety.", "scene.", "senses.", "task.", "env."),
    *("sim.motor_gain", "sim.command_delay"),
)
# These give the network's numbers their meaning,
FIXED = ("control.", "task.name", "task.padded", "scene.tool_length", "senses.")
# these its shape,
SHAPE = ("algo.name", "algo.net_arch", "algo.policy_kwargs", "algo.normalize", "algo.differences", "algo.features")
# and these their meaning to rewards.
REWARD = ("task.name", "task.reward", "task.tolerance", "env.id", "env.kwargs", "env.wrappers")


class Card(Section):
    """What a policy says about itself."""

    format: int = FORMAT
    steps: int  # of training
    interface: Interface
    settings: dict[str, Any]
    arm: Arm | None = None
    score: tuple[float, float] | None = None  # success rate and mean return in training's evaluation
    squash: Literal["tanh", "clip"] = "tanh"  # how the `mean` output becomes an action from -1 to 1
    parameter_noise: float = 0.0  # deviation that exploration adds to the weights

    def refuse_mismatch(self, key: str, settings: Settings, arm: Arm | None, interface: Interface, *same: str) -> None:
        """Refuse the source that `key` names, if it was made for another arm or other values of these settings."""
        if self.arm and arm and not self.arm.moves_like(arm):
            raise Refused(f"{key}: robot.name is {self.arm.name} there, not {arm.name}")
        for name, theirs in validate(self.settings).flat(*same).items():
            if theirs != (ours := settings.flat()[name]):
                raise Refused(f"{key}: {name} is {theirs} there, not {ours}")
        if self.interface != interface:
            raise Refused(f"{key}: its observations and actions are {self.interface}, not {interface}")


def seal(body: bytes) -> bytes:
    return body + hashlib.sha256(body).hexdigest().encode()


def find_policy(name: str | os.PathLike[str]) -> Path:
    """The file that a path, a run folder or a shipped name stands for."""
    best = Path(name).expanduser() / "policy.onnx"
    return best if best.is_file() else locate(str(name), MODELS, "policy")


class Policy:
    def __init__(self, content: bytes, path: Path | None = None) -> None:
        self.content, self.path = content, path
        if seal(content[:-DIGEST_SIZE]) != content:
            raise Refused(f"{path} is damaged, or is not an rl_node policy: its checksum does not match")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
            card = json.loads(self._session.get_modelmeta().custom_metadata_map[METADATA_KEY])
            if card["format"] <= FORMAT:
                self.card = Card.model_validate(card)
        except Exception as error:  # onnxruntime's errors share no base class
            raise Refused(f"{path} cannot be loaded as a policy: {error}") from None
        if card["format"] > FORMAT:
            raise Refused(f"{path} has policy format {card['format']}; this rl_node reads {FORMAT}, so upgrade it")
        self.interface = self.card.interface
        self.reset()

    def reset(self) -> None:
        """Begin an episode. Only a policy made of skills remembers anything from one step to the next."""
        ports = [port for port in self._session.get_inputs() if port.name not in self.interface.sizes]
        self._memory = {port.name: np.zeros((1, port.shape[1]), np.float32) for port in ports}

    def trained_with(self, *prefixes: str) -> Flat:
        """The policy's own values of these settings. A user's own arm is looked for beside the file."""
        values = validate(self.card.settings).flat(*prefixes)
        if "robot.name" in values and stored_arm_name(values["robot.name"]) == ARM_COPY:
            folders = self.path.absolute().parents if self.path else [Path()]  # a checkpoint lies two folders down
            copies = [folder / ARM_COPY for folder in folders[:3]]
            values["robot.name"] = str(next(filter(Path.exists, copies), copies[0]))
        return values

    @classmethod
    def load(cls, name: str | os.PathLike[str]) -> "Policy":
        """Load a policy file, a run folder's best policy, or a shipped one such as `panda_reach`."""
        path = find_policy(name)
        if path.stat().st_size > MAX_BYTES:
            raise Refused(f"{path} is larger than the {MAX_BYTES >> 20} MiB that a policy may be")
        return cls(path.read_bytes(), path)

    def act(self, observation: Mapping[str, Any] | np.ndarray) -> np.ndarray:
        """The deterministic action, in the env's units, for one observation or a batch of them."""
        given = observation if isinstance(observation, Mapping) else {PLAIN: observation}
        inputs, single = {}, True
        for key, size in self.interface.sizes.items():
            value = np.asarray(given.get(key, ()), np.float32)
            batched = value.ndim > 1 and value.size == len(value) * size
            if not batched and value.size != size:
                raise Refused(f"the observation needs {size} values under {key!r}, but has shape {value.shape}")
            inputs[key], single = value.reshape(-1, size), single and not batched
        actions = self._run(["action"], inputs)[0].reshape(-1, *self.interface.action_shape)
        return actions[0] if single else actions

    def distribution(self, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For a flat observation: the action's mean before squashing, and its spread."""
        mean, spread = self._run(["mean", "spread"], self.interface.unflatten(row[None]))
        return mean[0], spread[0]

    def refuse_other_env(self, env: Env) -> None:
        if (theirs := Interface.of(env)) != self.interface:
            raise Refused(f"the policy was trained for {self.interface}, but the env has {theirs}")

    def squashed(self, mean: np.ndarray) -> np.ndarray:
        return np.tanh(mean) if self.card.squash == "tanh" else mean.clip(-1, 1)

    def _run(self, outputs: list[str], inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        if self._memory and len(next(iter(inputs.values()))) > 1:
            raise Refused("this policy remembers its last step, so it takes one observation at a time")
        results = self._session.run(outputs + [f"next_{name}" for name in self._memory], inputs | self._memory)
        self._memory = dict(zip(self._memory, results[len(outputs) :], strict=True))
        return results[: len(outputs)]

    def carried(self, given: Flat) -> Flat:
        """The settings that it brings. A padded policy may be given another task, which then has its own defaults."""
        values, task = (
            self.trained_with(*CARRIED),
            validate({"task.name": given["task.name"]}).task.name if "task.name" in given else None,
        )
        if values["task.padded"] and task not in (None, values["task.name"]):
            return {key: value for key, value in values.items() if key == "task.padded" or not key.startswith("task.")}
        return values

    def settings(self, given: Flat) -> Settings:
        """The settings that the policy was trained under, with the user's over them. Nothing is imported yet."""
        carried = self.carried(given)
        settings = validate(carried | given)
        for key, value in settings.flat(*FIXED).items():
            if value != (expected := carried.get(key, value)):
                raise Refused(f"{key}={value} conflicts with the policy, which was trained with {expected}")
        if bool(settings.env.id) != bool(carried["env.id"]):
            raise Refused(f"env.id={settings.env.id} conflicts with the policy's, which is {carried['env.id']}")
        return settings

    def cell(self, given: Flat) -> Cell:
        """The arm and task to run the policy on. Refuses if the user names an arm that differs."""
        own_code.require_named(self.trained_with("task.name"), given)
        settings, arm = self.settings(given), self.card.arm
        if arm is None:
            raise Refused(f"the policy was trained on env.id={settings.env.id}, so it has no arm to command")
        if "robot.name" in given:
            named = Cell(settings).arm
            if not named.moves_like(arm):
                what = "joints" if named.joints != arm.joints else "kinematics"
                raise Refused(f"robot.name={settings.robot.name} has other {what} than the policy's arm, {arm.name}")
            arm = named
        return Cell(settings, arm)
