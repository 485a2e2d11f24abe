"""Send rl_policy a goal and wait for its result: python send_goal.py 0.5 0.1 0.2 --ros-args -r __ns:=/sim"""

import json
import sys

import rclpy
from geometry_msgs.msg import PoseStamped
from std_msgs.msg import String

rclpy.init()
node, results, goal = rclpy.create_node("send_goal"), [], PoseStamped()
node.create_subscription(String, "rl_policy/result", lambda message: results.append(json.loads(message.data)), 10)
publisher = node.create_publisher(PoseStamped, "goal", 10)
while not (publisher.get_subscription_count() and node.count_publishers("rl_policy/result")):
    rclpy.spin_once(node, timeout_sec=0.1)
rclpy.spin_once(node, timeout_sec=0.3)  # rl_policy needs a moment to discover us too
goal.pose.position.x, goal.pose.position.y, goal.pose.position.z = map(float, sys.argv[1:4])
stamp = goal.header.stamp = node.get_clock().now().to_msg()  # the result quotes it
publisher.publish(goal)
while not (ours := [result for result in results if result["stamp"] == [stamp.sec, stamp.nanosec]]):
    rclpy.spin_once(node)
print(ours[0])
sys.exit(ours[0]["result"] != "reached")
