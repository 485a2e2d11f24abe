"""Trains SB3's or SBX's SAC with HER until an evaluation shows the threshold, and prints each evaluation as JSON.

It is judged as rl_node judges itself: on the same goals, and giving up on an evaluation that cannot pass.
"""

import argparse
import importlib
import json

import gymnasium
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from rl_node.seeds import Stream, episode_seed

EPISODES, ROUND = 100, 20
SHARED = {"gamma": 0.95, "learning_rate": 1e-3, "buffer_size": 1_000_000}
STYLES = {  # RL Zoo's settings for Panda reach, and rl_node's network and batch
    "zoo-reach": {"batch_size": 256, "learning_starts": 1000, "policy_kwargs": {"net_arch": [64, 64], "n_critics": 1}},
    "ours": {"batch_size": 128, "learning_starts": 200, "policy_kwargs": {"net_arch": [128, 128]}},
}


def success_rate(model, env, seed, threshold):
    successes = 0
    for number in range(EPISODES):
        (observation, _), over = env.reset(seed=episode_seed(seed, Stream.EVALUATION, number)), False
        while not over:
            action = model.predict(model.get_env().normalize_obs(observation), deterministic=True)[0]
            observation, _, terminated, truncated, info = env.step(action)
            over = terminated or truncated
        successes, played = successes + bool(info["is_success"]), number + 1
        if played % ROUND == 0 and (successes + EPISODES - played) / EPISODES < threshold:
            break
    return successes / played


def main():
    parser = argparse.ArgumentParser()
    for name, kind in {"library": str, "style": str, "env": str, "threshold": float, "every": int, "seed": int}.items():
        parser.add_argument(name, type=kind)
    given = parser.parse_args()
    options = SHARED | STYLES[given.style]
    if given.library == "sbx":  # it is fastest with many steps to each compiled call
        options |= {"train_freq": 10, "gradient_steps": 10}
    env = VecNormalize(DummyVecEnv([lambda: gymnasium.make(given.env)]), norm_reward=False)
    model = importlib.import_module(given.library).SAC(
        "MultiInputPolicy", env, replay_buffer_class=HerReplayBuffer, seed=given.seed, **options
    )
    judged, rate = gymnasium.make(given.env), 0.0
    while rate < given.threshold:
        model.learn(given.every, reset_num_timesteps=False)
        rate = success_rate(model, judged, given.seed, given.threshold)
        print(json.dumps({"steps": model.num_timesteps, "success_rate": rate}), flush=True)


if __name__ == "__main__":
    main()
