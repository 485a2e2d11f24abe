"""What a trajectory controller does with its commands: it moves a setpoint towards each in a straight line."""

from collections import deque

import numpy as np

TIME_EPSILON = 1e-9  # s


class Servo:
    def __init__(self, joints: np.ndarray, top_speed: np.ndarray, delay: float) -> None:
        self.setpoint = joints
        self._top_speed, self._delay = top_speed, delay
        self._delayed: deque[tuple[float, list[tuple[float, np.ndarray]]]] = deque()
        self._points: deque[tuple[float, np.ndarray]] = deque()

    def command(self, now: float, points: list[tuple[float, np.ndarray]]) -> None:
        """Replace the trajectory. Each point is a time (s) from its start, and joint positions (rad)."""
        start = now + self._delay
        self._delayed.append((start, [(start + time, joints) for time, joints in points]))

    def advance(self, now: float, seconds: float) -> np.ndarray:
        """The setpoint at the end of the tick that starts now."""
        while self._delayed and self._delayed[0][0] <= now + TIME_EPSILON:
            self._points = deque(self._delayed.popleft()[1])
        while len(self._points) > 1 and self._points[0][0] <= now + TIME_EPSILON:
            self._points.popleft()
        if self._points:
            due, joints = self._points[0]
            step = (joints - self.setpoint) * (seconds / max(due - now, seconds))
            most = self._top_speed * seconds
            self.setpoint = self.setpoint + np.maximum(np.minimum(step, most), -most)
        return self.setpoint
