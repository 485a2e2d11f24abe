"""What all tasks share."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from rl_node.config import Flat, Settings
from rl_node.control import Arm, Contract, Needs, Observation, State
from rl_node.errors import Refused
from rl_node.tasks.hints import Hints, Moves, Script

MAX_DRAWS = 1000


def region(arm: Arm, width: float, bottom: float, top: float) -> list[float]:
    """A box of this width (m), centred where the arm works best."""
    x, y = arm.centre
    return [round(value, 6) for value in (x - width / 2, y - width / 2, bottom, x + width / 2, y + width / 2, top)]


def draw(rng: np.random.Generator, box: np.ndarray) -> np.ndarray:
    return rng.uniform(box[0], box[1], 3)


class Task(ABC):
    family = "reach"  # whose preset gives the defaults
    needs = Needs()
    prop: Any = None  # what a simulator puts on the table

    def __init__(self, settings: Settings, contract: Contract) -> None:
        task = settings.task
        assert task.tolerance and task.episode_steps and task.start_region and task.goal_region
        self.contract, self.scene = contract, settings.scene
        self.tolerance, self.episode_steps, self.dense = task.tolerance, task.episode_steps, task.reward == "dense"
        self.start_region, self.goal_region = np.reshape([task.start_region, task.goal_region], (2, 2, 3))

    @staticmethod
    @abstractmethod
    def defaults(arm: Arm, settings: Settings) -> Flat:
        """Values for the `task.*` settings that the user left unset."""

    @abstractmethod
    def draw_start(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray | None]:
        """The tool's position, and the object's pose if there is one."""

    def propose_goal(self, rng: np.random.Generator, object_pose: np.ndarray | None) -> np.ndarray:
        return draw(rng, self.goal_region)

    def draw_goal(
        self, rng: np.random.Generator, tool: np.ndarray, object_pose: np.ndarray | None, nearby: bool = False
    ) -> np.ndarray:
        """A goal that is not met already. One that is `nearby` is within half the goal region's width of the start."""
        achieved = object_pose[:3] if self.needs.achieved == "object" and object_pose is not None else tool
        for draws in range(MAX_DRAWS):
            goal = self.propose_goal(rng, object_pose)
            apart = np.abs(goal - achieved)[:2] - np.ptp(self.goal_region, axis=0)[:2] / 2
            if not self.success(achieved, goal) and not (nearby and draws < MAX_DRAWS / 2 and apart.max() > 0):
                return goal
        raise Refused("every goal is met from the start: widen task.goal_region or lower task.tolerance")

    def can_start_from(self, object_pose: np.ndarray) -> bool:
        """Whether the object lies where episodes begin or end."""
        boxes = np.concatenate([self.start_region, self.goal_region])
        return bool(self.distance(object_pose[:3], object_pose[:3].clip(boxes.min(0), boxes.max(0))) < self.tolerance)

    def sense(self, name: str, state: State) -> np.ndarray:
        """What the topic of that name, in `senses.arrays`, would carry in a simulated state."""
        raise Refused(f"senses.arrays: simulating {name} needs a task of your own with a `sense` method")

    def script(self, observation: Observation, rng: np.random.Generator) -> Script:
        """Solves the task, for `rl_node record`."""
        raise Refused(f"{type(self).__name__} has no `script` method: record a policy or a person")

    def distance(self, achieved: np.ndarray, goal: np.ndarray) -> np.ndarray:
        offset = achieved - goal
        return np.sqrt(np.einsum("...i,...i", offset, offset))

    def success(self, achieved: np.ndarray, goal: np.ndarray) -> np.ndarray:
        return self.distance(achieved, goal) < self.tolerance

    def reward(self, achieved: np.ndarray, goal: np.ndarray) -> np.ndarray:
        """For one pair, or for batches of them."""
        return -self.distance(achieved, goal) if self.dense else self.success(achieved, goal) - np.float32(1)

    def hints(self) -> Hints:
        layout = self.contract.layout
        oblong = self.prop == "object" and self.scene.object_size[0] != self.scene.object_size[1]
        hints = Hints(
            tool=layout["tool"].start,
            object=layout["object"].start if layout["object"] else None,
            ignore=layout["object_heading"][2 * oblong :],
            motions=range(self.contract.motion_size),
        )
        if not self.contract.moves_tool:
            return hints
        return replace(
            hints,
            mirrors={} if self.contract.observed_senses else dict(enumerate(self.goal_region.mean(axis=0)[:2])),
            vectors=[layout[name].start for name in ("lag", "last_step", "step_before")],
            turns=layout["object_heading"][1:2] if oblong else (),
            guide=getattr(self, "guide", None),
        )

    def part(self, observation: Observation, name: str) -> np.ndarray:
        return observation["observation"][self.contract.layout[name]]

    def move_to(
        self, observation: Observation, point: np.ndarray, within: float, *grip: float, steps: int = 30
    ) -> Moves:
        """Part of a guide: the actions that bring the tool's target `within` (m) of a point."""
        for _ in range(steps):
            if self.distance(self.target(observation), point) < within:
                break
            observation = yield self.towards(observation, point, *grip)
        return observation

    def towards(self, observation: Observation, point: np.ndarray, *grip: float) -> np.ndarray:
        action = np.zeros(self.contract.action_size)
        action[:3] = (point - self.target(observation)) / (2 * self.contract.tool_step)
        action /= max(np.abs(action).max(), 1.0)
        action[3 : 3 + len(grip)] = grip
        return action

    def target(self, observation: Observation) -> np.ndarray:
        return self.part(observation, "tool") + self.part(observation, "lag")

    def stay_at(self, observation: Observation, point: np.ndarray, *grip: float) -> Script:
        while True:
            observation = yield self.towards(observation, point, *grip)
