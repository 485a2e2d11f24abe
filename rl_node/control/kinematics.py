"""Forward kinematics and the Jacobian of a chain of revolute joints."""

import numpy as np

from rl_node.control import poses
from rl_node.control.arm import Chain

_LEVI_CIVITA = np.cross(np.eye(3)[:, None], np.eye(3)[None])  # [i, j] is the cross product of axes i and j


class Kinematics:
    def __init__(self, chain: Chain, tool_length: float = 0.0, mount: np.ndarray = poses.IDENTITY) -> None:
        origins = np.reshape(chain.origins, (-1, 4, 4))
        origins[0] = poses.matrix(mount) @ origins[0]
        self._axes = np.array(chain.axes)[:, :, None]
        turn = np.zeros_like(origins)
        turn[:, :3, :3] = np.einsum("ijk,ni->nkj", _LEVI_CIVITA, chain.axes)
        # Rodrigues' formula, with all that does not depend on the angle worked out once
        self._sine, self._cosine = origins @ turn, -origins @ turn @ turn
        self._constant = origins - self._cosine
        self._tool = np.reshape(chain.tool, (4, 4))
        self._tool[:3, 3] += tool_length * self._tool[:3, 2]

    def frames(self, joints: np.ndarray) -> np.ndarray:
        """The 4 x 4 pose of each joint and then of the tool. `joints` may have leading batch axes."""
        angles = joints[..., None, None]
        local = (self._constant + self._sine * np.sin(angles) + self._cosine * np.cos(angles)).swapaxes(0, -3)
        frames = np.empty((len(local) + 1, *local.shape[1:]))
        frame = frames[0] = local[0]
        for index in range(1, len(local)):
            frame = np.matmul(frame, local[index], out=frames[index])
        np.matmul(frame, self._tool, out=frames[-1])
        return frames.swapaxes(0, -3)

    def tool(self, joints: np.ndarray) -> np.ndarray:
        return self.frames(joints)[..., -1, :3, 3]

    def jacobian(self, frames: np.ndarray) -> np.ndarray:
        """6 x joints: the tool's linear, then angular velocity for each joint's unit speed."""
        axes = frames[:-1, :3, :3] @ self._axes
        levers = frames[-1, :3, 3] - frames[:-1, :3, 3]
        linear = (axes * levers[:, None]).reshape(-1, 9) @ _LEVI_CIVITA.reshape(9, 3)
        return np.concatenate((linear, axes[:, :, 0]), axis=1).T

    def screws(self) -> np.ndarray:
        """6 x joints: each axis as a line in space, at position 0. They fix how the arm moves, whatever its tool."""
        frames = self.frames(np.zeros(len(self._axes)))
        frames[-1, :3, 3] = 0
        return self.jacobian(frames)


def rotation_between(actual: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The axis that turns rotation matrix `actual` towards `wanted`, times the sine of the angle."""
    return (actual @ wanted.T).reshape(9) @ _LEVI_CIVITA.reshape(9, 3) / 2


def heading(quaternion: np.ndarray) -> np.ndarray:
    """Where a body's x axis points, from a quaternion as x, y, z, w."""
    x, y, z, w = quaternion
    return np.array([1 - 2 * (y * y + z * z), 2 * (x * y + z * w), 2 * (x * z - y * w)])
