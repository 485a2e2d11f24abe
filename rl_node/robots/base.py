"""The interface that the simulated arm and the topic robot share."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rl_node.control import Command, State
from rl_node.robots.physics import Physics


@dataclass(frozen=True)
class Start:
    joints: np.ndarray  # rad
    object_pose: np.ndarray | None = None  # only a simulator can put the object there
    physics: Physics | None = None  # nor vary these


class Late(Exception):
    """The action answers a state that is too old, so it was not sent."""


class Robot(Protocol):
    waited: float  # s that the last reset spent waiting to be activated

    def reset(self, start: Start) -> State:
        """Bring the arm to rest at the start."""

    def apply(self, command: Command) -> State:
        """Send a command, and return a state measured after it, one control period later."""

    def show_goal(self, goal: np.ndarray) -> None:
        """Let a person see it."""

    def hold(self) -> None:
        """Brake within the limits, and keep position and grip."""

    def stop(self, cause: Exception) -> None:
        """Hold at once. A real arm stays stopped until someone activates it."""

    def close(self) -> None: ...
