"""What passes between a robot and its controller. Positions are in the arm's base frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np

Observation = dict[str, np.ndarray]


@dataclass(frozen=True)
class State:
    stamp: float  # s, when it was measured
    joints: np.ndarray  # rad, base first
    finger: float | None = None  # m from the gripper's middle
    object_pose: np.ndarray | None = None  # x, y, z (m), then a quaternion as x, y, z, w

    def row(self) -> np.ndarray:
        parts: list[Any] = [self.stamp, self.joints, self.finger, self.object_pose]
        return np.hstack([part for part in parts if part is not None])


@dataclass(frozen=True)
class Command:
    joints: np.ndarray  # rad, to be reached one control period from now
    finger: float | None = None  # m; None leaves the grip as it is

    def row(self) -> np.ndarray:
        return self.joints if self.finger is None else np.append(self.joints, self.finger)
