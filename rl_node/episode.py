"""One played episode, as the log stores it."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np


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
    # Its place in a run, set when it is logged:
    number: int = 0
    total_steps: int = 0
    total_seconds: float = 0.0

    @property
    def steps(self) -> int:
        return len(self.actions)

    @property
    def total_reward(self) -> float:
        return float(self.rewards.sum(dtype=np.float64))
