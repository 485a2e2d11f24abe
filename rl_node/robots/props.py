"""The things around the simulated arm."""

from typing import Literal

import numpy as np

from rl_node.config.schema import SceneSettings
from rl_node.robots.bullet import Bullet

Prop = Literal["object", "socket"]

CLEARANCE = 0.002  # m by which the hole is wider than the rod
MARGIN = 0.001  # m that PyBullet adds around the rod
SOCKET_WIDTH = 0.1  # m
SOCKET_HEIGHT = 0.04  # m
SOCKET_FRICTION = 0.3
ROLLING_FRICTION = 0.001  # m


def add_table(bullet: Bullet, scene: SceneSettings, centre: np.ndarray) -> int:
    """`centre` is the middle of the workspace."""
    half, height = [0.6, 0.7, 0.05], scene.table_height
    x, y = centre[:2] if scene.mount else (0.75 if height > 0 else 0.4, 0)  # a raised table stands clear of the base
    table = bullet.createMultiBody(
        baseCollisionShapeIndex=bullet.createCollisionShape(bullet.GEOM_BOX, halfExtents=half),
        baseVisualShapeIndex=bullet.createVisualShape(bullet.GEOM_BOX, halfExtents=half, rgbaColor=[0.8, 0.7, 0.55, 1]),
        basePosition=[x, y, height - half[2]],
    )
    bullet.changeDynamics(table, -1, lateralFriction=1.0)  # PyBullet multiplies the two bodies' coefficients
    return table


def add_prop(bullet: Bullet, prop: Prop, scene: SceneSettings) -> int:
    return (
        _add_socket(bullet, 2 * (scene.tool_radius + MARGIN) + CLEARANCE)
        if prop == "socket"
        else _add_object(bullet, scene)
    )


def _add_object(bullet: Bullet, scene: SceneSettings) -> int:
    half, height = [edge / 2 for edge in scene.object_size], scene.object_size[2]
    kind = getattr(bullet, f"GEOM_{scene.object_shape.upper()}")
    body = bullet.createMultiBody(
        scene.object_mass,
        bullet.createCollisionShape(kind, radius=half[0], halfExtents=half, height=height),
        bullet.createVisualShape(kind, radius=half[0], halfExtents=half, length=height, rgbaColor=[0.1, 0.35, 0.85, 1]),
    )
    bullet.changeDynamics(body, -1, lateralFriction=scene.object_friction)
    if scene.object_shape == "sphere":
        bullet.changeDynamics(body, -1, rollingFriction=ROLLING_FRICTION)
    return body


def _add_socket(bullet: Bullet, hole_width: float) -> int:
    """Four fixed walls around a square hole. The frame is in the middle of the hole's mouth."""
    wall, offset, drop = (SOCKET_WIDTH - hole_width) / 4, (SOCKET_WIDTH + hole_width) / 4, SOCKET_HEIGHT / 2
    halves = [[wall, SOCKET_WIDTH / 2, drop]] * 2 + [[hole_width / 2, wall, drop]] * 2
    places = [[offset, 0, -drop], [-offset, 0, -drop], [0, offset, -drop], [0, -offset, -drop]]
    shape = bullet.createCollisionShapeArray([bullet.GEOM_BOX] * 4, halfExtents=halves, collisionFramePositions=places)
    look = bullet.createVisualShapeArray([bullet.GEOM_BOX] * 4, halfExtents=halves, visualFramePositions=places)
    socket = bullet.createMultiBody(0, shape, look)
    bullet.changeDynamics(socket, -1, lateralFriction=SOCKET_FRICTION)
    bullet.changeVisualShape(socket, -1, rgbaColor=[0.1, 0.35, 0.85, 0.7])
    return socket
