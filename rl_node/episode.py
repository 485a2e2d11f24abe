"""One played episode, as the log stores it."""

from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from rl_node.film import Film


class Actor(IntEnum):
    POLICY = 0
    RANDOM = 1
    GUIDE = 2
    PERSON = 3


@dataclass
class Episode:
    observations: np.ndarray  # flat, one more than there are steps
    actions: np.ndarray  # from -1 to 1
    rewards: np.ndarray
    actors: np.ndarray  # who chose each action
    states: np.ndarray  # an arm's raw states with their stamps, one for each observation
    commands: np.ndarray  # what an arm was sent
    seed: int  # given to reset
    terminated: bool = False  # a true end, which a time limit is not
    success: bool | None = None  # on the last step; None if the env does not say
    ending: str = ""  # why it was cut short, if it was
    duration: float = 0.0  # s, reset included
    overloaded: bool = False  # the force limit ended it
    infos: dict[str, np.ndarray] = field(
        default_factory=dict
    )  # the env's numbers for each step; NaN where it gave none
    film: Film | None = None  # on request, and never logged
    # Its place in a run, set when it is logged:
    number: int = 0
    total_steps: int = 0
    total_seconds: float = 0.0

    @property
    def steps(self) -> int:
        return len(self.actions)

    def part(self, start: int, stop: int) -> "Episode":
        """These steps, as an episode for the replay."""
        last = stop == self.steps
        return replace(
            self,
            observations=self.observations[start : stop + 1],
            **{name: getattr(self, name)[start:stop] for name in ("actions", "rewards", "actors")},
            terminated=self.terminated and last,
            overloaded=self.overloaded and last,
        )

    @property
    def total_reward(self) -> float:
        return float(self.rewards.sum(dtype=np.float64))
