"""Small, fast envs, and ones that misbehave."""

import os
import signal
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


class Point(gymnasium.Env):
    """Move a point in the plane to a goal."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012 - SB3 asks for this mode

    def __init__(self, fault=None, render_mode=None, **other_spaces):
        box = spaces.Box(-10, 10, (2,), np.float32)
        self.observation_space = other_spaces.get("observations") or spaces.Dict(
            observation=box, achieved_goal=box, desired_goal=box
        )
        self.action_space = other_spaces.get("actions") or spaces.Box(-2, 2, (2,), np.float32)
        self._fault = fault

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._position, self._goal = self.np_random.uniform(-1, 1, (2, 2)).astype(np.float32)
        self._steps, self._seed = 0, seed
        return self._observe(), {}

    def step(self, action):
        self._position = self._position + 0.1 * action
        self._steps += 1
        reward = self.compute_reward(self._position, self._goal, {})
        observation = self._observe()
        if self._fault and self._steps == 5:
            reward = self._fault(self._seed, observation) or reward
        return observation, float(reward), False, False, {"is_success": reward == 0}

    def compute_reward(self, achieved, goal, info):
        return -(np.linalg.norm(achieved - goal, axis=-1) > 0.2).astype(np.float32)

    def _observe(self):
        return {
            "observation": self._position.copy(),
            "achieved_goal": self._position.copy(),
            "desired_goal": self._goal.copy(),
        }


def crash_once(seed, observation):
    if seed % 7 == 0 and not Path(f"crashed-{seed}").exists():
        Path(f"crashed-{seed}").touch()
        os.kill(os.getpid(), signal.SIGKILL)


def always_raise(seed, observation):
    raise RuntimeError("the physics server is gone")


def sometimes_nan(seed, observation):
    if seed % 2:
        observation["observation"][0] = np.nan


def huge_reward(seed, observation):
    return 1e37


for name, options in {
    "Point": {},
    "CrashOnce": {"fault": crash_once},
    "AlwaysRaise": {"fault": always_raise},
    "SometimesNan": {"fault": sometimes_nan},
    "HugeReward": {"fault": huge_reward},
    "Pixels": {"observations": spaces.Box(0, 255, (8, 8, 3), np.uint8)},
    "Unbounded": {"actions": spaces.Box(-np.inf, np.inf, (2,))},
}.items():
    gymnasium.register(f"{name}-v0", Point, max_episode_steps=20, kwargs=options)
