"""How far the tool may descend before it presses the object into the table.

A position-controlled arm that comes down on an object pushes with all its strength. Pushing from the side, and lowering
the object in the fingers, are left free.
"""

import numpy as np

from rl_node.config import Settings
from rl_node.control import poses
from rl_node.control.arm import Arm
from rl_node.control.limits import APPROACH
from rl_node.control.messages import State

ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
SIDEWAYS = np.array([np.cos(ANGLES), np.sin(ANGLES), np.zeros_like(ANGLES)])
DIRECTIONS = np.hstack([SIDEWAYS, [[0], [0], [1]]])  # along which gaps are measured; the last is up
RING = SIDEWAYS.T[::4] / np.cos(np.pi / 8)  # an octagon around the unit circle
FINGER_WIDTH, FINGER_THICKNESS = 0.022, 0.015  # m; an arm's outline gives the true thickness
SLOPE = 1.5  # a gap beside the object is worth this much gap above it
TOUCH = 0.004  # m of overlap with which a part that is well below the top may still slide down the side
EDGE = 0.015  # m of overlap within which the tool slides off the object, so that no policy hangs there
SLIDE = 0.5  # share of the withheld descent that then goes outwards
OVERSPEED = 0.002  # m a step by which the tool may sink faster than it should
APART = 0.004  # m of a finger's travel from which something may be between the fingers


def _parts(arm: Arm, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """The tool's convex parts, as points (parts, points, 3) in its frame, and how each moves as the fingers open."""
    scene, still = settings.scene, np.zeros(3)
    outline = np.reshape(arm.outline, (-1, 3)) - [0, 0, scene.tool_length]
    parts = [(scene.tool_radius * RING, still)]
    if arm.gripper and not scene.tool_length:
        tip = np.array([0, arm.gripper.open + FINGER_THICKNESS, 0])
        lowest = outline[:, 2] == outline[:, 2].max(initial=-np.inf)
        if lowest.sum() == 2 and np.hypot(*outline[lowest][0, :2]) > arm.gripper.open:
            tip, outline = outline[lowest][0], outline[~lowest]
        along = tip * [1, 1, 0] / (reach := np.hypot(*tip[:2]))
        across = np.cross([0, 0, FINGER_WIDTH / 2], along)
        pad = np.array([depth * along + side * across for depth in (0, reach - arm.gripper.open) for side in (1, -1)])
        parts = [(side * pad + [0, 0, tip[2]], side * along) for side in (1, -1)]
    if len(outline):
        parts.append((outline, still))
    most = max(len(points) for points, _ in parts)
    return np.array([np.resize(points, (most, 3)) for points, _ in parts]), np.array([[way] for _, way in parts])


class Headroom:
    def __init__(self, arm: Arm, settings: Settings, clearance: float) -> None:
        scene = settings.scene
        self._points, self._opening = _parts(arm, settings)
        self._half, self._round = np.array(scene.object_size)[:, None] / 2, scene.round_axes
        self._table, self._clearance = scene.table_height, clearance

    def limit(
        self, shift: np.ndarray, last: np.ndarray, target: np.ndarray, tool: np.ndarray, state: State, closing: bool
    ) -> np.ndarray:
        """What may follow the `last` shift (m) of the `target` frame, with the `tool` point measured in this state."""
        if min(shift[2], last[2]) >= 0:
            return shift
        assert state.object_pose is not None
        body, finger = poses.matrix(state.object_pose), state.finger or 0.0
        extents = np.abs(body[:3, :3].T @ DIRECTIONS) * self._half
        extents = np.sqrt((extents[: self._round] ** 2).sum(0)) + extents[self._round :].sum(0)
        lifted = body[2, 3] - extents[-1] - self._table
        points = (self._points + finger * self._opening) @ target[:3, :3].T + (target[:3, 3] - body[:3, 3])
        gaps = (points @ DIRECTIONS).min(1) - extents
        above = gaps[:, -1] + min(lifted, 0.0)  # a pose that reads too low cannot be in the table
        beside = gaps[:, :-1].max(1)
        gripping = closing and finger > APART
        may_touch = (above < -2 * TOUCH) & (not gripping)
        rooms = np.maximum(above - self._clearance, SLOPE * (beside + TOUCH * may_touch))
        part = rooms.argmin()
        room = max(rooms[part], lifted - (tool[2] - target[2, 3]) if gripping else 0.0, 0.0)
        if -last[2] > APPROACH * room + OVERSPEED:  # all the acceleration that the arm has must go into braking
            return np.append(last[:2], max(shift[2], 0.0))
        withheld = max(-shift[2] - APPROACH * room, 0.0)
        on_edge = above[part] > 0 and beside[part] > -EDGE and finger <= APART  # or the other finger would land
        return shift + withheld * (DIRECTIONS[:, -1] + SLIDE * on_edge * SIDEWAYS[:, gaps[part, :-1].argmax()])
