import json
import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import toy_envs
from commands import COMMAND, TOY, TOY_ENV, contents, newest_checkpoint, outcome, rl_node, rows
from safetensors.numpy import load_file

import rl_node as package
from rl_node.config import parse_overrides
from rl_node.episode import Actor
from rl_node.rollout import Exploration, play
from rl_node.runs.episode_log import EpisodeLog


def evaluation(*arguments):
    return json.loads(rl_node("eval", *arguments, "--json").stdout)


@pytest.mark.parametrize(
    "arguments", [["--config", "panda_reach"], ["--config", "kuka_reach", "algo.name=td3", "train.steps=1500"]]
)
def test_a_preset_learns_to_reach(arguments):
    policy = rl_node("train", *arguments).stdout.strip()
    assert policy.startswith(f"runs/{arguments[1]}-")
    assert evaluation(policy, "--episodes", 40)["success_rate"] >= 0.95


def test_an_env_without_goals_is_learnt():
    rl_node("train", "--run-dir", "run", "env.id=Pendulum-v1", "train.steps=5000")
    score = evaluation("run", "--episodes", 30)
    assert score["return_mean"] > -250
    assert score["success_rate"] is None


def test_an_env_that_ends_on_success_is_learnt():
    env = "env.id=panda_gym:PandaReach-v3"
    trained = rl_node("train", "--run-dir", "run", env, "train.stop_at_success=0.95", "eval.every_steps=500")
    assert trained.stdout == "run/policy.onnx\n"  # though panda-gym prints
    assert int(rows("run/episodes.csv")[-1]["steps"]) < 2200
    assert evaluation("run", env)["success_rate"] >= 0.9


def test_the_run_folder_has_what_it_promises(toy_run):
    assert (toy_run / "episodes.csv").read_text().startswith("episode,steps,seconds,return,success\n1,20,")
    assert [row["steps"] for row in rows(toy_run / "evaluations.csv")] == ["200", "400", "600"]
    assert sorted(path.name for path in (toy_run / "checkpoints").iterdir()) == ["200", "400", "600"]
    best = max((float(row["success_rate"]), float(row["return_mean"])) for row in rows(toy_run / "evaluations.csv"))
    assert package.Policy.load(toy_run).card.score == pytest.approx(best)
    assert not any(str(toy_run.parent).encode() in content for content in contents(toy_run).values())


def test_the_shortest_run_leaves_both_policies():
    rl_node("train", "--run-dir", "run", "train.steps=1")
    assert package.Policy.load("run").content == package.Policy.load("run/last.onnx").content


def test_minutes_stop_a_run():
    assert "train.minutes" in rl_node("train", "--run-dir", "run", *TOY, "train.steps=1e9", "train.minutes=0.02").stderr


def test_a_terminal_gets_a_bar_and_a_pipe_gets_lines():
    assert "100 steps" in rl_node("train", *TOY, "train.steps=100").stderr
    ours, theirs = pty.openpty()
    process = subprocess.Popen([*COMMAND, "train", *TOY, "seed=1"], stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    assert process.wait() == 0
    assert b"600/600" in shown


@pytest.mark.parametrize(
    ("env", "complaint"),
    [
        ("CartPole-v1", "Discrete"),
        ("toy_envs:Pixels-v0", "images"),
        ("toy_envs:Unbounded-v0", "finite bounds"),
        ("Pendulm-v1", "Pendulum"),
        ("no_such_module:Env-v0", "no_such_module"),
    ],
)
def test_an_env_that_cannot_be_learnt_is_refused_by_name(env, complaint):
    with pytest.raises(package.Refused, match=complaint):
        package.train({"env.id": env})
    assert not Path("runs").exists()


def test_python_trains_like_the_command_line_and_sees_envs_registered_in_the_script(toy_run):
    assert outcome(package.train(parse_overrides(TOY), run_dir="same").run_dir) == outcome(toy_run)

    class Local(toy_envs.Point):
        pass

    gymnasium.register("Local-v0", Local, max_episode_steps=10)
    assert package.train({"env": {"id": "Local-v0"}, "train.steps": 30}).steps == 30


def test_ornstein_uhlenbeck_noise_is_correlated_and_as_large_as_normal_noise():
    run = package.train(parse_overrides([*TOY, "algo.name=td3", "train.steps=1"])).run_dir
    policy, env = package.Policy.load(run), gymnasium.make("Point-v0", max_episode_steps=2000)
    for noise, correlation in (("normal", 0), ("ou", 0.85)):
        episode = play(env, lambda: policy, 0, Exploration(noise))
        added = episode.actions - policy.act(policy.interface.unflatten(episode.observations[:-1])) / 2
        added = added[np.abs(episode.actions).max(axis=1) < 1, 0]
        assert added.std() == pytest.approx(0.2, abs=0.04)
        assert np.corrcoef(added[1:], added[:-1])[0, 1] == pytest.approx(correlation, abs=0.1)


def test_the_guide_begins_episodes_and_the_log_says_who_acted():
    rl_node(
        "train",
        "--run-dir",
        "run",
        "task.name=pick_place",
        "train.steps=500",
        "algo.guide=1",
        "algo.updates_per_step=0.1",
    )
    episodes = list(EpisodeLog(Path("run")).episodes())
    assert [(e.actors[0], e.actors[-1]) for e in episodes[::4]] == [
        (Actor.GUIDE, Actor.RANDOM),
        (Actor.GUIDE, Actor.POLICY),
    ]
    assert (episodes[0].states.shape, episodes[0].commands.shape) == ((101, 16), (100, 8))


@pytest.mark.parametrize("source", ["", "policy.onnx"])
def test_a_warm_start_makes_no_random_move_and_resumes_without_its_source(run, source):
    start = package.Policy.load(run)
    arguments = [
        "train",
        "--run-dir",
        "next",
        TOY_ENV,
        f"train.init_from={run / source}",
        "eval.every_steps=0",
        "train.policy_lag=1",
    ]
    assert ("actor of" if source else "actor, critics and replay of") in rl_node(*arguments, "train.steps=40").stderr
    critics = [
        load_file(folder / "learner.safetensors")["critics"] for folder in (Path("next/start"), newest_checkpoint(run))
    ]
    assert np.array_equal(*critics) == (not source)
    run.rename("elsewhere")
    rl_node(*arguments, "train.steps=80")

    episodes = list(EpisodeLog(Path("next")).episodes())
    assert {actor for episode in episodes for actor in episode.actors} == {Actor.POLICY}
    observations = start.interface.unflatten(episodes[0].observations)
    assert np.array_equal(package.Policy.load("next").act(observations), start.act(observations))
    newest = package.Policy.load("next/last.onnx").act(observations)
    assert np.array_equal(newest, start.act(observations)) == bool(source)  # new critics may not move the actor yet


def test_a_warm_start_adapts_to_a_slow_arm_within_a_few_episodes():
    slow = ["sim.command_delay=0.1", "sim.motor_gain=3", "safety.tracking_error=0.8", "algo.updates_per_step=16"]
    rl_node(
        "train", "--run-dir", "run", "train.init_from=panda_reach", *slow, "train.steps=150", "eval.every_steps=150"
    )
    before, after = (float(row["success_rate"]) for row in rows("run/evaluations.csv"))
    assert before < 0.8
    assert after >= 0.9


@pytest.mark.parametrize("change", ["robot.name=kuka_iiwa", "algo.net_arch=[8]", "algo.name=td3", "control.rate=10"])
def test_a_warm_start_that_does_not_fit_is_refused_by_name(change):
    with pytest.raises(package.Refused, match=change.partition("=")[0]):
        package.train(parse_overrides(["train.init_from=panda_reach", change]))
    assert not Path("runs").exists()


def test_by_default_a_policy_comes_to_rest_and_smoothness_calms_it_too():
    changes = [{"algo.rest": 0}, {"algo.rest": 0, "algo.smoothness": 2}, {}]
    runs = [package.train(change | {"train.steps": 1500}).policy for change in changes]
    rough, smooth, resting = (result.score for result in package.compare(runs, episodes=10))
    assert max(smooth.action_change_mean, resting.action_change_mean) < rough.action_change_mean / 2
    assert resting.success_rate == 1
