"""`rl_sim`: the PyBullet arm on the topics that a ros2_control arm has, with a network's faults on request."""

import heapq
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, Vector3, WrenchStamped
from rclpy.action import ActionServer
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import SetBool, Trigger
from trajectory_msgs.msg import JointTrajectory

from rl_node.cell import Cell
from rl_node.config.schema import SimSettings
from rl_node.control import State, poses
from rl_node.control.messages import WRENCH
from rl_node.robots.simulated import noisy
from rl_node.ros.motors import gripper_action_type
from rl_node.ros.names import Names, refuse_absolute_topics
from rl_node.ros.runtime import RELIABLE, plain_node, seconds, to_stamp

NAMESPACE = "/sim"
EPOCH = 1.0  # s at which simulated time starts, since a stamp of 0 means "none"
MAX_BACKLOG = 0.1  # s that the simulator catches up on after a stall


class Network:
    """Delays and loses messages. Like DDS, it never reorders them."""

    def __init__(self, faults: SimSettings, rng: np.random.Generator) -> None:
        self._faults, self._rng, self._order = faults, rng, count()
        self._queue: list[tuple[float, int, Callable[[], None]]] = []
        self._last: dict[str, float] = {}

    def carry(self, topic: str, deliver: Callable[[], None], lossy: bool = True) -> None:
        if not lossy or self._rng.random() >= self._faults.drop:
            due = time.monotonic() + self._faults.latency + self._faults.jitter * self._rng.random()
            due = self._last[topic] = max(due, self._last.get(topic, 0.0))
            heapq.heappush(self._queue, (due, next(self._order), deliver))

    def deliver(self) -> float:
        """Deliver what is due, and say when the next is."""
        while self._queue and self._queue[0][0] <= time.monotonic():
            heapq.heappop(self._queue)[2]()
        return self._queue[0][0] if self._queue else np.inf


class Simulator:
    def __init__(self, node: Node, cell: Cell) -> None:
        self._node, self._cell, self._settings = node, cell, (settings := cell.settings)
        self._names, self._rng = Names(cell.arm, settings), np.random.default_rng(settings.seed)
        self._network = Network(settings.sim, np.random.default_rng([settings.seed, 1]))
        self.robot = cell.simulator("human" if settings.sim.gui else None)
        self._restart(middle=True)
        self._owed_ticks = 0  # in lock-step
        self._muted = False
        self._marker = poses.inverse(poses.from_rpy(settings.ros.object_offset))  # in the object's frame
        self._next_pose, self._began = 0.0, time.monotonic()

        ros = settings.ros
        self._states = node.create_publisher(JointState, ros.joint_states, RELIABLE)
        self._gripper_states = ros.gripper_states and node.create_publisher(JointState, ros.gripper_states, RELIABLE)
        self._poses = cell.task.prop and node.create_publisher(PoseStamped, ros.object_pose, RELIABLE)
        self._senses = {
            name: node.create_publisher(
                *(WrenchStamped, ros.wrench) if name == WRENCH else (Float64MultiArray, name), RELIABLE
            )
            for name in cell.contract.senses
        }
        self._clock = settings.use_sim_time and node.create_publisher(Clock, "/clock", RELIABLE)
        self._listen(JointTrajectory, ros.trajectory_topic, self._on_trajectory)
        self._listen(Float64MultiArray, ros.position_topic, self._on_positions)
        if ros.gripper_action and cell.contract.needs.grip != "unused":
            self._action = ActionServer(node, gripper_action_type(), ros.gripper_action, self._on_gripper_goal)
        elif cell.arm.gripper:
            self._listen(Float64MultiArray, ros.gripper_topic, self._on_gripper, lossy=False)
        if settings.sim.gui:
            self._listen(PoseStamped, ros.goal, lambda goal: self.robot.show_goal(self._names.in_cell(goal)))
        self._offer(Trigger, ros.reset_service, lambda _: self._place_object())
        self._offer(Trigger, "~/restart", lambda _: self._restart(middle=False))
        self._offer(SetBool, "~/block", lambda request: self.robot.block(request.data))
        self._offer(SetBool, "~/mute", lambda request: setattr(self, "_muted", request.data))

    def run(self, executor: SingleThreadedExecutor, shutdown: threading.Event) -> None:
        lockstep, tick = self._settings.ros.lockstep, self.robot.tick_seconds
        next_tick = next_state = time.monotonic()
        while not shutdown.is_set():
            now = time.monotonic()
            next_tick, next_state = max(next_tick, now - MAX_BACKLOG), max(next_state, now - tick)
            while next_tick <= now:
                next_tick += tick
                if not lockstep:
                    self.robot.tick()
            if self._owed_ticks:
                executor.spin_once(0)  # the gripper's command may be just behind the arm's
                for _ in range(self._owed_ticks):
                    self.robot.tick()
                self._owed_ticks, next_state = 0, now
            if next_state <= now:
                next_state += 1 / self._settings.sim.state_rate
                self._publish()
            wake = min(next_tick, next_state, self._network.deliver())
            if not self._owed_ticks:
                executor.spin_once(max(wake - time.monotonic(), 0.0))
                self._network.deliver()

    def _listen(self, kind: type, topic: str, handle: Callable[[Any], None], lossy: bool = True) -> None:
        self._node.create_subscription(
            kind, topic, lambda m: self._network.carry(topic, partial(handle, m), lossy), RELIABLE
        )

    def _offer(self, kind: type, name: str, handle: Callable[[Any], None]) -> None:
        def serve(request: Any, response: Any) -> Any:
            handle(request)
            response.success = True
            return response

        self._node.create_service(kind, name, serve)

    def _restart(self, middle: bool) -> None:
        """A new start for arm and object. Simulated time begins again, as Gazebo's does."""
        start = self._cell.draw_start(self._rng)
        if middle and start.object_pose is None:
            start = replace(start, joints=self._cell.contract.joints_for(self._cell.task.start_region.mean(axis=0)))
        self.robot.reset(start)

    def _place_object(self) -> None:
        if (pose := self._cell.task.draw_start(self._rng)[1]) is not None:
            self.robot.place_object(pose)

    def _on_trajectory(self, message: JointTrajectory) -> None:
        names, points = list(message.joint_names), message.points
        if sorted(names) != sorted(self._names.joints):
            return self._reject(f"its joints are {names}, not {self._names.joints}")
        if not points or any(len(point.positions) != len(names) for point in points):
            return self._reject("it needs points, each with a position for every joint")
        if any(points[-1].velocities):
            return self._reject("its last point has a velocity")
        delay = seconds(message.header.stamp) and seconds(message.header.stamp) - self._now()
        times = [delay + seconds(point.time_from_start) for point in points]
        if times[-1] < 0:
            return self._reject("it ends in the past")
        order = [names.index(name) for name in self._names.joints]
        self._follow([(moment, np.array(point.positions)[order]) for moment, point in zip(times, points, strict=True)])

    def _on_positions(self, message: Float64MultiArray) -> None:
        if len(message.data) != len(self._names.joints):
            return self._reject(f"it has {len(message.data)} positions for {len(self._names.joints)} joints")
        self._follow([(self._cell.contract.period * self._settings.ros.lockstep, np.array(message.data))])

    def _follow(self, points: list[tuple[float, np.ndarray]]) -> None:
        if not all(np.isfinite(joints).all() for _, joints in points):
            return self._reject("it is not finite")
        if self._settings.ros.lockstep:
            for _ in range(self._owed_ticks):  # of a command just before this one
                self.robot.tick()
            self._owed_ticks = round(points[-1][0] / self.robot.tick_seconds)
        self.robot.follow(points)

    def _on_gripper(self, message: Float64MultiArray) -> None:
        if len(message.data) != 1 or not np.isfinite(message.data[0]):
            return self._reject("the gripper takes one finger's position")
        self.robot.grip(message.data[0])

    def _on_gripper_goal(self, handle: Any) -> Any:
        self.robot.grip(handle.request.command.position)
        handle.succeed()
        return gripper_action_type().Result(position=handle.request.command.position, reached_goal=True)

    def _reject(self, reason: str) -> None:
        self._node.get_logger().warning(f"command rejected: {reason}", throttle_duration_sec=1.0)

    def _now(self) -> float:
        return EPOCH + self.robot.time if self._clock or self._settings.ros.lockstep else time.time()

    def _publish(self) -> None:
        state, stamp, faults = self.robot.measure(), to_stamp(self._now()), self._settings.sim
        if self._clock:
            self._clock.publish(Clock(clock=stamp))
        if self._muted:
            return
        state = noisy(state, self._rng, faults.noise, math.hypot(faults.noise, faults.pose_noise))
        joints = list(zip(self._names.joints, state.joints.tolist(), self.robot.velocities(), strict=True))
        finger = [(self._names.finger, state.finger, 0.0)] if state.finger is not None else []
        if state.object_pose is not None and self._camera_sees():
            marker = self._names.message(poses.compose(state.object_pose, self._marker), stamp)
            self._network.carry("pose", partial(self._poses.publish, marker))
        self._publish_senses(state, stamp)
        if finger and self._gripper_states:
            self._publish_joints(self._gripper_states, finger, stamp)
        self._publish_joints(self._states, joints if self._gripper_states else [*joints, *finger], stamp)

    def _camera_sees(self) -> bool:
        faults, now = self._settings.sim, time.monotonic()
        if now < self._next_pose:
            return False
        if faults.pose_rate:
            self._next_pose = max(self._next_pose, now - 0.5 / faults.pose_rate) + 1 / faults.pose_rate
        return (now - self._began) % faults.occlusion_every < faults.occlusion_every - faults.occlusion

    def _publish_senses(self, state: State, stamp: Any) -> None:
        for name, values in state.senses.items():
            message = WrenchStamped() if name == WRENCH else Float64MultiArray(data=values.tolist())
            if name == WRENCH:
                parts = (Vector3(x=x, y=y, z=z) for x, y, z in values.reshape(2, 3).tolist())
                message.header.stamp, (message.wrench.force, message.wrench.torque) = stamp, parts
            self._network.carry(name, partial(self._senses[name].publish, message))

    def _publish_joints(self, publisher: Any, rows: Sequence[tuple], stamp: Any) -> None:
        order = self._rng.permutation(len(rows)) if self._settings.sim.shuffle else range(len(rows))
        name, position, velocity = map(list, zip(*(rows[index] for index in order), strict=True))
        message = JointState(name=name, position=position, velocity=velocity)
        message.header.stamp = stamp
        self._network.carry(publisher.topic, partial(publisher.publish, message))


def simulate(cell: Cell, ros_args: Sequence[str], shutdown: threading.Event) -> None:
    refuse_absolute_topics(cell.settings)
    with plain_node("rl_sim", ros_args, namespace=NAMESPACE) as (node, executor):
        simulator = Simulator(node, cell)
        with closing(simulator.robot):
            node.get_logger().info(
                f"simulating {cell.arm.name} for {cell.settings.task.name} in {node.get_namespace()}"
            )
            simulator.run(executor, shutdown)
