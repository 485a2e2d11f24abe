"""Bring the tool to a point."""

import numpy as np

from rl_node.config import Flat, Settings
from rl_node.control import Arm, Observation
from rl_node.tasks.base import Task, draw, region
from rl_node.tasks.hints import Script


class Reach(Task):
    @staticmethod
    def defaults(arm: Arm, settings: Settings) -> Flat:
        table = settings.scene.table_height
        cube = region(arm, 0.3, table + 0.05, table + 0.35)
        return {"episode_steps": 50, "tolerance": 0.02, "start_region": cube, "goal_region": cube}

    def draw_start(self, rng: np.random.Generator) -> tuple[np.ndarray, None]:
        return draw(rng, self.start_region), None

    def script(self, observation: Observation, rng: np.random.Generator) -> Script:
        return self.stay_at(observation, observation["desired_goal"])
