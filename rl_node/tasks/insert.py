"""Put the rod on the flange into a socket."""

import numpy as np

from rl_node.config import Flat, Settings
from rl_node.control import Arm, Needs, Observation
from rl_node.errors import Refused
from rl_node.robots.props import SOCKET_HEIGHT
from rl_node.tasks.base import Task, draw, region
from rl_node.tasks.hints import Script

DEPTH = 0.03  # m that count as inserted
TOOL_START = 0.05  # m above the socket


class Insert(Task):
    """The goal lies on the floor of the hole, so a tip within the tolerance of it is `DEPTH` deep."""

    family = "insert"
    needs = Needs(object=True)
    prop = "socket"

    @staticmethod
    def defaults(arm: Arm, settings: Settings) -> Flat:
        if settings.scene.tool_length < SOCKET_HEIGHT:
            raise Refused(f"task.name=insert needs a peg: set scene.tool_length to at least {SOCKET_HEIGHT}")
        table = settings.scene.table_height
        return {
            "episode_steps": 100,
            "tolerance": round(SOCKET_HEIGHT - DEPTH, 6),
            "start_region": region(arm, 0.1, table + SOCKET_HEIGHT, table + SOCKET_HEIGHT),
            "goal_region": region(arm, 0.1, table, table),
        }

    def draw_start(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        tool = self.start_region.mean(axis=0) + np.array([0, 0, TOOL_START])
        return tool, np.append(draw(rng, self.start_region), [0, 0, 0, 1])

    def propose_goal(self, rng: np.random.Generator, object_pose: np.ndarray | None) -> np.ndarray:
        assert object_pose is not None
        return object_pose[:3] - [0, 0, SOCKET_HEIGHT]

    def guide(self, observation: Observation, rng: np.random.Generator) -> Script:
        """Line up over the hole, and start down it."""
        mouth = self.part(observation, "object")
        observation = yield from self.move_to(observation, mouth + [0, 0, 0.01], 0.0005)
        yield from self.move_to(observation, mouth - [0, 0, rng.uniform(0, SOCKET_HEIGHT)], 0.003, steps=10)

    def script(self, observation: Observation, rng: np.random.Generator) -> Script:
        above = self.part(observation, "object") + [0, 0, 0.01]
        observation = yield from self.move_to(observation, above, 0.0003, steps=50)
        yield from self.stay_at(observation, observation["desired_goal"] + [0, 0, self.tolerance / 2])
