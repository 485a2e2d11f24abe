"""rl_node's defaults against SB3's, after the same number of steps, on envs that they were not chosen on.

Needs gymnasium-robotics. Both are judged on the same 100 episodes; the times are whole training processes.
"""

import subprocess
import sys
import tempfile

import gymnasium
import numpy as np
import stable_baselines3 as sb3
from common import evaluate, rl_node, table_head, table_row, timed

STEPS = {"gymnasium_robotics:FetchReach-v4": 3000, "Reacher-v5": 5000}
EPISODES = 100


def train_sb3(name, path):
    env = gymnasium.make(name)
    goals = isinstance(env.observation_space, gymnasium.spaces.Dict)
    policy, replay = ("MultiInputPolicy", sb3.HerReplayBuffer) if goals else ("MlpPolicy", None)
    sb3.SAC(policy, env, replay_buffer_class=replay, seed=0).learn(STEPS[name]).save(path)


def evaluate_sb3(name, path):
    env = gymnasium.make(name)
    model, returns, successes = sb3.SAC.load(path, env), np.zeros(EPISODES), []
    for seed in range(EPISODES):
        (observation, info), over = env.reset(seed=seed), False
        while not over:
            observation, reward, *ends, info = env.step(model.predict(observation, deterministic=True)[0])
            returns[seed], over = returns[seed] + reward, any(ends)
        successes.append(info.get("is_success"))
    return {"return_mean": returns.mean(), "success_rate": None if None in successes else np.mean(successes)}


def describe(score, seconds):
    success = "" if score["success_rate"] is None else f"{score['success_rate']:.0%}, "
    return f"{success}return {score['return_mean']:.1f}, {seconds:.0f} s"


def main():
    table_head("env", "steps", "rl_node", "SB3")
    for name, steps in STEPS.items():
        with tempfile.TemporaryDirectory() as folder:
            env, model = f"env.id={name}", f"{folder}/model.zip"
            ours = timed(rl_node, "train", "--run-dir", f"{folder}/run", env, f"train.steps={steps}")
            theirs = timed(subprocess.check_call, [sys.executable, __file__, name, model])
            score = evaluate(f"{folder}/run/last.onnx", env, "--episodes", EPISODES)
            table_row(name, steps, describe(score, ours), describe(evaluate_sb3(name, model), theirs))


if __name__ == "__main__":
    train_sb3(*sys.argv[1:]) if sys.argv[1:] else main()
