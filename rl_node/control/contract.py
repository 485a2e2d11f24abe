"""What stays fixed between training and deployment: the arm, its limits, and the meaning of each number."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rl_node.config import Settings
from rl_node.control import poses
from rl_node.control.arm import Arm
from rl_node.control.headroom import Headroom
from rl_node.control.kinematics import Kinematics, rotation_between
from rl_node.control.limits import Limits
from rl_node.control.messages import WRENCH, State
from rl_node.errors import Refused

DAMPING = 0.02**2 * np.eye(6)  # keeps steps small near a singularity
SLACK = 0.01  # rad or m
TURN_SPEED = 0.4  # rad/s at which a tilted tool is brought back
TILT = 0.03  # rad by which the tool may be off its orientation at a start
POSTURE_PULL = 2.0  # share of the way to the preferred posture, for each metre that the tool moves


@dataclass(frozen=True)
class Needs:
    """What a task asks of the robot."""

    achieved: Literal["tool", "object"] = "tool"  # what has to get to the goal
    object: bool = False  # an object's pose is observed
    grip: Literal["unused", "closed", "action"] = "unused"


def home_of(arm: Arm, settings: Settings) -> np.ndarray:
    home = settings.scene.home or arm.posture
    if len(home) != len(arm.joints):
        raise Refused(f"scene.home needs {len(arm.joints)} values, one for each joint of {arm.name}")
    for joint, low, position, high in zip(arm.joints, arm.low, home, arm.high, strict=True):
        if not low <= position <= high:
            raise Refused(f"scene.home, or the arm's posture, puts {joint} at {position} rad, outside {low} to {high}")
    return np.array(home)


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
        self.mount = poses.from_rpy(settings.scene.mount)
        self.kinematics = Kinematics(arm.chain, settings.scene.tool_length, self.mount)
        self.limits = Limits(arm, settings, self.kinematics)
        clearance = self.safety.object_clearance if needs.achieved == "object" else None
        self.headroom = None if clearance is None else Headroom(arm, settings, clearance)
        self._posture = home_of(arm, settings)
        self._orientation = self.kinematics.frames(self._posture)[-1, :3, :3]
        if rpy := settings.scene.tool_rpy:
            self._turn_tool(poses.matrix(poses.from_rpy([0, 0, 0, *rpy]))[:3, :3])

        self.observed_senses = ({WRENCH: 6} if settings.senses.wrench else {}) | settings.senses.arrays
        self.senses = ({WRENCH: 6} if self.safety.max_force else {}) | self.observed_senses  # each with its size

        self.motion_size = 3 if self.moves_tool else len(arm.joints)
        self.padded = settings.task.padded
        has_grip, has_object = needs.grip == "action" or self.padded, needs.object or self.padded
        self.action_size = self.motion_size + has_grip
        sizes = {
            "tool": 3,
            "lag": self.motion_size,
            "last_step": self.motion_size,
            "step_before": self.motion_size,
            "joints": 0 if self.moves_tool else len(arm.joints),
            "gripper": 2 * has_grip,
            "object": 3 * has_object,
            "object_heading": 3 * has_object,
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

    def achieved(self, state: State) -> np.ndarray:
        carried = state.object_pose if self.needs.achieved == "object" else None
        return self.kinematics.tool(state.joints) if carried is None else carried[:3]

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
            if distance < 1e-4 and self._points_right(frames, TILT) and self.limits.margins(joints, frames).min() >= 0:
                return joints
            joints = joints + self.joint_step_for(error / max(distance / 0.08, 1.0), joints, frames)
        raise Refused(
            f"{self.arm.name} cannot put its tool at {np.round(tool, 3).tolist()} within its limits: "
            "check task.start_region, task.goal_region and safety.workspace"
        )

    def _points_right(self, frames: np.ndarray, within: float) -> bool:
        return bool(np.linalg.norm(frames[-1, :3, :3] - self._orientation) < np.sqrt(2) * within)

    def _turn_tool(self, orientation: np.ndarray) -> None:
        """Turn the preferred posture, about the tool's tip, until the tool has this orientation."""
        self._orientation, tip = orientation, self.kinematics.tool(self._posture)
        for _ in range(round(2 * np.pi / (TURN_SPEED * self.period))):
            frames = self.kinematics.frames(self._posture)
            if self._points_right(frames, 1e-4):
                return
            self._posture = self._posture + self.joint_step_for(tip - frames[-1, :3, 3], self._posture, frames)
        raise Refused(f"{self.arm.name} cannot turn its tool to scene.tool_rpy: give a scene.home that is nearer to it")
