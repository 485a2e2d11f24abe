"""Users' own tasks, wrappers, networks and callbacks."""

import json
import sys
from pathlib import Path

import gymnasium
import numpy as np
import own_code
import pytest
import stable_baselines3 as sb3
from commands import TOY, TOY_ENV, outcome, rl_node, rows
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback, StopTrainingOnMaxEpisodes
from torch import nn

import rl_node as package
from rl_node.config import flatten, parse_overrides, read_configs, resolve
from rl_node.learning.export import read_actor
from rl_node.runs.episode_log import EpisodeLog

SHORT = parse_overrides([*TOY, "train.steps=200"])


def test_free_form_settings_keep_their_case_and_get_their_types_from_every_source():
    wanted = {"Gain": 3e-4, "n": 2, "on": False, "name": "1.0", "nested": {"list": [1, None]}}
    text = "ENV:\n id: Pendulum-v1\n Kwargs: {Gain: 3e-4, n: 2, on: False, name: '1.0', nested: {list: [1, null]}}"
    Path("env.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    line = ["env.id=Pendulum-v1", "env.kwargs={n: 2, on: no, name: '1.0'}", "Env.Kwargs.Gain=3E-4"]
    sources = [
        read_configs(["env.yaml"], "rl_train"),
        parse_overrides([*line, "env.kwargs.nested={list: [1, ~]}"]),
        flatten({"env": {"id": "Pendulum-v1", "kwargs": wanted}}),
    ]
    assert [resolve(source).env.kwargs for source in sources] == [wanted] * 3


def test_keywords_and_wrappers_shape_the_env_and_must_be_named_again():
    own = "env.wrappers=[{own_code:Doubled: {Factor: 5}}]"
    rl_node(
        "train",
        "--run-dir",
        "run",
        "env.id=Pendulum-v1",
        "env.kwargs.g=0",
        own,
        "train.steps=200",
        "train.log_every_steps=200",
    )
    (episode,) = EpisodeLog(Path("run")).episodes()
    plain = gymnasium.make("Pendulum-v1", g=0)
    plain.reset(seed=episode.seed)
    assert episode.rewards == pytest.approx([5 * plain.step(2 * action)[1] for action in episode.actions], rel=1e-4)
    (logged,) = rows("run/details.csv")
    assert (logged["name"], float(logged["value"])) == (
        "info/effort",
        pytest.approx(2 * np.abs(episode.actions).mean()),
    )

    for command in (["eval", "run"], ["train", "--run-dir", "run"], ["train", "train.init_from=run"]):
        complaint = rl_node(*command, expect=2).stderr
    again = complaint.rpartition(" add ")[2].strip().replace('"', "")
    rl_node("eval", "run", again, "--episodes", 1)


def test_a_stored_run_cannot_reach_a_real_arm_through_an_envs_keywords():
    with pytest.raises(package.Refused, match=r"env\.kwargs"):
        resolve({"env.id": "rl_node/PandaReach-v0", "env.kwargs": {"autostart": True, "robot": {"backend": "ros"}}})


def test_a_policy_that_was_trained_through_wrappers_is_not_served_without_them():
    package.train({"env.wrappers": [own_code.Doubled], "train.steps": 1}, run_dir="run")
    assert "rl_policy cannot apply" in rl_node("serve", "run", expect=2).stderr


def test_workers_get_only_the_classes_that_make_the_env():
    class Light(gymnasium.RewardWrapper):
        def reward(self, reward):
            return float("torch" not in sys.modules)

    resolve(flatten({"train.callbacks": [EvalCallback]}))  # another run's
    package.train(SHORT | {"env.wrappers": [Light], "algo.policy_kwargs": {"activation_fn": nn.Tanh}}, run_dir="run")
    assert next(EpisodeLog(Path("run")).episodes()).rewards[0] == 1


def test_a_subclass_changes_only_the_reward_and_keeps_its_parents_preset():
    assert resolve({"task.name": "own_tasks:Costly"}).algo == resolve({"task.name": "push"}).algo
    rl_node("train", "--run-dir", "run", "task.name=own_tasks:Costly", "train.steps=1")
    assert next(EpisodeLog(Path("run")).episodes()).rewards[0] == -3
    for command in ("eval", "serve", "sim", "sil", "check", "watch"):
        assert "add task.name=own_tasks:Costly" in rl_node(command, "run", expect=2).stderr


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"task.name": "own_tasks:Missing"}, "cannot load own_tasks:Missing"),
        ({"task.name": "own_tasks:Unfinished"}, "has to define defaults, draw_start"),
        ({"task.name": "json:loads"}, "not a subclass"),
        ({"env.id": "Pendulum-v1", "env.kwargs": {"gravity": 1}}, "gravity"),
        ({"env.wrappers": ["own_callback:Counter"]}, "does not give a gymnasium env"),
        ({"train.callbacks": ["own_callback:Counter"]}, "until"),
        ({"algo.policy_kwargs": {"use_sde": True}}, "use_sde: is not supported"),
        ({"algo.policy_kwargs": {"lstm_hidden_size": 8}}, "recurrent policies"),
        ({"algo.policy_kwargs": {"activation_fn": nn.GELU}}, "activation_fn"),
        ({"algo.name": "RecurrentPPO"}, "on-policy training and recurrent policies"),
    ],
)
def test_what_cannot_be_used_is_refused_by_name(given, complaint):
    with pytest.raises(package.Refused, match=complaint):
        package.train(given)
    assert not Path("runs").exists()


def test_policy_kwargs_from_python_and_from_text_give_the_same_networks():
    kwargs = {"net_arch": {"pi": [8], "qf": [16, 16]}, "activation_fn": nn.Tanh, "n_critics": 3}
    first = package.train(SHORT | {"algo.policy_kwargs": kwargs, "algo.max_grad_norm": 0.1}).run_dir
    text = "algo.policy_kwargs={net_arch: {pi: [8], qf: [16, 16]}, activation_fn: nn.Tanh, n_critics: 3}"
    second = Path(rl_node("train", *TOY, "train.steps=200", text, "algo.max_grad_norm=0.1").stdout.strip()).parent
    assert outcome(first)["learner"] == outcome(second)["learner"]
    actor = read_actor(package.Policy.load(first).content)
    assert (actor.activation, [len(biases) for _, biases in actor.layers]) == ("tanh", [8, 4])


def test_a_callback_from_the_settings_sees_every_step_and_can_stop_the_run():
    done = rl_node("train", "--run-dir", "run", *TOY, "train.callbacks=[{own_callback:Counter: {until: 90}}]")
    assert "finished at 100 steps" in done.stderr
    assert Path("calls").read_text() == "100 ['TimeLimit.truncated', 'episode', 'is_success']"
    assert "train.callbacks" in rl_node("train", "--run-dir", "run", TOY_ENV, expect=2).stderr


def test_sb3s_own_callbacks_evaluate_save_and_stop_without_changing_the_result(toy_run):
    env = sb3.common.monitor.Monitor(gymnasium.make("toy_envs:Point-v0"))
    judge = EvalCallback(env, eval_freq=300, best_model_save_path="best", verbose=0)
    callbacks = [judge, CheckpointCallback(300, "saved"), StopTrainingOnMaxEpisodes(30)]
    result = package.train(parse_overrides([*TOY, "train.steps=1000"]), callbacks=callbacks)
    assert outcome(result.run_dir)["learner"] == outcome(toy_run)["learner"]
    assert "callback/eval/mean_reward" in [row["name"] for row in rows(result.run_dir / "details.csv")]
    observation = env.reset(seed=0)[0]
    saved = sb3.SAC.load("saved/rl_model_600_steps.zip").predict(observation, deterministic=True)[0]
    assert saved == pytest.approx(package.Policy.load(result.run_dir / "last.onnx").act(observation), abs=1e-4)


def test_a_callback_that_raises_leaves_the_run_intact():
    with pytest.raises(package.RlNodeError, match="ZeroDivisionError"):
        package.train(SHORT, run_dir="run", callbacks=lambda *_: 1 / 0)
    assert package.train(SHORT, run_dir="run").steps == 200


@pytest.mark.parametrize("name", ["SAC", "TD3"])
def test_the_baseline_has_sb3s_defaults_and_nothing_of_ours(name):
    run = package.train({"algo": {"name": name, "baseline": True}, "train.steps": 1}).run_dir
    ours = resolve(json.loads((run / "run.json").read_text())["settings"]).algo
    theirs = getattr(sb3, name)("MlpPolicy", "Pendulum-v1", buffer_size=1)
    for key in ("learning_rate", "batch_size", "gamma", "tau", "learning_starts"):
        assert getattr(ours, key) == getattr(theirs, key)
    assert (ours.net_arch, ours.policy_delay) == (theirs.policy.net_arch, getattr(theirs, "policy_delay", 1))
    actor = read_actor(package.Policy.load(run).content)
    assert np.array_equal(actor.feature_map * actor.scale, np.eye(18))
    assert not (ours.relabel or ours.mirror or ours.guide or ours.backup == "bounded")
