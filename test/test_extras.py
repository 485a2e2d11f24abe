"""Stages, meta-learning, skills and the further algorithms."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import pytest
from commands import TOY, newest_checkpoint, outcome, rl_node, rows
from safetensors.numpy import load_file

import rl_node as package
from rl_node.config import parse_overrides
from rl_node.extras.skill_graph import HOLD, skill_graph
from rl_node.extras.skills import SkillEnv
from rl_node.learning.export import weights_of
from rl_node.rollout import play
from rl_node.runs.episode_log import EpisodeLog


def learner_of(run):
    return load_file(newest_checkpoint(run) / "learner.safetensors")


@pytest.mark.parametrize("algo", [{"name": "ddpg", "noise": "parameter"}, {"name": "clac"}, {"name": "mirl"}], ids=str)
def test_each_algorithm_learns_and_resumes_to_the_same_result(algo):
    def train(folder, steps):
        return package.train([parse_overrides(TOY), {"algo": algo, "train.steps": steps}], run_dir=folder).run_dir

    train("resumed", 400)
    assert outcome(train("resumed", 1000)) == outcome(train("straight", 1000))
    assert float(rows("straight/evaluations.csv")[-1]["success_rate"]) >= 0.9
    if algo["name"] == "mirl":
        assert float(rows("straight/progress.csv")[-1]["entropy_coefficient"]) == pytest.approx(0.1 / 1.47, rel=0.02)


def test_parameter_noise_adapts_until_it_moves_the_actions_as_much_as_asked():
    own = {"algo": {"name": "td3", "noise": "parameter", "noise_sigma": 0.02, "batch_size": 2048}, "train.steps": 500}
    run = package.train([parse_overrides(TOY), own, {"algo.net_arch": [8], "checkpoint.every_steps": 20}]).run_dir
    policy = package.Policy.load(run / "checkpoints/460/actor-0.onnx")
    assert policy.card.parameter_noise < 0.03
    episode = list(EpisodeLog(run).episodes())[23]
    added = episode.actions - policy.act(policy.interface.unflatten(episode.observations[:-1])) / 2
    assert 0.002 < np.sqrt((added**2).mean()) < 0.1


def test_stages_continue_one_another_and_every_earlier_one_is_evaluated_again():
    Path("stages.yaml").write_text("""
eval: {every_steps: 0, episodes: 10}
train.stages:
  - {train: {steps: 900}}
  - {Train.Steps: 50, random.level: normal}
  - {task.name: push, train.steps: 400, algo.learning_rate: 1e-2}
""")
    assert rl_node("train", "--config", "stages.yaml", "--run-dir", "run").stdout == "run/policy.onnx\n"
    table = {(row["after_stage"], row["stage"]): float(row["success_rate"]) for row in rows("run/stages.csv")}
    assert list(table) == [("1", "1"), ("2", "1"), ("2", "2"), ("3", "1"), ("3", "2"), ("3", "3")]
    assert table["2", "1"] >= 0.8 > table["3", "1"]
    start = load_file("run/stage-3/start/learner.safetensors")
    assert all(np.array_equal(start[name], learner_of("run/stage-2")[name]) for name in ("actor", "critics"))
    assert rl_node("train", "--config", "stages.yaml", "--run-dir", "run").stderr.count("already finished") == 3


def test_reptile_moves_the_start_part_of_the_way_to_each_adapted_run():
    command = ["meta", "--run-dir", "meta", "--steps", 50, "--rate", 0.25, "train.steps=300", "eval.every_steps=0"]
    rl_node(*command, "--rounds", 1)
    assert rl_node(*command, "--rounds", 2).stdout == "meta/start-2\n"
    before, adapted, after = (Path("meta", name) for name in ("start-1", "round-2", "start-2"))
    for read in (lambda run: learner_of(run)["critics"], lambda run: weights_of((run / "last.onnx").read_bytes())[0]):
        assert np.abs(read(adapted) - read(before)).max() > 1e-3
        assert read(after) == pytest.approx(0.75 * read(before) + 0.25 * read(adapted), abs=1e-6)
    gains = [json.loads(Path(f"meta/round-{n}/run.json").read_text())["settings"]["random.motor_gain"] for n in (1, 2)]
    assert gains[0][0] == gains[0][1] != gains[1][0]
    assert (
        "critics and replay"
        in rl_node("train", "train.init_from=meta/start-2", "train.steps=1", "eval.every_steps=0").stderr
    )


def test_skills_end_as_one_file_that_acts_as_the_meta_controller_did_in_training():
    primitives = ["--reach", "panda_reach", "--grasp", "panda_pick_place"]
    rl_node(
        "skills",
        "--run-dir",
        "run",
        *primitives,
        "--look-ahead",
        "train.steps=2700",
        "eval.episodes=2",
        "algo.updates_per_step=1",
    )
    assert any((episode.actors == 2).all() for episode in list(EpisodeLog(Path("run/meta")).episodes())[25:])
    whole, top = package.Policy.load("run"), package.Policy.load("run/meta")
    onnx.checker.check_model(onnx.load_model_from_string(whole.content))
    cell = whole.cell({})
    named = {"reach": "panda_reach", "grasp": "panda_pick_place", "carry": "panda_reach"}
    graph = skill_graph(whole.interface, {skill: package.Policy.load(name) for skill, name in named.items()})
    with SkillEnv(cell.settings, cell.arm, graph, None) as slow, gymnasium.make("rl_node/PandaPickPlace-v0") as fast:
        for seed in (0, 1):
            decisions, steps = play(slow, lambda: top, seed), play(fast, lambda: whole, seed)
            assert steps.observations[: 3 * HOLD + 1 : HOLD] == pytest.approx(decisions.observations[:4], abs=2e-3)
    assert (
        "must be trained on pick_place"
        in rl_node("skills", "--reach", "panda_reach", "--grasp", "panda_reach", expect=2).stderr
    )
    assert "reached" in rl_node("sil", "run", "sil.goals=1", "sil.threshold=0", "serve.goal_timeout=1").stdout
