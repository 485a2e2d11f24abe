"""Policies to and from SB3's zips."""

import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch
import toy_envs  # noqa: F401
from commands import TOY_ENV, rl_node
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import rl_node as package
from rl_node.extras.sb3_exchange import export_model, import_model

MODELS = {
    "SAC": (sb3.SAC, {}),
    "SAC with gSDE": (sb3.SAC, {"use_sde": True}),
    "TD3": (sb3.TD3, {"policy_kwargs": {"activation_fn": torch.nn.ELU, "net_arch": [16]}}),
    "DDPG": (sb3.DDPG, {}),
    "PPO": (sb3.PPO, {}),
    "A2C": (sb3.A2C, {"policy_kwargs": {"net_arch": []}}),
    "TRPO": (sb3_contrib.TRPO, {}),
    "TQC": (sb3_contrib.TQC, {}),
}


@pytest.mark.parametrize("env_id", ["Pendulum-v1", "Point-v0"])
@pytest.mark.parametrize("name", MODELS)
def test_an_imported_model_acts_like_the_original(name, env_id):
    algorithm, options = MODELS[name]
    keys = {"norm_obs_keys": ["observation", "desired_goal"]} if env_id == "Point-v0" else {}
    env = VecNormalize(make_vec_env(env_id, seed=0), clip_obs=1.5, **keys)
    model = algorithm("MultiInputPolicy" if keys else "MlpPolicy", env, seed=0, **options)
    for weights in model.policy.parameters():
        weights.data += 0.1 * torch.randn_like(weights)
    env.reset()
    seen = [(env.step(np.array([env.action_space.sample()])), env.get_original_obs())[1] for _ in range(100)]
    model.save("model.zip")
    env.save("normalize.pkl")

    import_model(Path("model.zip"), Path("policy.onnx"), {"env.id": env_id}, Path("normalize.pkl"), trusted=True)
    policy = package.Policy.load("policy.onnx")
    expected = np.array([model.predict(env.normalize_obs(raw), deterministic=True)[0] for raw in seen])
    assert np.array([policy.act(raw) for raw in seen]) == pytest.approx(expected, abs=1e-4)
    assert expected.std() > 0.05
    mean, _ = policy.distribution(policy.interface.flatten(seen[0]))
    assert 2 * policy.squashed(mean) == pytest.approx(expected[0, 0], abs=1e-4)


def test_import_needs_the_flag_and_its_policy_is_evaluated():
    sb3.PPO("MlpPolicy", "Pendulum-v1").save("model.zip")
    assert "--trust-pickle" in rl_node("import", "model.zip", "policy.onnx", expect=2).stderr
    assert not Path("policy.onnx").exists()
    rl_node("import", "model.zip", "policy.onnx", "--trust-pickle")
    assert "add env.id" in rl_node("eval", "policy.onnx", expect=2).stderr
    assert "over 2 episodes" in rl_node("eval", "policy.onnx", "env.id=Pendulum-v1", "--episodes", 2).stdout


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: sb3.PPO("MlpPolicy", "CartPole-v1"), "discrete actions"),
        (lambda: sb3.DQN("MlpPolicy", "CartPole-v1", buffer_size=1), "discrete actions"),
        (lambda: sb3.PPO("MlpPolicy", "Pixels-v0"), "images"),
        (lambda: sb3_contrib.RecurrentPPO("MlpLstmPolicy", "Pendulum-v1"), "recurrent"),
        (lambda: sb3.PPO("MlpPolicy", "Pendulum-v1", policy_kwargs={"activation_fn": torch.nn.GELU}), "GELU"),
        (lambda: sb3.PPO("MlpPolicy", "MountainCarContinuous-v0"), "but the env has"),
    ],
)
def test_what_cannot_be_converted_is_refused_by_name(make, complaint):
    make().save("model.zip")
    with pytest.raises(package.Refused, match=complaint):
        import_model(Path("model.zip"), Path("policy.onnx"), {"env.id": "Pendulum-v1"}, None, trusted=True)


def test_stock_sb3_loads_an_export_without_rl_node_and_acts_alike_even_far_from_the_training_data(toy_run):
    rl_node("export", toy_run, "model.zip", TOY_ENV)
    script = """import sys; sys.modules['rl_node'] = None
import gymnasium, numpy as np, stable_baselines3 as sb3
model = sb3.SAC.load('model.zip', gymnasium.make('toy_envs:Point-v0'))
rows = np.load('rows.npy')
keys = ('observation', 'achieved_goal', 'desired_goal')
np.save('actions.npy', model.predict(dict(zip(keys, np.split(rows, 3, axis=1))), deterministic=True)[0])"""
    observations = np.random.default_rng(0).normal(0, np.geomspace(0.1, 30, 200)[:, None], (200, 6)).astype(np.float32)
    np.save("rows.npy", observations)
    subprocess.run([sys.executable, "-c", script], check=True)
    policy = package.Policy.load(toy_run)
    assert np.load("actions.npy") == pytest.approx(policy.act(policy.interface.unflatten(observations)), abs=1e-3)


def test_an_arms_policy_survives_the_round_trip():
    export_model("panda_push", Path("model.zip"), {})
    import_model(Path("model.zip"), Path("back.onnx"), {"task.name": "push"}, None, trusted=True)
    with gymnasium.make("rl_node/PandaPush-v0") as env:
        observation = env.reset(seed=0)[0]
    before, after = map(package.Policy.load, ("panda_push", "back.onnx"))
    assert after.act(observation) == pytest.approx(before.act(observation), abs=1e-3)
    assert after.card.arm == before.card.arm
