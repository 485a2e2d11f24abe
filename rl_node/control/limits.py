"""The limits that every command obeys, and the one object that turns a wish into such a command."""

import math

import numpy as np

from rl_node.config import Settings
from rl_node.control.arm import Arm
from rl_node.control.kinematics import Kinematics
from rl_node.errors import Refused

JOINT_MARGIN = 0.02  # rad inside the rated range, since a KUKA drops the connection at its limit
APPROACH = 1 / 3  # share of the gap to a wall or an object that one step may cover, which leaves room to brake
SHOULDER = 2  # the first joints never leave their place, so the floor does not apply to them
AT_FLANGE = 0.01  # m from the last joint to the tool
RIM = np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])


class Limits:
    def __init__(self, arm: Arm, settings: Settings, kinematics: Kinematics) -> None:
        safety, period = settings.safety, 1 / settings.control.rate
        for name in ("joint_low", "joint_high"):
            if len(getattr(safety, name) or arm.joints) != len(arm.joints):
                raise Refused(f"safety.{name} needs {len(arm.joints)} values, one for each joint of {arm.name}")
        self.low = np.maximum(arm.low, safety.joint_low or arm.low) + JOINT_MARGIN
        self.high = np.minimum(arm.high, safety.joint_high or arm.high) - JOINT_MARGIN
        if (self.low >= self.high).any():
            raise Refused("safety.joint_low must lie below safety.joint_high, and both within the arm's range")
        self.max_step = np.array(arm.speed) * safety.speed_share * period  # rad a period
        self.max_change = safety.acceleration * period**2  # rad a period, each period
        self.box = np.reshape(safety.workspace or arm.workspace, (2, 3))
        self.kinematics = kinematics
        floor = settings.scene.table_height + safety.floor_clearance
        self._link_floor = floor + arm.link_radius
        self._tool_floor = floor
        rod = [0, 0, settings.scene.tool_length]
        points = [np.zeros(3), *(np.subtract(point, rod) for point in arm.outline)]
        if settings.scene.tool_length:
            points += list(settings.scene.tool_radius * RIM)
        self._joints_above = slice(SHOULDER, -1)
        if np.linalg.norm(np.reshape(arm.chain.tool, (4, 4))[:3, 3]) < AT_FLANGE:  # nothing lies beyond that joint
            self._joints_above, points = slice(SHOULDER, -2), points + list(arm.link_radius * RIM - rod)
        self._outline = np.vstack([np.transpose(points), np.ones(len(points))])

    def margins(self, joints: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """The distance (rad or m) to each position limit, negative beyond it. Inputs may be batches."""
        tool = frames[..., -1, :3, 3]
        parts = (
            joints - self.low,
            self.high - joints,
            tool - self.box[0],
            self.box[1] - tool,
            frames[..., self._joints_above, 2, 3] - self._link_floor,
            frames[..., -1, 2, :] @ self._outline - self._tool_floor,
        )
        return np.concatenate(parts, axis=-1)

    def braking(self, step: np.ndarray) -> np.ndarray:
        """The shares of `step` that it and each later period move, if the arm brakes as hard as allowed."""
        periods = max(np.abs(step).max() / self.max_change, 1.0)
        return 1 - np.arange(math.ceil(periods)) / periods


class Limiter:
    """Advances a joint target within the limits.

    A step is taken only if the arm could then brake to rest without passing a position limit. Otherwise it
    brakes, along the path that was checked a step earlier. Beyond a limit, only steps that do not go further
    beyond it pass.
    """

    def __init__(self, limits: Limits, joints: np.ndarray) -> None:
        self._limits = limits
        self.hits = 0  # steps that a position limit turned into braking
        self.rest_at(joints)

    def rest_at(self, joints: np.ndarray) -> None:
        self.target = joints
        self.step = np.zeros_like(joints)
        self._previous = (joints, self.step)
        self.frames = self._limits.kinematics.frames(joints)
        self._margins = self._limits.margins(joints, self.frames)

    @property
    def moving(self) -> bool:
        return bool(self.step.any())

    def advance(self, wish: np.ndarray) -> np.ndarray:
        """Move the target by as much of `wish` (rad) as is allowed, keeping its direction."""
        limits = self._limits
        change = wish / max((np.abs(wish) / limits.max_step).max(), 1.0) - self.step
        step = self.step + change / max(np.abs(change).max() / limits.max_change, 1.0)
        path = self.target + limits.braking(step).cumsum()[:, None] * step
        frames = limits.kinematics.frames(path)
        margins = limits.margins(path, frames)
        if not (margins >= np.minimum(self._margins, 0)).all():
            self.hits += 1
            return self.brake()
        self._previous = (self.target, self.step)
        self.target, self.step, self.frames, self._margins = path[0], step, frames[0], margins[0]
        return self.target

    def brake(self) -> np.ndarray:
        previous, step = (self.target, self.step), self.step * self._limits.braking(self.step)[1:2].sum()
        self.rest_at(self.target + step)
        self.step, self._previous = step, previous
        return self.target

    def rewind(self) -> None:
        """Take back the last step, which was never sent."""
        target, step = self._previous
        self.rest_at(target)
        self.step = step
