"""Gradient steps a second, sampling included, on all cores: 24 observations, 4 actions, batch 256.

Run it under `taskset -c 0` for one core. SBX is measured too where it is installed (`pip install sbx-rl`).
"""

from importlib.util import find_spec

import gymnasium
import numpy as np
import stable_baselines3 as sb3
from common import table_head, table_row, timed
from threadpoolctl import ThreadpoolController

import rl_node
from rl_node.config import resolve
from rl_node.learning.learner import Learner
from rl_node.policy import Policy
from rl_node.rollout import Exploration, play

BATCH, AT_ONCE, STORED, SECONDS = 256, 16, 2000, 0.7


class Noise(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1, 1, (24,))
    action_space = gymnasium.spaces.Box(-1, 1, (4,))

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), np.random.random(), False, False, {}


def sb3_style(algorithm, width):
    options = {"learning_starts": STORED, "buffer_size": STORED, "policy_kwargs": {"net_arch": [width, width]}}
    model = algorithm("MlpPolicy", Noise(), device="cpu", **options).learn(STORED)
    return lambda: model.train(gradient_steps=AT_ONCE, batch_size=BATCH)


def trainer(name, width, **more):
    algo = {"name": name, "net_arch": [width, width], "batch_size": BATCH, "gamma": 0.99, "backup": "standard"} | more
    env = gymnasium.wrappers.TimeLimit(Noise(), STORED)
    learner = Learner(resolve({f"algo.{key}": value for key, value in algo.items()}), env, None)
    learner.replay.add(play(env, lambda: Policy(learner.policy(0)), 0, Exploration("random")))
    return ThreadpoolController().wrap(limits=1)(lambda: learner.learn(AT_ONCE))  # as in a run


def rate(step):
    calls = spent = 0
    while spent < SECONDS:
        calls, spent = calls + 1, spent + timed(step)
    return calls * AT_ONCE / spent


def main():
    sbx = __import__("sbx") if find_spec("sbx") else None
    table_head("algorithm", "width", "SB3", "SBX", "`rl_node.SAC`, `.TD3`", "trainer, same rules", "trainer, defaults")
    for name in ("SAC", "TD3"):
        for width in (64, 128, 256):
            steps = [
                sb3_style(getattr(sb3, name), width),
                sbx and sb3_style(getattr(sbx, name), width),
                sb3_style(getattr(rl_node, name), width),
                trainer(name.lower(), width, policy_delay=1 if name == "SAC" else 2),
                trainer(name.lower(), width),
            ]
            for step in filter(None, steps):
                step()  # JAX compiles here
            rates = np.median([[rate(step) if step else 0 for step in steps] for _ in range(3)], axis=0)
            cells = [f"{value:,.0f} ({value / rates[0]:.1f}x)" if value else "" for value in rates[1:]]
            table_row(name, width, f"{rates[0]:,.0f}", *cells)


if __name__ == "__main__":
    main()
