"""The things around the simulated arm."""

from typing import Literal

from rl_node.config.schema import SceneSettings
from rl_node.robots.bullet import Bullet

Prop = Literal["box", "socket"]

HOLE_WIDTH = 0.022  # m: 2 mm more than the rod
SOCKET_WIDTH = 0.1  # m
SOCKET_HEIGHT = 0.04  # m


def add_table(bullet: Bullet, height: float) -> int:
    half = [0.6, 0.7, 0.05]
    table = bullet.createMultiBody(
        baseCollisionShapeIndex=bullet.createCollisionShape(bullet.GEOM_BOX, halfExtents=half),
        baseVisualShapeIndex=bullet.createVisualShape(bullet.GEOM_BOX, halfExtents=half, rgbaColor=[0.8, 0.7, 0.55, 1]),
        basePosition=[0.75 if height > 0 else 0.4, 0, height - half[2]],  # a raised table stands clear of the base
    )
    bullet.changeDynamics(table, -1, lateralFriction=1.0)  # PyBullet multiplies the two bodies' coefficients
    return table


def add_prop(bullet: Bullet, prop: Prop, scene: SceneSettings) -> int:
    return _add_socket(bullet) if prop == "socket" else _add_box(bullet, scene)


def _add_box(bullet: Bullet, scene: SceneSettings) -> int:
    half = [edge / 2 for edge in scene.object_size]
    box = bullet.createMultiBody(
        scene.object_mass,
        bullet.createCollisionShape(bullet.GEOM_BOX, halfExtents=half),
        bullet.createVisualShape(bullet.GEOM_BOX, halfExtents=half, rgbaColor=[0.1, 0.35, 0.85, 1]),
    )
    bullet.changeDynamics(box, -1, lateralFriction=scene.object_friction)
    return box


def _add_socket(bullet: Bullet) -> int:
    """Four fixed walls around a square hole. The frame is in the middle of the hole's mouth."""
    wall, offset, drop = (SOCKET_WIDTH - HOLE_WIDTH) / 4, (SOCKET_WIDTH + HOLE_WIDTH) / 4, SOCKET_HEIGHT / 2
    halves = [[wall, SOCKET_WIDTH / 2, drop]] * 2 + [[HOLE_WIDTH / 2, wall, drop]] * 2
    places = [[offset, 0, -drop], [-offset, 0, -drop], [0, offset, -drop], [0, -offset, -drop]]
    shape = bullet.createCollisionShapeArray([bullet.GEOM_BOX] * 4, halfExtents=halves, collisionFramePositions=places)
    look = bullet.createVisualShapeArray([bullet.GEOM_BOX] * 4, halfExtents=halves, visualFramePositions=places)
    socket = bullet.createMultiBody(0, shape, look)
    bullet.changeDynamics(socket, -1, lateralFriction=0.3)
    bullet.changeVisualShape(socket, -1, rgbaColor=[0.1, 0.35, 0.85, 0.7])
    return socket
