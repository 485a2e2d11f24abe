"""The arm's state, put together from its topics, and whether it can be trusted."""

import math
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from geometry_msgs.msg import WrenchStamped
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64MultiArray

from rl_node.config import Settings
from rl_node.control import Contract, State
from rl_node.control.messages import WRENCH, telling
from rl_node.errors import Stopped
from rl_node.ros.names import Names
from rl_node.ros.runtime import LATCHED, RELIABLE, best_effort, drain, inbox, seconds
from rl_node.ros.tracker import Tracker

QUEUE = 200  # joint states kept between reads: a gripper's must survive among an arm's at 1 kHz


@dataclass(frozen=True)
class Reading:
    value: Any
    stamp: float  # s, on the ROS clock
    arrived: float  # s, monotonic


class Sensors:
    def __init__(self, node: Node, settings: Settings, names: Names, contract: Contract) -> None:
        ros = settings.ros
        self._names, self._timeout, self._lockstep = names, settings.robot.state_timeout, ros.lockstep
        self.needs, self._sizes, self._max_force = contract.needs, contract.senses, settings.safety.max_force
        topics = dict.fromkeys(filter(None, (ros.joint_states, ros.gripper_states)))
        self.joint_inboxes = [inbox(node, JointState, topic, best_effort(QUEUE)) for topic in topics]
        self.tracker = Tracker(node, settings, names, self.now) if contract.needs.object else None
        self.sense_inboxes = {
            name: inbox(node, WrenchStamped, ros.wrench, best_effort(QUEUE if self._max_force else 1))
            if name == WRENCH
            else inbox(node, Float64MultiArray, name, best_effort(1))
            for name in contract.senses
        }
        self._wrenches: list[np.ndarray] = []  # the telling one since the last look
        self.estop_inboxes = [inbox(node, Bool, ros.estop, qos) for qos in (LATCHED, RELIABLE)]
        self._clock_inbox = inbox(node, Clock, "/clock", best_effort(1)) if settings.use_sim_time else None
        self.sim_time: float | None = None
        self.estop = False
        self._estop_heard = False  # since the last look, however briefly
        self._readings: dict[str, Reading] = {}
        self.names_heard: set[str] = set()
        self.arrivals: deque[float] = deque(maxlen=QUEUE)  # of the arm's joint states
        self.first_heard = math.inf
        self.clock_jumps, self._jumped_at = 0, -math.inf

    def now(self) -> float:
        """The ROS clock (s)."""
        return self.sim_time or 0.0 if self._clock_inbox else time.time()

    def poll(self) -> None:
        if self._clock_inbox:
            for message, _ in drain(self._clock_inbox):
                if seconds(message.clock) < self.now():
                    self._forget()
                self.sim_time = seconds(message.clock)
        for subscription in self.estop_inboxes:
            for message, _ in drain(subscription):
                self.estop, self._estop_heard = message.data, self._estop_heard or message.data
        for subscription in self.joint_inboxes:
            self._take_joints(drain(subscription, raw=True), subscription is self.joint_inboxes[0])
        for name, subscription in self.sense_inboxes.items():
            for message, arrived in drain(subscription):
                if name == WRENCH:
                    parts = message.wrench.force, message.wrench.torque
                    wrench = np.array([(part.x, part.y, part.z) for part in parts]).ravel()
                    self._wrenches = [telling([*self._wrenches, wrench], self._max_force)]
                    self._note(name, wrench, seconds(message.header.stamp), arrived)
                else:
                    self._readings[name] = Reading(np.array(message.data), math.nan, arrived)
        if self.tracker:
            self.tracker.poll()

    def state(self) -> State:
        """The newest state. Raises `Stopped`, naming the cause, if the arm must not move on it."""
        if self.estop or self._estop_heard:
            self._estop_heard = False
            raise Stopped(f"estop is true on {self.estop_inboxes[0].topic_name}")
        joints = [self._fresh(name) for name in self._names.joints]
        positions = np.array([reading.value for reading in joints])
        finger = self._fresh(self._names.finger).value if self._names.finger and self.needs.grip == "action" else None
        senses = {name: self._fresh(name).value for name in self._sizes}
        for name, size in self._sizes.items():
            if len(senses[name]) != size:
                raise Stopped(f"{self._topic_of(name)} has {len(senses[name])} values, but senses.arrays says {size}")
        if self._wrenches:
            senses[WRENCH] = self._wrenches.pop()
        pose = self.tracker.pose() if self.tracker else None
        return State(min(reading.stamp for reading in joints), positions, finger, pose, senses)

    def complete(self) -> bool:
        seen = not self.tracker or bool(self.tracker.stamp)
        return seen and all(name in self._readings for name in (*self._wanted(), *self._sizes))

    def oldest_stamp(self) -> float:
        """Of all that a state is made of and that has one."""
        stamps = [reading.stamp for reading in self._readings.values() if not math.isnan(reading.stamp)]
        return min(stamps + ([self.tracker.stamp] if self.tracker else []), default=0.0)

    def _wanted(self) -> list[str]:
        finger = [self._names.finger] if self._names.finger and self.needs.grip == "action" else []
        return [*self._names.joints, *finger]

    def _take_joints(self, messages: list[tuple[bytes, float]], from_arm: bool) -> None:
        """Newest first, and only as far back as it takes to hear of every joint."""
        if from_arm and messages:
            self.arrivals.extend(arrived for _, arrived in messages)
            self.first_heard = min(self.first_heard, messages[0][1])
        missing = set(self._wanted())
        if len(self.joint_inboxes) > 1:
            missing = set(self._names.joints) if from_arm else missing - set(self._names.joints)
        for content, arrived in reversed(messages):
            if not missing:
                break
            message = deserialize_message(content, JointState)
            self.names_heard.update(message.name)
            stamp = seconds(message.header.stamp)
            for name, position in zip(message.name, message.position, strict=False):
                if name in missing:
                    missing.remove(name)
                    self._note(name, position, stamp, arrived)

    def _note(self, name: str, value: Any, stamp: float, arrived: float) -> None:
        """A repeated stamp is no news, except in lock-step, where time waits for the next command."""
        stamp = stamp or self.now() - (time.monotonic() - arrived)
        known = self._readings.get(name)
        if arrived < self._jumped_at + self._timeout and stamp > self.now() + self._timeout and not self._lockstep:
            return  # it was under way when the clock went back
        if known and self._lockstep:
            if stamp < known.stamp:
                self._forget()
        elif known and stamp <= known.stamp <= self.now() + self._timeout:  # beyond, the clock has gone back
            return
        self._readings[name] = Reading(value, stamp, arrived)

    def _forget(self) -> None:
        self._readings.clear()
        if self.tracker:
            self.tracker.forget()
        self.clock_jumps, self._jumped_at = self.clock_jumps + 1, time.monotonic()

    def _fresh(self, name: str) -> Reading:
        reading = self._readings.get(name)
        if not reading:
            raise Stopped(f"no value has arrived for {name} on {self._topic_of(name)}")
        silence, age = time.monotonic() - reading.arrived, self.now() - reading.stamp
        if silence > self._timeout:
            raise Stopped(f"stale state: nothing new of {name} on {self._topic_of(name)} for {self._timeout} s")
        if abs(age) > self._timeout and not self._lockstep:
            raise Stopped(
                f"stale state: the stamps on {self._topic_of(name)} are over {self._timeout} s "
                f"{'behind' if age > 0 else 'ahead of'} this node's clock; synchronise them, or check use_sim_time"
            )
        if not math.isfinite(reading.value.sum() if name in self._sizes else reading.value):
            raise Stopped(f"{self._topic_of(name)} gives a non-finite value for {name}")
        return reading

    def _topic_of(self, name: str) -> str:
        subscription = self.sense_inboxes.get(name) or self.joint_inboxes[-(name == self._names.finger)]
        return str(subscription.topic_name)
