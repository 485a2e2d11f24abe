"""A wrapper as users write one."""

import gymnasium
import numpy as np


class Doubled(gymnasium.RewardWrapper):
    def __init__(self, env, Factor=2):
        super().__init__(env)
        self._factor = Factor

    def reward(self, reward):
        return self._factor * reward

    def step(self, action):
        *result, info = super().step(action)
        return *result, info | {"effort": np.abs(action).sum(), "words": "no number"}
