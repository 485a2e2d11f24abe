"""The least that a node which calls SB3's `predict` does, as a yardstick for start-up time and memory."""

import sys

import rclpy
from stable_baselines3 import SAC
from std_msgs.msg import String

model = SAC.load(sys.argv[1], device="cpu")
model.predict(model.observation_space.sample(), deterministic=True)
rclpy.init()
node = rclpy.create_node("rl_policy")
latched = rclpy.qos.QoSProfile(depth=1, durability=rclpy.qos.DurabilityPolicy.TRANSIENT_LOCAL)
node.create_publisher(String, "~/status", latched).publish(String(data="ready"))
rclpy.spin(node)
