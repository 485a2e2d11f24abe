"""SB3 callbacks on our trainer. Each episode is replayed to them, step by step, once it has been learnt from."""

import math
import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from stable_baselines3.common.logger import KVWriter, Logger
from stable_baselines3.common.vec_env import DummyVecEnv

from rl_node.config import Settings, own_code
from rl_node.episode import Episode
from rl_node.errors import Refused, RlNodeError
from rl_node.interface import PLAIN
from rl_node.learning.learner import Learner
from rl_node.learning.sb3_files import to_sb3
from rl_node.policy import Policy


class _Numbers(KVWriter):
    def __init__(self) -> None:
        self.values: dict[str, float] = {}

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        numbers = {name: float(value) for name, value in key_values.items() if isinstance(value, Real)}
        self.values |= {f"callback/{name}": value for name, value in numbers.items() if math.isfinite(value)}


class _Model:
    """What a callback sees as `self.model`. Its env is a simulator that nothing else uses, never a real arm."""

    n_envs = 1

    def __init__(self, learner: Learner, env: gymnasium.Env, logger: Logger) -> None:
        self._learner, self._env, self.logger = learner, env, logger
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.num_timesteps = 0
        self.ep_info_buffer: deque[dict[str, float]] = deque(maxlen=100)
        self.ep_success_buffer: deque[bool] = deque(maxlen=100)
        self._newest: tuple[int, Policy] | None = None

    @cached_property
    def env(self) -> DummyVecEnv:
        return DummyVecEnv([lambda: self._env])

    def get_env(self) -> DummyVecEnv:
        return self.env

    def get_vec_normalize_env(self) -> None:
        """Normalisation is part of the policy."""

    def predict(self, observation: Any, *_: Any, **__: Any) -> tuple[np.ndarray, None]:
        """Always deterministic."""
        return self._policy().act(observation), None

    def save(self, path: str | os.PathLike[str]) -> None:
        to_sb3(self._policy(), self._env).save(Path(path))

    def _policy(self) -> Policy:
        if not self._newest or self._newest[0] != self._learner.agent.updates:
            self._newest = self._learner.agent.updates, Policy(self._learner.policy(self.num_timesteps))
        return self._newest[1]


class Callbacks:
    def __init__(self, given: Sequence[Any], settings: Settings, learner: Learner, env: gymnasium.Env) -> None:
        made = [*given, *(own_code.build(entry, "train.callbacks") for entry in settings.train.callbacks)]
        if wrong := [
            item for item in made if isinstance(item, type) or not (isinstance(item, BaseCallback) or callable(item))
        ]:
            raise Refused(f"train.callbacks: {wrong[0]!r} is neither an SB3 callback nor a function")
        self._all = CallbackList([item if isinstance(item, BaseCallback) else ConvertCallback(item) for item in made])
        self._numbers, self._interface, self._budget = _Numbers(), learner.interface, settings.train.steps
        self._model = _Model(learner, env, Logger(None, [self._numbers]))
        self.stopped = False

    @contextmanager
    def running(self, steps: int) -> Iterator[None]:
        self._model.num_timesteps = steps
        with self._blamed():
            self._all.init_callback(self._model)  # type: ignore[arg-type]
            self._all.on_training_start({"self": self._model, "total_timesteps": self._budget}, {})
        yield
        with self._blamed():
            self._all.on_training_end()

    def replay(self, episode: Episode) -> None:
        with self._blamed():
            self._all.on_rollout_start()
            for step in range(episode.steps):
                self._model.num_timesteps = episode.total_steps - episode.steps + step + 1
                self._all.update_locals(self._locals(episode, step))
                self.stopped |= self._all.on_step() is False
            self._all.on_rollout_end()

    def logged(self) -> dict[str, float]:
        """What the callbacks have recorded since the last call."""
        self._model.logger.dump(self._model.num_timesteps)
        values, self._numbers.values = self._numbers.values, {}
        return values

    def _locals(self, episode: Episode, step: int) -> dict[str, Any]:
        last, (factor, offset) = step == episode.steps - 1, self._interface.scaling()
        info: dict[str, Any] = {name: float(values[step]) for name, values in episode.infos.items()}
        info = {name: value for name, value in info.items() if not math.isnan(value)}
        if last:
            info["episode"] = {"r": episode.total_reward, "l": episode.steps, "t": episode.total_seconds}
            info["TimeLimit.truncated"] = not episode.terminated
            self._model.ep_info_buffer.append(info["episode"])
            if episode.success is not None:
                info["is_success"] = episode.success
                self._model.ep_success_buffer.append(episode.success)
        observation = self._interface.unflatten(episode.observations[step + 1 : step + 2])
        return {
            "new_obs": observation
            if isinstance(self._model.observation_space, gymnasium.spaces.Dict)
            else observation[PLAIN],
            "actions": episode.actions[step : step + 1] * factor + offset,
            "rewards": episode.rewards[step : step + 1],
            "dones": np.array([last]),
            "infos": [info],
        }

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise RlNodeError(f"a callback raised {type(error).__name__}: {error}. The run is intact") from error
