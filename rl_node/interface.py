"""An env's observations and actions as flat vectors, which is how the log and the networks hold them."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import Env, spaces

from rl_node.config.section import Section
from rl_node.errors import Refused

PLAIN = "observation"  # the key of an observation that is no Dict
MAX_VALUES = 4096  # in one observation


class Interface(Section):
    sizes: dict[str, int]  # of each observation key, in order
    action_low: list[float]
    action_high: list[float]
    action_shape: list[int]

    @classmethod
    def of(cls, env: Env) -> "Interface":
        """Refuses, by name, spaces that SAC and TD3 on flat vectors cannot serve."""
        actions, observations = env.action_space, env.observation_space
        if not isinstance(actions, spaces.Box) or actions.dtype.kind != "f":
            raise Refused(f"the env's action space is {actions}: discrete actions are not supported, only a float Box")
        if not actions.is_bounded():
            raise Refused(f"the env's action space {actions} has no finite bounds")
        sizes = {}
        for key, space in observations.items() if isinstance(observations, spaces.Dict) else [(PLAIN, observations)]:
            if not isinstance(space, spaces.Box):
                raise Refused(f"the env's {key} is a {type(space).__name__}; only a Box or a Dict of them is supported")
            if len(space.shape) >= 3:
                raise Refused(f"the env's {key} has shape {space.shape}: images are not supported")
            sizes[key] = math.prod(space.shape)
        if sum(sizes.values()) > MAX_VALUES:
            raise Refused(f"the env's observation has {sum(sizes.values())} values; the limit is {MAX_VALUES}")
        low, high = actions.low.ravel().tolist(), actions.high.ravel().tolist()
        return cls(sizes=sizes, action_low=low, action_high=high, action_shape=list(actions.shape))

    def __str__(self) -> str:
        return f"observations {self.sizes} and actions from {self.action_low} to {self.action_high}"

    @cached_property
    def slices(self) -> dict[str, slice]:
        ends = np.cumsum(list(self.sizes.values())).tolist()
        return {key: slice(end - size, end) for (key, size), end in zip(self.sizes.items(), ends, strict=True)}

    @property
    def observation_size(self) -> int:
        return sum(self.sizes.values())

    @property
    def action_size(self) -> int:
        return len(self.action_low)

    @property
    def has_goals(self) -> bool:
        return "achieved_goal" in self.sizes and self.sizes["achieved_goal"] == self.sizes.get("desired_goal")

    def flatten(self, observation: Any) -> np.ndarray:
        parts = [observation[key] for key in self.sizes] if isinstance(observation, dict) else [observation]
        return np.concatenate(parts, axis=None, dtype=np.float32)

    def unflatten(self, row: np.ndarray) -> dict[str, np.ndarray]:
        return {key: row[..., part] for key, part in self.slices.items()}

    def scaling(self) -> tuple[np.ndarray, np.ndarray]:
        """The factor and the offset that take an action from -1..1 to the env's bounds."""
        low, high = np.array([self.action_low, self.action_high], np.float32)
        return (high - low) / 2, (high + low) / 2
