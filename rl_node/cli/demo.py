"""The whole job in one go."""

import os
import tempfile
from pathlib import Path

import numpy as np

from rl_node import api
from rl_node.cli.progress import progress_display
from rl_node.control import State
from rl_node.errors import Refused
from rl_node.evaluation.clip import write_gif
from rl_node.policy import Policy
from rl_node.rollout import play
from rl_node.signals import shutdown_flag

GOALS, NEEDED, FILMED = 20, 19, 5


def run_demo(gif: Path) -> bool:
    os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    gif.parent.mkdir(parents=True, exist_ok=True)
    with progress_display() as show:
        trained = api.train("panda_reach", run_dir=tempfile.mkdtemp(prefix="demo-", dir=gif.parent), watchers=[show])
    policy = Policy.load(trained.policy)
    try:
        from rl_node.ros.sil import run_sil
    except Refused as no_ros:
        score = api.evaluate(trained.policy, episodes=GOALS)
        reached, motions = round((score.success_rate or 0) * GOALS), _simulated_motions(policy)
        print(f"Left out serving: {no_ros}.\nIn the simulator alone, the policy reached {reached} of {GOALS} goals.")
    else:
        print(f"Serving {trained.policy} to rl_sim over DDS, in real time ...", flush=True)
        with shutdown_flag() as shutdown:
            report = run_sil(policy, {"sil.goals": GOALS}, [], shutdown)
        reached, motions = report.reached, [(a.goal, a.states) for a in report.attempts[:FILMED] if a.states]
        print(report)
    write_gif(gif, policy.cell({}), motions)
    print(f"Wrote {gif}")
    return reached >= NEEDED


def _simulated_motions(policy: Policy) -> list[tuple[np.ndarray, list[State]]]:
    with api.make_env("panda_reach") as env:
        episodes, joints = [play(env, lambda: policy, seed) for seed in range(FILMED)], len(policy.cell({}).arm.joints)
    goal = policy.interface.slices["desired_goal"]
    return [(e.observations[0, goal], [State(row[0], row[1 : 1 + joints]) for row in e.states]) for e in episodes]
