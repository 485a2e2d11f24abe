"""A guide for goal-based envs that bring none: find what the actions move, and steer that to the achieved goal."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rl_node.interface import Interface
from rl_node.tasks.hints import Script

EXPLAINED = 0.5  # share of a body's motion that the actions must explain, if they are to be what moves it
MOST_STEPS = 15
SCATTER = 1.0  # deviation of the point aimed at, in full steps of the mover


@dataclass(frozen=True)
class Approach:
    interface: Interface
    columns: slice  # of the mover's position, in a flat observation
    effect: np.ndarray  # (actions, goal size): its displacement for each action of 1

    @classmethod
    def find(
        cls, interface: Interface, before: np.ndarray, after: np.ndarray, actions: np.ndarray
    ) -> "Approach | None":
        """Fit to some steps. None if the actions move the achieved goal itself, or nothing that is like it."""
        moves, goal = (after - before).astype(np.float64), interface.slices["achieved_goal"]
        effects = np.linalg.lstsq(actions, moves, rcond=None)[0]
        explained = ((actions @ effects) ** 2).sum(0) / ((moves**2).sum(0) + 1e-12)
        size = goal.stop - goal.start
        runs = [
            slice(start, start + size)
            for key, part in interface.slices.items()
            if not key.endswith("_goal")
            for start in range(part.start, part.stop - size + 1, size)
        ]
        best = max(runs, key=lambda run: explained[run].mean(), default=goal)
        found = explained[goal].mean() < EXPLAINED <= explained[best].mean()
        return cls(interface, best, effects[:, best]) if found else None

    def __call__(self, observation: Any, rng: np.random.Generator) -> Script:
        stride, inverse = np.linalg.norm(self.effect, 2), np.linalg.pinv(self.effect, 0.2)
        point = observation["achieved_goal"] + rng.normal(0, SCATTER * stride, len(inverse))
        gap = np.inf
        for _ in range(MOST_STEPS):
            error = point - self.interface.flatten(observation)[self.columns]
            gap, last_gap = float(np.linalg.norm(error)), gap
            if gap < stride / 2 or gap > last_gap - stride / 10:
                return
            action = error @ inverse
            observation = yield action / max(np.abs(action).max(), 1.0)
