"""What a driver calls the arm's joints and base."""

from rl_node.config import Settings
from rl_node.control import Arm
from rl_node.errors import Refused

TOPIC_KEYS = (
    *("ros.joint_states", "ros.gripper_states", "ros.trajectory_topic", "ros.position_topic", "ros.gripper_topic"),
    *("ros.gripper_action", "ros.object_pose", "ros.goal", "ros.estop", "ros.reset_service", "ros.robot_description"),
)


class Names:
    def __init__(self, arm: Arm, settings: Settings) -> None:
        ros = settings.ros
        self.joints = ros.joint_names or arm.joints
        if len(set(self.joints)) != len(self.joints) or len(self.joints) != len(arm.joints):
            raise Refused(f"ros.joint_names needs {len(arm.joints)} different names, one for each joint of {arm.name}")
        self.finger = ros.finger_name or (arm.gripper.joints[0] if arm.gripper else None)
        self.base_frame = ros.base_frame or arm.base_frame
        self.commands = ros.trajectory_topic if ros.controller == "trajectory" else ros.position_topic

    def frame_fault(self, frame: str) -> str | None:
        """An empty frame is taken as the base frame."""
        if frame.lstrip("/") in ("", self.base_frame):
            return None
        return f"is in frame {frame!r}, not {self.base_frame!r}: transform it, or set ros.base_frame"


def refuse_absolute_topics(settings: Settings) -> None:
    for key, topic in settings.flat(*TOPIC_KEYS).items():
        if topic and topic.startswith("/"):
            raise Refused(f"{key}={topic} is absolute, so a simulator could meet a real arm there: drop the leading /")
