"""What must hold before an arm may move. `rl_node check` prints these, and every activation runs them."""

import time
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from rclpy.subscription import Subscription
from std_msgs.msg import String

from rl_node.cell import Cell
from rl_node.control import Controller
from rl_node.control.kinematics import Kinematics
from rl_node.control.messages import WRENCH
from rl_node.errors import Refused, Stopped
from rl_node.ros.motors import Motors
from rl_node.ros.names import Names
from rl_node.ros.runtime import LATCHED, drain, inbox
from rl_node.ros.sensors import Sensors

LISTEN_SECONDS = 0.5  # enough to measure a rate
DISCOVERY_SECONDS = 3.5  # DDS peers announce themselves every 3 s, so a latched estop can take that long to arrive
RATE_SLACK = 0.9
AXIS_TOLERANCE = 0.002  # m, and rad


class Finding(NamedTuple):
    subject: str
    fault: str | None  # says what to change


class Checks:
    """Opens the arm's topics, which it hands on to whoever moves the arm."""

    def __init__(self, node: Node, cell: Cell) -> None:
        self._node, self.names = node, Names(cell.arm, cell.settings)
        self.sensors = Sensors(node, cell.settings, self.names, cell.contract)
        self.motors = Motors(node, cell.settings, self.names, cell.arm, cell.contract.needs.grip != "unused")
        self.cell, self._started = cell, time.monotonic()
        self._descriptions = inbox(node, String, cell.settings.ros.robot_description, LATCHED)
        self._description_fault: str | None = None

    def faults(self) -> list[str]:
        return [finding.fault for finding in self.run() if finding.fault]

    def run(self) -> Iterator[Finding]:
        sensors, settings = self.sensors, self.cell.settings
        sensors.poll()
        if settings.use_sim_time and not settings.ros.lockstep:
            yield Finding(
                "clock", "/clock is silent: start it, or unset use_sim_time" if not sensors.sim_time else None
            )
        for subscription in sensors.joint_inboxes[: 1 + (sensors.needs.grip == "action")]:
            yield self._published(subscription, "ros.joint_states or ros.gripper_states")
        if sensors.tracker and sensors.tracker.inbox:
            yield self._published(sensors.tracker.inbox, "ros.object_pose")
        for name, subscription in sensors.sense_inboxes.items():
            yield self._published(subscription, "ros.wrench" if name == WRENCH else "a remapping")
        yield Finding("estop QoS", self._estop_qos())
        if sensors.arrivals:
            yield from self._state()
        else:
            yield Finding("state", f"no message has arrived on {sensors.joint_inboxes[0].topic_name}")
        yield Finding("kinematics", self._kinematics())
        if not settings.serve.dry_run:
            yield from self._controllers()
        if time.monotonic() - self._started < DISCOVERY_SECONDS:
            yield Finding("discovery", "the node is still listening for an estop and for other commanders")

    def _published(self, subscription: Subscription, key: str) -> Finding:
        topic, kind = subscription.topic_name, subscription.msg_type.__name__
        kinds = {info.topic_type.rpartition("/")[2] for info in self._node.get_publishers_info_by_topic(topic)}
        if kind in kinds:
            return Finding(topic, None)
        found = f"it carries {kinds.pop()}" if kinds else "start the driver"
        return Finding(topic, f"nothing publishes {kind} on {topic}: {found}, or set {key} or the namespace")

    def _estop_qos(self) -> str | None:
        topic = self.sensors.estop_inboxes[0].topic_name
        for info in self._node.get_publishers_info_by_topic(topic):
            if info.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT:
                return f"{info.node_name} publishes {topic} best-effort, which would not be heard: make it reliable"
        return None

    def _state(self) -> Iterator[Finding]:
        sensors, contract = self.sensors, self.cell.contract
        missing = [name for name in self.names.joints if name not in sensors.names_heard]
        heard = ", ".join(sorted(sensors.names_heard))
        fault = (
            f"the joint states lack {', '.join(missing)}; they name {heard}: set ros.joint_names, or a driver preset"
        )
        yield Finding("joint names", fault if missing else None)
        yield Finding("state rate", self._rate())
        if missing:
            return
        try:
            state = sensors.state()
            Controller(contract).watch_force(state)
            if sensors.tracker:
                sensors.tracker.hidden()
        except Stopped as cause:
            yield Finding("state, clock and estop", str(cause))
            return
        yield Finding("state, clock and estop", None)
        yield Finding("workspace", contract.outside(state.joints))

    def _rate(self) -> str | None:
        arrivals, wanted = self.sensors.arrivals, self.cell.settings.control.rate
        if time.monotonic() - self.sensors.first_heard < LISTEN_SECONDS:
            return "the joint states have only just begun"
        recent = [moment for moment in arrivals if moment > arrivals[-1] - 2 * LISTEN_SECONDS]
        if (len(recent) - 1) >= RATE_SLACK * wanted * (recent[-1] - recent[0]) > 0:
            return None
        return f"the joint states come slower than control.rate={wanted:g} Hz: publish them faster"

    def _controllers(self) -> Iterator[Finding]:
        topic = self._node.resolve_topic_name(self.names.commands)
        kind, key = ("JointTrajectory", "trajectory") if self.motors.interpolates else ("Float64MultiArray", "position")
        yield Finding("controller", self._listener(topic, kind, f"ros.{key}_topic or ros.controller"))
        others = [info.node_name for info in self._node.get_publishers_info_by_topic(topic)]
        fault = f"something else commands the arm on {topic} ({', '.join(others)}): stop or deactivate it"
        yield Finding("sole commander", fault if others else None)
        if client := self.motors.gripper_client:
            fault = "no server offers the gripper's action: start it, or set ros.gripper_action"
            yield Finding("gripper", None if client.server_is_ready() else fault)
        elif self.motors.uses_gripper:
            topic = self._node.resolve_topic_name(self.cell.settings.ros.gripper_topic)
            yield Finding("gripper", self._listener(topic, "Float64MultiArray", "ros.gripper_topic"))

    def _listener(self, topic: str, kind: str, key: str) -> str | None:
        infos = [info for info in self._node.get_subscriptions_info_by_topic(topic) if info.topic_type.endswith(kind)]
        if any(info.qos_profile.durability != DurabilityPolicy.TRANSIENT_LOCAL for info in infos):
            return None
        if infos:
            return f"the controller on {topic} takes only latched commands: make its QoS volatile"
        return f"no controller takes {kind} on {topic}: start it, or set {key}"

    def _kinematics(self) -> str | None:
        for message, _ in drain(self._descriptions):
            self._description_fault = self._compare(message.data)
        return self._description_fault

    def _compare(self, urdf: str) -> str | None:
        """Two arms move alike if their joint axes are the same lines in space, whatever their link frames."""
        from rl_node.robots.skeleton import read_skeleton

        try:
            theirs = Kinematics(
                read_skeleton(ElementTree.fromstring(urdf), self.names.joints, self.names.base_frame).chain
            )
        except (Refused, ElementTree.ParseError):
            return None  # it describes something else; the joint names are checked on their own
        errors = np.abs(theirs.screws() - Kinematics(self.cell.arm.chain).screws()).max(axis=0)
        if errors.max() < AXIS_TOLERANCE:
            return None
        joint = self.names.joints[int(np.argmax(errors >= AXIS_TOLERANCE))]
        return f"robot_description has other kinematics than {self.cell.arm.name}, from {joint} on: train for this arm"
