"""What a driver calls the arm's joints and base, and where that base is."""

from rl_node.config import Settings
from rl_node.control import poses
from rl_node.control.arm import Arm
from rl_node.errors import Refused


class DriverNames:
    def __init__(self, arm: Arm, settings: Settings) -> None:
        ros = settings.ros
        self.joints = ros.joint_names or arm.joints
        if len(set(self.joints)) != len(self.joints) or len(self.joints) != len(arm.joints):
            raise Refused(f"ros.joint_names needs {len(arm.joints)} different names, one for each joint of {arm.name}")
        self.finger = ros.finger_name or (arm.gripper.joints[0] if arm.gripper else None)
        self.base_frame = ros.base_frame or arm.base_frame
        self.mount = poses.from_rpy(settings.scene.mount)  # of the base frame, in the cell's
        self.commands = ros.trajectory_topic if ros.controller == "trajectory" else ros.position_topic

    def frame_fault(self, frame: str) -> str | None:
        """An empty frame is taken as the base frame."""
        if frame.lstrip("/") in ("", self.base_frame):
            return None
        return f"is in frame {frame!r}, not {self.base_frame!r}: transform it, or set ros.base_frame"
