"""The object's pose as a camera gives it: late, at a low rate, sometimes hidden and sometimes wrong."""

import math
import time
from collections.abc import Callable, Iterator

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node

from rl_node.config import Settings
from rl_node.control import poses
from rl_node.errors import Stopped
from rl_node.ros.frames import Frames
from rl_node.ros.names import Names
from rl_node.ros.runtime import best_effort, drain, inbox, seconds

JUMP_SLACK = 0.03  # m that noise may add to a movement


class Tracker:
    def __init__(self, node: Node, settings: Settings, names: Names, now: Callable[[], float]) -> None:
        self._ros, self._now, self.frames = settings.ros, now, Frames(node, names)
        self._max_latency = settings.robot.state_timeout + settings.ros.object_hold
        self._offset = poses.from_rpy(settings.ros.object_offset)
        self.inbox = None if self._ros.object_frame else inbox(node, PoseStamped, self._ros.object_pose, best_effort(1))
        self.source = str(self.inbox.topic_name) if self.inbox else f"TF frame {self._ros.object_frame}"
        self.following = False  # only while the arm works on the object can a jump be told from a person's doing
        self.jumps = 0
        self._fault: str | None = None
        self.forget()

    def forget(self) -> None:
        self._pose: np.ndarray | None = None
        self.stamp = self._newest_stamp = 0.0
        self._arrived = self._measured = self._wanted_from = -math.inf  # s, monotonic
        self._rejected = 0  # in a row

    def await_new(self) -> None:
        """Count the object as hidden until it is measured again. It may have been put anywhere."""
        self.following, self._wanted_from = False, time.monotonic()

    def poll(self) -> None:
        try:
            for pose, stamp, arrived in self._sightings():
                self._consider(poses.compose(pose, self._offset), stamp, arrived)
        except Stopped as cause:
            self._fault = str(cause)

    def pose(self) -> np.ndarray:
        """The last that could be believed, however old."""
        if self._fault or self._pose is None:
            raise Stopped(self._fault or f"no pose of the object has arrived from {self.source}")
        return self._pose

    def hidden(self) -> bool:
        """Whether the arm has to wait for a pose. Raises `Stopped` once that has taken too long."""
        now = time.monotonic()
        if now - max(self._arrived, self._wanted_from) > self._ros.object_timeout:
            what = "only jumps that no object could make" if self._rejected else "no new pose"
            raise Stopped(f"stale state: {what} from {self.source} for ros.object_timeout={self._ros.object_timeout} s")
        return now - self._arrived > self._ros.object_hold or self._measured < self._wanted_from or self._rejected > 1

    def _sightings(self) -> Iterator[tuple[np.ndarray, float, float]]:
        """The marker's pose in the cell, with its stamp and when it arrived."""
        if not self.inbox:
            pose, stamp = self.frames.look_up(str(self._ros.object_frame), None)
            yield pose, stamp or self._now(), time.monotonic()
        for message, arrived in drain(self.inbox) if self.inbox else ():
            stamp = seconds(message.header.stamp) or self._now() - (time.monotonic() - arrived)
            frame, oldest = self.frames.look_up(message.header.frame_id, stamp)
            if oldest and abs(oldest - stamp) > self._max_latency:
                raise Stopped(f"stale state: TF has nothing recent on frame {message.header.frame_id!r}")
            marker = poses.from_parts(message.pose.position, message.pose.orientation)
            yield poses.compose(frame, marker), stamp, arrived

    def _consider(self, pose: np.ndarray, stamp: float, arrived: float) -> None:
        """A repeated stamp is no news, except in lock-step, where time waits for the next command."""
        latency = 0.0 if self._ros.lockstep else self._now() - stamp - (time.monotonic() - arrived)
        if not self._ros.lockstep and stamp <= self._newest_stamp <= self._now() + self._max_latency:
            return
        if not np.isfinite(pose).all():
            raise Stopped(f"{self.source} gives a non-finite value for the object's pose")
        if abs(latency) > self._max_latency:
            raise Stopped(
                f"stale state: the stamps from {self.source} are over {self._max_latency:g} s from this node's clock; "
                "synchronise them, or check use_sim_time"
            )
        self._fault, self._newest_stamp = None, stamp
        possible = self._ros.object_speed * abs(stamp - self.stamp) + JUMP_SLACK
        if self.following and self._pose is not None and np.linalg.norm(pose[:3] - self._pose[:3]) > possible:
            self._rejected, self.jumps = self._rejected + 1, self.jumps + 1
        else:
            self._pose, self.stamp, self._rejected = pose, stamp, 0
            self._arrived, self._measured = arrived, arrived - max(latency, 0)
