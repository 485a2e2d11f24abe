"""All randomness follows from the run's seed and a counter, so no random state has to be saved."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    WEIGHTS = 0
    UPDATES = 1
    EPISODES = 2
    EVALUATION = 3
    REHEARSAL = 4
    PERTURBATION = 5
    RECORDING = 6
    META = 7


def generator(seed: int, stream: Stream, counter: int = 0) -> np.random.Generator:
    return np.random.default_rng([stream, counter, seed])


def episode_seed(seed: int, stream: Stream, number: int) -> int:
    """Above the small seeds that `rl_node eval` plays, so that its goals are unseen."""
    return int(generator(seed, stream, number).integers(2**24, 2**32))
