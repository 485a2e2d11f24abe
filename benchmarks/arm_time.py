"""Learning on an arm's topics, against `rl_sim`: from scratch in real time, and from a warm start on a worse arm."""

import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
from common import RL_NODE, background, evaluate, private_namespace, rl_node, rows, table_head, table_row
from trajectory_msgs.msg import JointTrajectory

from rl_node import Policy
from rl_node.api import make_env
from rl_node.config import parse_overrides
from rl_node.rollout import play
from rl_node.ros.runtime import best_effort, drain, inbox, plain_node

WORSE_ARM = ["sim.command_delay=0.1", "sim.motor_gain=3"]
TOLERANT = ["safety.tracking_error=0.8"]  # such an arm lags by more than the default allows
ON_TOPICS = ["robot.backend=ros", "autostart=true"]


def real_time(scratch):
    """Three minutes of arm time, with the trainer killed after the first."""
    space, run = private_namespace(), scratch / "real_time"
    train = [*RL_NODE, "train", "--run-dir", run, *ON_TOPICS, "train.minutes=2.85", "--ros-args", *space]
    with background(*RL_NODE, "sim", "--ros-args", *space), plain_node("probe", space) as (node, _):
        commands = inbox(node, JointTrajectory, "joint_trajectory_controller/joint_trajectory", best_effort(10_000))
        with background(*train) as trainer:
            time.sleep(60)
            trainer.kill()
        finished = rows(run / "episodes.csv")
        with background(*train) as trainer:
            trainer.wait()
        intervals = np.diff([arrived for _, arrived in drain(commands)])
    errors = np.abs(np.delete(intervals, intervals.argmax()) - 0.05)  # the longest is the kill
    episodes = rows(run / "episodes.csv")
    learnt = next((row for row in episodes if row["success"] == "1"), {"seconds": "nan"})
    table_head("arm time", "steps", "first success", "success afterwards", "commands within 2 ms", "episodes kept")
    table_row(
        f"{float(episodes[-1]['seconds']):.0f} s",
        episodes[-1]["steps"],
        f"{float(learnt['seconds']):.0f} s",
        f"{evaluate(run)['success_rate']:.0%}",
        f"{(errors <= 0.002).mean():.2%}",
        f"{sum(row in episodes for row in finished)} of {len(finished)}",
    )


def steps_to_95(run, seed, budget, *settings):
    """Train in lock-step, and find the first episode after which 100 simulated goals show 95%."""
    space, keep_all = private_namespace(), ["checkpoint.every_steps=1", "checkpoint.keep=100"]
    with background(*RL_NODE, "sim", "ros.lockstep=true", *WORSE_ARM, "--ros-args", *space):
        settings = [f"seed={seed}", f"train.steps={budget}", *ON_TOPICS, *TOLERANT, "ros.lockstep=true", *settings]
        rl_node("train", "--run-dir", run, *settings, *keep_all, "--ros-args", *space)
    return first_good_checkpoint(run, WORSE_ARM + TOLERANT)


def first_good_checkpoint(run, scene=()):
    with make_env("panda_reach", parse_overrides(scene)) as env:
        for steps in sorted(int(folder.name) for folder in (run / "checkpoints").iterdir()):
            policy = Policy.load(run / f"checkpoints/{steps}/actor-1.onnx")
            failures = (goal for goal in range(100) if not play(env, lambda: policy, goal).success)  # noqa: B023
            if len(list(islice(failures, 6))) <= 5:
                return steps
    return f"over {steps}"


def warm_start(scratch):
    print(f"\nThe shipped policy scores {evaluate('panda_reach', *WORSE_ARM, *TOLERANT)['success_rate']:.0%} there.")
    rl_node("train", "--run-dir", scratch / "source")
    table_head("seed", "steps from scratch", "from the shipped policy", "from a simulated run")
    for seed in range(3):
        starts = [[700], [250, "train.init_from=panda_reach"], [250, f"train.init_from={scratch / 'source'}"]]
        table_row(seed, *(steps_to_95(scratch / f"{seed}-{n}", seed, *start) for n, start in enumerate(starts)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ("real_time", "warm_start"):
            {"real_time": real_time, "warm_start": warm_start}[part](Path(scratch))
