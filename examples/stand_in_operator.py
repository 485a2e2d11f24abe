"""Corrects rl_train's kuka_insert episodes as a person would: it takes over when the peg makes no progress.

python stand_in_operator.py --ros-args -r __ns:=/sim
"""

import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped, TwistStamped
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import JointState

import rl_node

GAIN, TOP_SPEED = 5.0, 0.1  # 1/s and m/s
PATIENCE = 8  # periods without progress before it takes over, until the peg is in


class Operator:
    def __init__(self, node):
        self._cell, self._goal = rl_node.Policy.load("kuka_insert").cell({}), None
        self._publisher = node.create_publisher(TwistStamped, "steer", 1)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(PoseStamped, "rl_train/goal", self._on_goal, latched)
        node.create_subscription(JointState, "joint_states", self._on_state, qos_profile_sensor_data)

    def _on_goal(self, message):
        place = message.pose.position
        self._goal, self._nearest, self._wasted, self._looked = np.array([place.x, place.y, place.z]), np.inf, 0, 0.0

    def _on_state(self, message):
        now = message.header.stamp.sec + message.header.stamp.nanosec * 1e-9
        if self._goal is None or now < self._looked + 0.9 * self._cell.contract.period:
            return
        joints = np.array([message.position[message.name.index(name)] for name in self._cell.arm.joints])
        error = self._goal - self._cell.contract.kinematics.tool(joints)
        distance, self._looked = np.linalg.norm(error), now
        self._wasted = 0 if distance < 0.007 else self._wasted + (distance > self._nearest - 0.001)
        self._nearest = min(self._nearest, distance)
        if np.linalg.norm(error[:2]) > 0.001 and error[2] < -0.035:  # line up above the hole first
            error[2] += 0.047
        twist = TwistStamped()
        speed = error * min(GAIN, TOP_SPEED / np.linalg.norm(error)) * (self._wasted >= PATIENCE)
        twist.twist.linear.x, twist.twist.linear.y, twist.twist.linear.z = speed.tolist()
        self._publisher.publish(twist)


if __name__ == "__main__":
    rclpy.init()
    Operator(node := rclpy.create_node("operator"))
    rclpy.spin(node)
