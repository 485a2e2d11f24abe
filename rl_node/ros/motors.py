"""Commands as the arm's controllers take them. The publishers exist only while the node is active."""

import time
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration
from rclpy.action import ActionClient
from rclpy.node import Node
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from rl_node.config import Settings
from rl_node.control import Arm
from rl_node.errors import Refused
from rl_node.ros.names import Names
from rl_node.ros.runtime import RELIABLE, to_stamp

MATCH_SECONDS = 1.0  # at most, for a controller to find a new publisher
FLUSH_SECONDS = 0.05  # for the last command to leave


def gripper_action_type() -> Any:
    try:
        from control_msgs.action import GripperCommand
    except ImportError:
        raise Refused(
            "ros.gripper_action needs the control_msgs package; ros.gripper_action=null uses a topic"
        ) from None
    return GripperCommand


def commands_a_period(settings: Settings) -> int:
    """A controller that jumps to each position is sent the way there in parts."""
    streamed = settings.ros.controller == "position" and not settings.ros.lockstep
    return max(round(settings.ros.position_rate / settings.control.rate), 1) if streamed else 1


class Motors:
    def __init__(self, node: Node, settings: Settings, names: Names, arm: Arm, uses_gripper: bool) -> None:
        self._node, self._ros, self._names, self._gripper = node, settings.ros, names, arm.gripper
        self.interpolates = settings.ros.controller == "trajectory"  # else the controller jumps to each position
        self.uses_gripper = uses_gripper and bool(arm.gripper)
        self.gripper_client = None
        if self.uses_gripper and settings.ros.gripper_action:
            self.gripper_client = ActionClient(node, gripper_action_type(), settings.ros.gripper_action)
        self._publishers: list[Any] = []
        self._finger: float | None = None

    def connect(self) -> None:
        kind = JointTrajectory if self.interpolates else Float64MultiArray
        self._publishers = [self._node.create_publisher(kind, self._names.commands, RELIABLE)]
        if self.uses_gripper and not self.gripper_client:
            self._publishers.append(self._node.create_publisher(Float64MultiArray, self._ros.gripper_topic, RELIABLE))
        deadline = time.monotonic() + MATCH_SECONDS
        while not all(topic.get_subscription_count() for topic in self._publishers) and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(FLUSH_SECONDS)  # the other side matches a moment later
        self._finger = None

    def disconnect(self) -> None:
        if self._publishers:
            time.sleep(FLUSH_SECONDS)
        while self._publishers:
            self._node.destroy_publisher(self._publishers.pop())

    def move(self, joints: np.ndarray, seconds: float) -> None:
        """Stamp 0 means now; positions only, since a controller rejects a final velocity."""
        if self.interpolates:
            point = JointTrajectoryPoint(positions=joints.tolist(), time_from_start=to_stamp(seconds, Duration))
            self._publishers[0].publish(JointTrajectory(joint_names=self._names.joints, points=[point]))
        else:
            self._publishers[0].publish(Float64MultiArray(data=joints.tolist()))

    def grip(self, finger: float | None) -> None:
        """Send one finger's position (m), if it has changed, without waiting for the gripper."""
        if finger is None or finger == self._finger or not self._gripper:
            return
        self._finger = finger
        if self.gripper_client:
            goal = gripper_action_type().Goal()
            goal.command.position, goal.command.max_effort = float(finger), float(self._gripper.force)
            self.gripper_client.send_goal_async(goal)
        else:
            self._publishers[1].publish(Float64MultiArray(data=[float(finger)]))
