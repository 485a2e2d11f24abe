import json
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import pytest
from commands import ROOT, TOY_ENV, newest_checkpoint, rl_node
from hypothesis import given
from hypothesis import strategies as st

from rl_node import Policy, Refused, evaluate
from rl_node.config import resolve
from rl_node.learning.export import with_card
from rl_node.learning.features import Normaliser, feature_map
from rl_node.learning.learner import Learner
from rl_node.runs.checkpoints import read_checkpoint

SHIPPED = (ROOT / "models/panda_reach.onnx").read_bytes()


def test_the_file_is_plain_onnx():
    model = onnx.load_model_from_string(SHIPPED)
    onnx.checker.check_model(model, full_check=True)
    assert [port.name for port in model.graph.input] == ["achieved_goal", "desired_goal", "observation"]


def test_the_file_acts_as_the_learner_does_and_never_drifts(toy_run):
    settings = resolve(json.loads((toy_run / "run.json").read_text())["settings"])
    learner, state = (
        Learner(settings, gymnasium.make("toy_envs:Point-v0"), None),
        read_checkpoint(newest_checkpoint(toy_run)).learner,
    )
    learner.restore(state)
    rows = np.random.default_rng(0).uniform(-1, 1, (1000, 6)).astype(np.float32)
    inputs, normaliser = (
        rows @ feature_map(learner.interface, learner.hints, settings.algo),
        Normaliser(len(state["normaliser.mean"])),
    )
    normaliser.mean, normaliser.variance = state["normaliser.mean"], state["normaliser.variance"]
    normaliser.apply(inputs)
    expected = 2 * np.tanh(learner.agent.actor.forward(inputs)[0, :, :2])

    policy = Policy.load(toy_run / "last.onnx")
    assert np.array([policy.act(policy.interface.unflatten(row)) for row in rows]) == pytest.approx(expected, abs=1e-5)
    assert policy.act(policy.interface.unflatten(rows)) == pytest.approx(expected, abs=1e-5)


@given(st.integers(0, len(SHIPPED) - 1), st.booleans())
def test_a_damaged_file_is_refused(position, cut):
    tail = b"" if cut else bytes([SHIPPED[position] ^ 1]) + SHIPPED[position + 1 :]
    Path("policy.onnx").write_bytes(SHIPPED[:position] + tail)
    with pytest.raises(Refused, match="damaged"):
        Policy.load("policy.onnx")


def test_a_newer_format_is_refused():
    newer = with_card(SHIPPED, Policy(SHIPPED).card.model_copy(update={"format": 4}))
    with pytest.raises(Refused, match="format 4"):
        Policy(newer)


def test_a_policy_cannot_ask_for_an_arm_to_be_moved():
    card = Policy(SHIPPED).card
    forged = card.model_copy(update={"settings": card.settings | {"autostart": True, "robot.backend": "ros"}})
    settings = Policy(with_card(SHIPPED, forged)).settings({})
    assert (settings.autostart, settings.robot.backend) == (False, "sim")


def test_a_wrong_observation_is_refused_by_its_key():
    with pytest.raises(Refused, match="3 values under 'desired_goal'"):
        Policy(SHIPPED).act({"achieved_goal": np.zeros(3), "observation": np.zeros(12)})


@pytest.mark.parametrize(
    ("given", "complaint"),
    [({"control.tool_speed": 0.6}, "trained with 0.3"), ({"robot.name": "kuka_iiwa"}, "other joints")],
)
def test_settings_that_change_what_an_action_means_are_refused(given, complaint):
    with pytest.raises(Refused, match=complaint):
        Policy(SHIPPED).cell(given)


def test_a_policy_keeps_the_scale_that_it_was_trained_with():
    rl_node("train", "--run-dir", "run", "control.tool_speed=0.1", "train.steps=1")
    assert Policy.load("run").cell({}).contract.tool_step == pytest.approx(0.005)


def test_a_stored_module_is_imported_only_when_named_again(toy_run):
    assert TOY_ENV in rl_node("eval", toy_run, expect=2).stderr
    assert TOY_ENV in rl_node("train", "--run-dir", toy_run, expect=2).stderr
    assert "trained for" in rl_node("eval", toy_run, "env.id=Pendulum-v1", expect=2).stderr


def test_an_evaluation_is_the_same_on_any_number_of_cores(monkeypatch):
    score = json.loads(rl_node("eval", "panda_reach", "--episodes", 30, "--seed", 5, "--json").stdout)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0})
    assert vars(evaluate("panda_reach", episodes=30, seed=5)).items() <= score.items()
    assert evaluate("panda_reach", episodes=30, seed=6).return_mean != score["return_mean"]


@pytest.mark.parametrize("name", ["panda_reach", "kuka_reach"])
def test_a_shipped_reach_policy_rests_at_its_goal(name):
    assert evaluate(name, episodes=10).action_change_mean < 0.15
