"""What stays fixed between training and deployment: the arm, its limits, and the meaning of each number."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rl_node.config import Settings
from rl_node.control.arm import Arm
from rl_node.control.kinematics import Kinematics, rotation_between
from rl_node.control.limits import Limits
from rl_node.errors import Refused

DAMPING = 0.02**2 * np.eye(6)  # keeps steps small near a singularity
SLACK = 0.01  # rad or m
TURN_SPEED = 0.4  # rad/s at which a tilted tool is brought back
POSTURE_PULL = 2.0  # share of the way to the preferred posture, for each metre that the tool moves


@dataclass(frozen=True)
class Needs:
    """What a task asks of the robot."""

    achieved: Literal["tool", "object"] = "tool"  # what has to get to the goal
    object: bool = False  # an object's pose is observed
    grip: Literal["unused", "closed", "action"] = "unused"


class Contract:
    def __init__(self, arm: Arm, settings: Settings, needs: Needs) -> None:
        if needs.grip == "action" and not arm.gripper:
            raise Refused(f"task.name={settings.task.name} needs a gripper, and {arm.name} has none")
        self.arm, self.needs, self.safety = arm, needs, settings.safety
        self.period = 1 / settings.control.rate  # s
        self.moves_tool = settings.control.action == "tool"
        self.tool_step = settings.control.tool_speed * self.period  # m
        self.joint_step = settings.control.joint_speed * self.period  # rad
        self.max_lead = settings.control.max_lead  # m
        self.kinematics = Kinematics(arm.chain, settings.scene.tool_length)
        self.limits = Limits(arm, settings, self.kinematics)
        self._posture = np.array(arm.posture)
        self._orientation = self.kinematics.frames(self._posture)[-1, :3, :3]

        self.motion_size = 3 if self.moves_tool else len(arm.joints)
        self.action_size = self.motion_size + (needs.grip == "action")
        sizes = {
            "tool": 3,
            "lag": self.motion_size,
            "last_step": self.motion_size,
            "step_before": self.motion_size,
            "joints": 0 if self.moves_tool else len(arm.joints),
            "gripper": 2 * (needs.grip == "action"),
            "object": 3 * needs.object,
            "object_heading": 3 * needs.object,
        }
        ends = np.cumsum(list(sizes.values())).tolist()
        self.layout = {name: range(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}
        self.observation_size = ends[-1]

    def joint_step_for(self, shift: np.ndarray, joints: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """The joint step that moves the tool by `shift` (m), keeps it pointing as it should and eases the elbow."""
        turn = rotation_between(frames[-1, :3, :3], self._orientation)
        turn /= max(np.sqrt(turn @ turn) / (TURN_SPEED * self.period), 1.0)
        jacobian = self.kinematics.jacobian(frames)
        pull = POSTURE_PULL * np.sqrt(shift @ shift) * (self._posture - joints)
        twist = np.concatenate((shift, turn)) - jacobian @ pull
        return pull + jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + DAMPING, twist)

    def outside(self, joints: np.ndarray) -> str | None:
        """Says so if a measured position is beyond the limits by more than noise or sag explain."""
        frames, limits = self.kinematics.frames(joints), self.limits
        margins = limits.margins(joints, frames)
        worst, count = int(margins.argmin()), len(joints)
        if margins[worst] >= -SLACK:
            return None
        if worst < 2 * count:
            return f"{self.arm.joints[worst % count]} is at the end of its range: jog it back"
        if worst < 2 * count + 6:
            return f"the tool is outside the workspace {limits.box.tolist()}: jog it in, or widen safety.workspace"
        return "a link is too close to the table: jog the arm up, or correct scene.table_height"

    def joints_for(self, tool: np.ndarray) -> np.ndarray:
        """Joint positions, near the preferred posture, that put the tool at `tool` (m)."""
        joints = self._posture
        for _ in range(100):
            frames = self.kinematics.frames(joints)
            error = tool - frames[-1, :3, 3]
            distance = np.sqrt(error @ error)
            if distance < 1e-4 and self.limits.margins(joints, frames).min() >= 0:
                return joints
            joints = joints + self.joint_step_for(error / max(distance / 0.08, 1.0), joints, frames)
        raise Refused(
            f"{self.arm.name} cannot put its tool at {np.round(tool, 3).tolist()} within its limits: "
            "check task.start_region, task.goal_region and safety.workspace"
        )
