"""Each example runs briefly, as its first lines say."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from commands import ROOT, rl_node, rows

import rl_node as package
from rl_node.runs.episode_log import EpisodeLog

EXAMPLES = ROOT / "examples"


def test_the_xarm_pushes_its_box_on_the_raised_table_and_is_served_with_a_poor_camera():
    rl_node("train", "--config", EXAMPLES / "xarm6_push.yaml", "--run-dir", "run", "train.steps=400", "algo.guide=1")
    episodes = list(EpisodeLog(Path("run")).episodes())
    paths = [episode.observations[:, :3] for episode in episodes]
    assert all(path[0, 2] == pytest.approx(0.13, abs=1e-3) for path in paths)
    assert max(abs(path[-1] - path[0]).max() for path in paths) > 0.02
    assert episodes[0].commands.shape == (100, 6)

    Path("run").rename("moved")
    camera = ["sim.pose_rate=10", "sim.pose_noise=0.003", "sim.occlusion=0.5", "sim.occlusion_every=1.5"]
    done = rl_node("sil", "moved", "--json", *camera, "sil.goals=1", "sil.threshold=0", "serve.goal_timeout=2")
    assert json.loads(done.stdout)["seconds_a_goal"] >= 2


def test_insertion_observes_the_wrench_and_never_goes_on_past_the_limit():
    config = EXAMPLES / "insert_with_force.yaml"
    rl_node("train", "--config", config, "--run-dir", "run", "train.steps=600", "control.tool_speed=0.1")
    assert package.Policy.load("run").interface.sizes["wrench"] == 6
    episodes = list(EpisodeLog(Path("run")).episodes())
    forces = [(episode.observations[:, -6:-3] ** 2).sum(axis=1) ** 0.5 for episode in episodes]
    assert max(force[:-1].max() for force in forces) <= 30
    assert [force[-1] > 30 for force in forces] == [episode.overloaded for episode in episodes]
    assert any(episode.overloaded for episode in episodes)


def test_a_short_script_trains_its_own_task_with_a_callback():
    script = EXAMPLES / "own_task.py"
    assert len(script.read_text().splitlines()) < 30
    printed = subprocess.run([sys.executable, script, "500"], capture_output=True, text=True, check=True).stdout
    assert "over 100 episodes" in printed
    (run,) = Path("runs").iterdir()
    (logged,) = rows(run / "details.csv")
    last_rewards = [episode.rewards[-1] for episode in EpisodeLog(run).episodes()]
    assert (logged["name"], float(logged["value"])) == ("callback/last_reward", pytest.approx(sum(last_rewards) / 10))
    assert any(-1 < reward < 0 for reward in last_rewards)
    assert "add task.name=own_task:SmoothReach" in rl_node("eval", run, expect=2).stderr
    rl_node("eval", run.absolute(), "task.name=own_task:SmoothReach", "--episodes", 1, cwd=EXAMPLES)
