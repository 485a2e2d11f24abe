"""What an env needs from a robot, and the PyBullet backend."""

from rl_node.robots.base import Late, Robot, Start

__all__ = ["Late", "Robot", "Start"]
