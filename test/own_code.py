"""Tasks, wrappers and callbacks as users write them."""

from pathlib import Path

import gymnasium
import numpy as np
from stable_baselines3.common.callbacks import BaseCallback


class Doubled(gymnasium.RewardWrapper):
    def __init__(self, env, Factor=2):
        super().__init__(env)
        self._factor = Factor

    def reward(self, reward):
        return self._factor * reward

    def step(self, action):
        *result, info = super().step(action)
        return *result, info | {"effort": np.abs(action).sum(), "words": "no number"}


class Counter(BaseCallback):
    def __init__(self, until):
        super().__init__()
        self._until = until

    def _on_step(self):
        return self.num_timesteps < self._until

    def _on_training_end(self):
        Path("calls").write_text(f"{self.n_calls} {sorted(self.locals['infos'][0])}")
