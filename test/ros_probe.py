"""A node through which tests watch, command and impersonate others, over real DDS in a namespace of its own."""

import json
import threading
import time
import uuid
from contextlib import ExitStack, suppress

import numpy as np
from commands import wait_for
from geometry_msgs.msg import PoseStamped
from lifecycle_msgs.srv import ChangeState
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory

from rl_node.ros.runtime import LATCHED, RELIABLE, best_effort, plain_node, pose_message, to_stamp

COMMANDS = "joint_trajectory_controller/joint_trajectory"
PANDA = [f"panda_joint{number}" for number in range(1, 8)]


class Probe(ExitStack):
    def __init__(self, processes):
        super().__init__()
        self.processes, self.namespace = processes, f"/test_{uuid.uuid4().hex[:10]}"
        self.args = ["-r", f"__ns:={self.namespace}", "-r", f"/clock:={self.namespace}/clock"]
        self.node, self._executor = self.enter_context(plain_node("probe", self.args))
        self._running = True
        self._spinner = threading.Thread(target=self._spin)
        self._spinner.start()
        self.callback(self._stop)

    def _spin(self):
        with suppress(ExternalShutdownException):
            while self._running:
                self._executor.spin_once(0.05)

    def _stop(self):
        self._running = False
        self._spinner.join()

    def start(self, *arguments, ros_args=()):
        return self.processes.start(*arguments, "--ros-args", *self.args, *ros_args)

    def listen(self, kind, topic, read=lambda message: message, qos=RELIABLE):
        heard = []
        self.node.create_subscription(kind, topic, lambda message: heard.append(read(message)), qos)
        return heard

    def statuses(self, node):
        return self.listen(String, f"{node}/status", lambda message: message.data, LATCHED)

    def commands(self, topic=COMMANDS):
        return self.listen(JointTrajectory, topic, lambda message: np.array(message.points[0].positions))

    def joints(self):
        def read(message):
            return np.array([message.position[message.name.index(name)] for name in PANDA])

        return self.listen(JointState, "joint_states", read, best_effort(1))

    def publisher(self, kind, topic, qos=RELIABLE):
        """Returns once someone listens."""
        publisher = self.node.create_publisher(kind, topic, qos)
        wait_for(publisher.get_subscription_count)
        time.sleep(0.2)
        return publisher

    def call(self, kind, name, **fields):
        client = self.node.create_client(kind, name)
        assert client.wait_for_service(30)
        time.sleep(0.1)
        answer = client.call_async(kind.Request(**fields))
        wait_for(answer.done)
        return answer.result()

    def change_state(self, node, label):
        transition = ChangeState.Request().transition
        transition.id = {"configure": 1, "activate": 3, "deactivate": 4}[label]
        return self.call(ChangeState, f"{node}/change_state", transition=transition).success

    def pose_as_driver(self, joints, rate=100):
        """Publish the dict as joint states for as long as the test runs, whatever it is changed to."""
        publisher = self.node.create_publisher(JointState, "joint_states", best_effort(1))

        def publish():
            for part in joints.get("parts", [joints]):
                message = JointState(name=list(part), position=[float(value) for value in part.values()])
                message.header.stamp = to_stamp(time.time() - joints.get("age", 0))
                publisher.publish(message)

        return self.node.create_timer(1 / rate, publish)


class Served:
    """`rl_policy` and `rl_sim`, as separate processes."""

    def __init__(self, ros, *settings, sim=(), policy="panda_reach", autostart=True):
        self.commands, self.joints, self.statuses = ros.commands(), ros.joints(), ros.statuses("rl_policy")
        self.results = ros.listen(String, "rl_policy/result", lambda message: json.loads(message.data))
        self.sim = ros.start("sim", *sim)
        self.process = ros.start("serve", policy, f"autostart={autostart}", *settings)
        self._goals = ros.publisher(PoseStamped, "goal")
        self.await_status("active" if autostart else "inactive")
        wait_for(lambda: self.joints)

    def await_status(self, start):
        return wait_for(lambda: self.statuses and self.statuses[-1].startswith(start) and self.statuses[-1])

    def send(self, point, frame="panda_link0"):
        self._goals.publish(pose_message(np.array(point, float), frame, to_stamp(time.time())))

    def result_of(self, point, **options):
        count = len(self.results)
        self.send(point, **options)
        return wait_for(lambda: self.results[count:])[0]

    def get_moving(self):
        """Set out for a far goal, and return at speed."""
        count = len(self.commands)
        self.send([0.64, 0.14, 0.34])
        wait_for(lambda: len(self.commands) >= count + 5)

    def assert_quiet(self, seconds=0.5):
        """Nothing commands the arm, and it is at rest."""
        time.sleep(0.3)
        count, joints = len(self.commands), self.joints[-1]
        time.sleep(seconds)
        assert len(self.commands) == count
        assert np.abs(self.joints[-1] - joints).max() < 1e-3
