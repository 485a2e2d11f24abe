"""Bring an object to a point, by pushing it or by carrying it."""

import math

import numpy as np

from rl_node.config import Flat, Settings
from rl_node.control import Arm, Needs, Observation
from rl_node.tasks.base import Task, draw, region
from rl_node.tasks.hints import Moves, Script

TOOL_START = 0.06  # m above the top of the box
LOWEST_LIFT = 0.05  # m
HIGHEST_LIFT = 0.2  # m
LIFTED_SHARE = 0.7
OPEN, CLOSE = 1.0, -1.0


class Push(Task):
    family = "push"
    needs = Needs(achieved="object", object=True, grip="closed")
    prop = "object"

    @staticmethod
    def defaults(arm: Arm, settings: Settings) -> Flat:
        height = settings.scene.table_height + settings.scene.object_size[2] / 2
        square = region(arm, 0.3, height, height)
        return {"episode_steps": 100, "tolerance": 0.05, "start_region": square, "goal_region": square}

    def draw_start(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        tool = self.start_region.mean(axis=0) + np.array([0, 0, self.scene.object_size[2] / 2 + TOOL_START])
        return tool, np.append(draw(rng, self.start_region), [0, 0, 0, 1])

    def guide(self, observation: Observation, rng: np.random.Generator) -> Script:
        """Come down behind the box, roughly as seen from the goal, and start to push."""
        box = self.part(observation, "object")
        x, y, _ = observation["desired_goal"] - box
        angle = np.arctan2(y, x) + rng.normal(0, 0.4)
        forward = np.array([np.cos(angle), np.sin(angle), 0])
        observation = yield from self._come_behind(observation, forward)
        yield from self.move_to(observation, box + forward * rng.uniform(0, 0.1), 0.01)

    def script(self, observation: Observation, rng: np.random.Generator) -> Script:
        """Push along the line to the goal, and get behind the box again whenever it slips off."""
        while True:
            box, tool = self.part(observation, "object"), self.target(observation)
            way = (observation["desired_goal"] - box) * [1, 1, 0]
            forward = way / (distance := np.linalg.norm(way))
            if distance < 0.6 * self.tolerance:
                observation = yield self.towards(observation, tool)
            elif (box - tool) @ forward > 0.6 * self.distance(box, tool) and tool[2] < box[2] + 0.015:
                behind = box - forward * ((box - tool) @ forward - min(0.2 * distance, 0.02))
                observation = yield self.towards(observation, behind)
            else:
                above = np.append(tool[:2], box[2] + self.scene.object_size[2])
                observation = yield from self.move_to(observation, above, 0.012)
                observation = yield from self._come_behind(observation, forward)

    def _come_behind(self, observation: Observation, forward: np.ndarray) -> Moves:
        behind = self.part(observation, "object") - forward * (math.hypot(*self.scene.object_size[:2]) / 2 + 0.025)
        observation = yield from self.move_to(observation, behind + [0, 0, self.scene.object_size[2]], 0.02)
        return (yield from self.move_to(observation, behind, 0.01))


class PickPlace(Push):
    family = "pick_place"
    needs = Needs(achieved="object", object=True, grip="action")

    @staticmethod
    def defaults(arm: Arm, settings: Settings) -> Flat:
        values = Push.defaults(arm, settings)
        height = values["goal_region"][2]
        return values | {"goal_region": region(arm, 0.3, height, height + HIGHEST_LIFT)}

    def propose_goal(self, rng: np.random.Generator, object_pose: np.ndarray | None) -> np.ndarray:
        goal, (table, top) = draw(rng, self.goal_region), self.goal_region[:, 2]
        goal[2] = rng.uniform(min(table + LOWEST_LIFT, top), top) if rng.random() < LIFTED_SHARE else table
        return goal

    def guide(self, observation: Observation, rng: np.random.Generator) -> Script:
        """Come down around the box; then, most times, grasp it and lift it a little."""
        box = self.part(observation, "object")
        observation = yield from self._come_around(observation)
        if rng.random() < 0.7:
            observation = yield from self._close(observation)
            yield from self.move_to(
                observation, box + rng.uniform([-0.08, -0.08, 0.02], [0.08, 0.08, 0.15]), 0.01, CLOSE
            )

    def script(self, observation: Observation, rng: np.random.Generator) -> Script:
        observation = yield from self._come_around(observation)
        observation = yield from self._close(observation)
        yield from self.stay_at(observation, observation["desired_goal"], CLOSE)

    def _come_around(self, observation: Observation) -> Moves:
        box = self.part(observation, "object")
        observation = yield from self.move_to(observation, box + [0, 0, self.scene.object_size[2]], 0.012, OPEN)
        return (yield from self.move_to(observation, box, 0.008, OPEN))

    def _close(self, observation: Observation) -> Moves:
        for _ in range(round(0.4 / self.contract.period)):
            observation = yield np.array([0, 0, 0, CLOSE])
        return observation
