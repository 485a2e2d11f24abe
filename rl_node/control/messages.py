"""What passes between a robot and its controller. Positions are in the cell's frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Observation = dict[str, np.ndarray]
WRENCH = "wrench"  # force (N), then torque (N m), in the tool's frame


@dataclass(frozen=True)
class State:
    stamp: float  # s, when it was measured
    joints: np.ndarray  # rad, base first
    finger: float | None = None  # m from the gripper's middle
    object_pose: np.ndarray | None = None  # x, y, z (m), then a quaternion as x, y, z, w
    senses: Mapping[str, np.ndarray] = field(default_factory=dict)

    def row(self) -> np.ndarray:
        parts: list[Any] = [self.stamp, self.joints, self.finger, self.object_pose, *self.senses.values()]
        return np.hstack([part for part in parts if part is not None])


@dataclass(frozen=True)
class Command:
    joints: np.ndarray  # rad, to be reached one control period from now
    finger: float | None = None  # m; None leaves the grip as it is

    def row(self) -> np.ndarray:
        return self.joints if self.finger is None else np.append(self.joints, self.finger)


def force_of(wrench: np.ndarray) -> float:
    return float(np.sqrt(wrench[:3] @ wrench[:3]))


def telling(wrenches: Sequence[np.ndarray], max_force: float | None) -> np.ndarray:
    """The newest wrench, unless an earlier one passed the limit: a peak between two looks must not go unseen."""
    return next((wrench for wrench in wrenches if max_force and force_of(wrench) > max_force), wrenches[-1])
