"""What all tasks share."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import numpy as np

from rl_node.config import Flat, Settings
from rl_node.control import Arm, Contract, Needs, Observation
from rl_node.errors import Refused
from rl_node.tasks.hints import Hints

MAX_DRAWS = 1000


def region(arm: Arm, width: float, bottom: float, top: float) -> list[float]:
    """A box of this width (m), centred where the arm works best."""
    x, y = arm.centre
    return [round(value, 6) for value in (x - width / 2, y - width / 2, bottom, x + width / 2, y + width / 2, top)]


def draw(rng: np.random.Generator, box: np.ndarray) -> np.ndarray:
    return rng.uniform(box[0], box[1], 3)


class Task(ABC):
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

    def draw_goal(self, rng: np.random.Generator, tool: np.ndarray, object_pose: np.ndarray | None) -> np.ndarray:
        """A goal that is not met already."""
        achieved = object_pose[:3] if self.needs.achieved == "object" and object_pose is not None else tool
        for _ in range(MAX_DRAWS):
            goal = self.propose_goal(rng, object_pose)
            if not self.success(achieved, goal):
                return goal
        raise Refused("every goal is met from the start: widen task.goal_region or lower task.tolerance")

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
        hints = Hints(
            tool=layout["tool"].start,
            object=layout["object"].start if self.needs.object else None,
            ignore=layout["object_heading"],
        )
        if not self.contract.moves_tool:
            return hints
        return replace(
            hints,
            mirrors=dict(enumerate(self.goal_region.mean(axis=0)[:2])),
            vectors=[layout[name].start for name in ("lag", "last_step", "step_before")],
            guide=getattr(self, "guide", None),
        )

    def part(self, observation: Observation, name: str) -> np.ndarray:
        return observation["observation"][self.contract.layout[name]]

    def move_to(
        self, observation: Observation, point: np.ndarray, within: float, *grip: float, steps: int = 30
    ) -> Generator[np.ndarray, Observation, Observation]:
        """Part of a guide: the actions that bring the tool's target `within` (m) of a point."""
        for _ in range(steps):
            error = point - self.part(observation, "tool") - self.part(observation, "lag")
            if np.linalg.norm(error) < within:
                break
            action = error / (2 * self.contract.tool_step)
            observation = yield np.append(action / max(np.abs(action).max(), 1.0), grip)
        return observation
