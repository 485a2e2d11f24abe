"""Brings poses from the frames that topics use into the cell's."""

from collections import defaultdict, deque
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.subscription import Subscription

from rl_node.control import poses
from rl_node.errors import Stopped
from rl_node.ros.names import Names
from rl_node.ros.runtime import best_effort, drain, inbox, seconds

HISTORY = 100  # transforms kept of each frame
MAX_DEPTH = 100


class Frames:
    """Listens to TF only once a frame other than the base's is asked for, since /tf can be busy."""

    def __init__(self, node: Node, names: Names) -> None:
        self._node, self._names = node, names
        self._inboxes: list[Subscription] = []
        self._parents: dict[str, str] = {}
        self._history: dict[str, deque[tuple[float | None, np.ndarray]]] = defaultdict(lambda: deque(maxlen=HISTORY))

    def add(self, transform: Any, static: bool) -> None:
        """Take in a TransformStamped."""
        child = transform.child_frame_id.lstrip("/")
        self._parents[child] = transform.header.frame_id.lstrip("/")
        pose = poses.from_parts(transform.transform.translation, transform.transform.rotation)
        self._history[child].append((None if static else seconds(transform.header.stamp), pose))

    def look_up(self, frame: str, stamp: float | None) -> tuple[np.ndarray, float | None]:
        """A frame's pose in the cell, at about that time or else its newest, and the oldest stamp that it rests on."""
        if not self._names.frame_fault(frame):
            return self._names.mount, None
        missing = self._listen()
        ours, theirs = self._to_root(self._names.base_frame), self._to_root(frame.lstrip("/"))
        if ours[-1] != theirs[-1]:
            how = missing or "publish a transform between them, or set ros.base_frame"
            raise Stopped(f"TF does not lead from frame {frame!r} to {self._names.base_frame!r}: {how}")
        shared, pose, stamps = set(ours) & set(theirs), self._names.mount, []
        for child in [name for name in (*ours, *reversed(theirs)) if name not in shared]:
            moment, step = self._nearest(child, stamp)
            pose = poses.compose(pose, poses.inverse(step) if child in ours else step)
            stamps += [] if moment is None else [moment]
        return pose, min(stamps, default=None)

    def _nearest(self, child: str, stamp: float | None) -> tuple[float | None, np.ndarray]:
        history = self._history[child]
        if not stamp or history[-1][0] is None:
            return history[-1]
        return min(history, key=lambda entry: abs((entry[0] or 0) - stamp))

    def _to_root(self, frame: str) -> list[str]:
        chain = [frame]
        while chain[-1] in self._parents and len(chain) < MAX_DEPTH:
            chain.append(self._parents[chain[-1]])
        return chain

    def _listen(self) -> str | None:
        """Returns why not, if it cannot."""
        if not self._inboxes:
            try:
                from tf2_msgs.msg import TFMessage
            except ImportError:
                return "the tf2_msgs package is not installed"
            latched = QoSProfile(depth=HISTORY, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            topics = {"/tf": best_effort(HISTORY), "/tf_static": latched}
            self._inboxes = [inbox(self._node, TFMessage, topic, qos) for topic, qos in topics.items()]
        for static, subscription in enumerate(self._inboxes):
            for message, _ in drain(subscription):
                for transform in message.transforms:
                    self.add(transform, bool(static))
        return None
