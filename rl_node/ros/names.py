"""The driver's names and frames, in messages and topics."""

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseStamped

from rl_node.config import Settings
from rl_node.control import poses
from rl_node.control.names import DriverNames
from rl_node.errors import Refused
from rl_node.ros.runtime import pose_message

TOPIC_KEYS = (
    *("ros.joint_states", "ros.gripper_states", "ros.trajectory_topic", "ros.position_topic", "ros.gripper_topic"),
    *("ros.gripper_action", "ros.object_pose", "ros.goal", "ros.estop", "ros.reset_service", "ros.robot_description"),
    *("ros.wrench", "ros.steer", "ros.success"),
)


class Names(DriverNames):
    def in_cell(self, message: PoseStamped) -> np.ndarray:
        """The position of a pose in the base frame."""
        position = message.pose.position
        return poses.place(self.mount, np.array([position.x, position.y, position.z]))

    def message(self, pose: np.ndarray, stamp: Time) -> PoseStamped:
        """A position, or a pose, of the cell as topics carry it."""
        whole = np.append(pose, poses.IDENTITY[len(pose) :])
        return pose_message(poses.compose(poses.inverse(self.mount), whole), self.base_frame, stamp)


def refuse_absolute_topics(settings: Settings) -> None:
    for key, topic in settings.flat(*TOPIC_KEYS).items():
        if topic and topic.startswith("/"):
            raise Refused(f"{key}={topic} is absolute, so a simulator could meet a real arm there: drop the leading /")
