"""Rigid poses as seven numbers: x, y, z (m), then a unit quaternion as x, y, z, w."""

from collections.abc import Sequence
from typing import Any

import numpy as np

IDENTITY = np.array([0.0, 0, 0, 0, 0, 0, 1])


def from_rpy(values: Sequence[float] | None) -> np.ndarray:
    """From x, y, z, roll, pitch, yaw, as in a URDF's origin. None is the identity."""
    if values is None:
        return IDENTITY
    pose = np.append(values[:3], IDENTITY[3:])
    for axis in (2, 1, 0):
        half = values[3 + axis] / 2
        pose = compose(pose, np.r_[0, 0, 0, np.sin(half) * np.eye(3)[axis], np.cos(half)])
    return pose


def from_parts(position: Any, rotation: Any) -> np.ndarray:
    """From the two halves of a ROS pose or transform."""
    return normalised(np.array([position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w]))


def normalised(pose: np.ndarray) -> np.ndarray:
    """A camera that gives only a position leaves the quaternion zero."""
    length = np.linalg.norm(pose[3:])
    return np.append(pose[:3], pose[3:] / length if length else IDENTITY[3:])


def matrix(pose: np.ndarray) -> np.ndarray:
    x, y, z, w = pose[3:]
    skew, result = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]), np.eye(4)
    result[:3, :3] += 2 * (w * skew + skew @ skew)
    result[:3, 3] = pose[:3]
    return result


def place(frame: np.ndarray, point: np.ndarray) -> np.ndarray:
    """A point of that frame, in the frame's parent."""
    return matrix(frame)[:3] @ np.append(point, 1)


def compose(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    x, y, z, w = outer[3:]
    product = np.array([[w, -z, y, x], [z, w, -x, y], [-y, x, w, z], [-x, -y, -z, w]]) @ inner[3:]
    return np.append(place(outer, inner[:3]), product)


def inverse(pose: np.ndarray) -> np.ndarray:
    turn = pose * [0, 0, 0, -1, -1, -1, 1]
    return np.append(place(turn, -pose[:3]), turn[3:])
