"""A trained policy: one ONNX file, with its normalisation in the graph and its contract in the metadata."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from rl_node.cell import Cell
from rl_node.config import Flat, Settings, validate
from rl_node.config.section import Section
from rl_node.config.shipped import MODELS, locate
from rl_node.control import Arm
from rl_node.errors import Refused
from rl_node.interface import PLAIN, Interface

FORMAT = 1
METADATA_KEY = "rl_node"
DIGEST_SIZE = 64  # the file ends with the SHA-256, in hex, of all that comes before
MAX_BYTES = 1 << 30
ARM_COPY = "arm/arm.yaml"  # where a run folder keeps a user's own arm

# The settings that a policy carries. None of them can make an arm move.
CARRIED = ("robot.name", "control.", "safety.", "scene.", "task.", "env.", "sim.motor_gain", "sim.command_delay")
FIXED = ("control.", "task.name", "scene.tool_length")  # these give the network's numbers their meaning


class Card(Section):
    """What a policy says about itself."""

    format: int = FORMAT
    steps: int  # of training
    interface: Interface
    settings: dict[str, Any]
    arm: Arm | None = None
    score: tuple[float, float] | None = None  # success rate and mean return in training's evaluation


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

    def trained_with(self, *prefixes: str) -> Flat:
        """The policy's own values of these settings. A user's own arm is looked for beside the file."""
        values = validate(self.card.settings).flat(*prefixes)
        if values.get("robot.name") == ARM_COPY and self.path:
            values["robot.name"] = str(self.path.parent / ARM_COPY)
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
        actions = self._session.run(["action"], inputs)[0].reshape(-1, *self.interface.action_shape)
        return actions[0] if single else actions

    def distribution(self, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For a flat observation: the action's mean before squashing, and its spread."""
        mean, spread = self._session.run(["mean", "spread"], self.interface.unflatten(row[None]))
        return mean[0], spread[0]

    def settings(self, given: Flat) -> Settings:
        """The settings that the policy was trained under, with the user's over them."""
        carried = self.trained_with(*CARRIED)
        settings = validate(carried | given)
        for key, value in settings.flat(*FIXED).items():
            if value != (expected := carried[key]):
                raise Refused(f"{key}={value} conflicts with the policy, which was trained with {expected}")
        if bool(settings.env.id) != bool(carried["env.id"]):
            raise Refused(f"env.id={settings.env.id} conflicts with the policy's, which is {carried['env.id']}")
        return settings

    def cell(self, given: Flat) -> Cell:
        """The arm and task to run the policy on. Refuses if the user names an arm that differs."""
        settings, arm = self.settings(given), self.card.arm
        if arm is None:
            raise Refused(f"the policy was trained on env.id={settings.env.id}, so it has no arm to command")
        if "robot.name" in given:
            named = Cell(settings).arm
            if (named.joints, named.chain) != (arm.joints, arm.chain):
                what = "joints" if named.joints != arm.joints else "kinematics"
                raise Refused(f"robot.name={settings.robot.name} has other {what} than the policy's arm, {arm.name}")
            arm = named
        return Cell(settings, arm)


def require_named_module(stored_id: str | None, given: Flat) -> None:
    """Files are data: only the present command may cause a module to be imported."""
    if stored_id and ":" in stored_id and "env.id" not in given:
        raise Refused(f"a stored env.id never imports a module by itself: if you trust it, add env.id={stored_id}")
