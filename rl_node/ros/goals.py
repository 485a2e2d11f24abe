"""Goals on topics: each gets an id, progress, and exactly one result."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal

import numpy as np
from geometry_msgs.msg import PoseStamped, Vector3
from rclpy.node import Node
from std_msgs.msg import ColorRGBA, Empty, String
from visualization_msgs.msg import Marker, MarkerArray

from rl_node.ros.names import Names
from rl_node.ros.runtime import LATCHED, RELIABLE, drain, to_stamp

Ending = Literal["reached", "timed_out", "cancelled", "replaced", "refused", "stopped"]


@dataclass
class Goal:
    id: int
    stamp: list[int]  # the sender's, as seconds and nanoseconds, by which it knows its goal
    point: np.ndarray
    seconds: float = 0.0  # spent on it
    distance: float | None = None  # m


class Goals:
    def __init__(
        self, node: Node, topic: str, names: Names, objection: Callable[[np.ndarray, str], str | None]
    ) -> None:
        """`objection` gives the reason to refuse a point in a frame, or None."""
        self._node, self._objection, self._ids = node, objection, count(1)
        self._names = names
        self.current: Goal | None = None
        self._results = node.create_publisher(String, "~/result", RELIABLE)
        self._progress = node.create_publisher(String, "~/progress", RELIABLE)
        self._subscription = node.create_subscription(PoseStamped, topic, self._on_goal, RELIABLE)
        node.create_subscription(Empty, "~/cancel", lambda _: self.finish("cancelled"), RELIABLE)

    def discard_waiting(self) -> None:
        for message, _ in drain(self._subscription):
            self._conclude(self._new(message), "refused", "it was sent before the node was activated")

    def report(self, distance: float, seconds: float) -> None:
        """Note one more step of the current goal."""
        if goal := self.current:
            goal.distance, goal.seconds = distance, goal.seconds + seconds
            self._progress.publish(_as_json(goal))

    def finish(self, ending: Ending, reason: str = "") -> None:
        goal, self.current = self.current, None
        if goal:
            self._conclude(goal, ending, reason)

    def _on_goal(self, message: PoseStamped) -> None:
        goal = self._new(message)
        if reason := self._objection(goal.point, message.header.frame_id):
            self._conclude(goal, "refused", reason)
        else:
            self.finish("replaced", f"by goal {goal.id}")
            self.current = goal

    def _new(self, message: PoseStamped) -> Goal:
        stamp = message.header.stamp
        return Goal(next(self._ids), [stamp.sec, stamp.nanosec], self._names.in_cell(message))

    def _conclude(self, goal: Goal, ending: Ending, reason: str) -> None:
        self._results.publish(_as_json(goal, result=ending, reason=reason))
        if ending != "replaced":
            self._node.get_logger().info(f"goal {goal.id} {ending}: {reason}".removesuffix(": "))


def _as_json(goal: Goal, **more: Any) -> String:
    facts = {"id": goal.id, "stamp": goal.stamp, "seconds": round(goal.seconds, 3), "distance": goal.distance}
    return String(data=json.dumps(facts | more))


class Markers:
    """The workspace and the goal, for RViz."""

    def __init__(self, node: Node, names: Names) -> None:
        self._publisher, self._names = node.create_publisher(MarkerArray, "~/markers", LATCHED), names

    def show(self, workspace: np.ndarray, goal: np.ndarray | None, tolerance: float) -> None:
        box = self._marker("workspace", Marker.CUBE, workspace.mean(axis=0), workspace[1] - workspace[0])
        ball = self._marker("goal", Marker.SPHERE, np.zeros(3) if goal is None else goal, np.full(3, 2 * tolerance))
        box.color, ball.color = ColorRGBA(r=0.3, g=0.5, b=1.0, a=0.15), ColorRGBA(r=0.1, g=0.8, b=0.2, a=0.7)
        ball.action = Marker.DELETE if goal is None else Marker.ADD
        self._publisher.publish(MarkerArray(markers=[box, ball]))

    def _marker(self, name: str, shape: int, centre: np.ndarray, size: np.ndarray) -> Marker:
        marker = Marker(ns=name, type=shape, scale=Vector3(**dict(zip("xyz", size.tolist(), strict=True))))
        placed = self._names.message(centre, to_stamp(0))
        marker.header, marker.pose = placed.header, placed.pose
        return marker
