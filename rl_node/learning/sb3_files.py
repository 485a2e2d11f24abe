"""Policies to and from SB3's zip files."""

import importlib
import json
import math
import pickle
import warnings
import zipfile
from pathlib import Path
from typing import Any, get_args

import gymnasium
import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor
from torch import nn

from rl_node.config import Settings, validate
from rl_node.config.policy_kwargs import Activation, activation_named
from rl_node.control import Arm
from rl_node.errors import Refused
from rl_node.interface import PLAIN, Interface
from rl_node.learning.export import ActorWeights, export, read_actor
from rl_node.learning.features import CLIP
from rl_node.policy import CARRIED, SHAPE, Card, Policy

MODULES = {"relu": nn.ReLU, "tanh": nn.Tanh, "elu": nn.ELU, "leakyrelu": nn.LeakyReLU}
# By the module of a zip's policy class. DDPG shares TD3's; A2C and TRPO share PPO's.
ALGORITHMS = {
    "stable_baselines3.sac.policies": "stable_baselines3:SAC",
    "stable_baselines3.td3.policies": "stable_baselines3:TD3",
    "stable_baselines3.common.policies": "stable_baselines3:PPO",
    "sb3_contrib.tqc.policies": "sb3_contrib:TQC",
}
TOLERANCE = 1e-3  # of actions that span -1 to 1
Layer = tuple[np.ndarray, np.ndarray]


def from_sb3(archive: Path, normaliser: Path | None, settings: Settings, arm: Arm | None) -> Policy:
    """Unpickles both files. The result is checked against the original's actions."""
    original, steps = _load_policy(archive)
    interface = Interface.of(original)
    try:
        statistics = pickle.loads(normaliser.read_bytes()) if normaliser else None
        shift, scale, clip = _normalisation(statistics, interface)
    except Exception as error:  # unpickling raises whatever the file makes it
        raise Refused(f"{normaliser} is no VecNormalize file for these observations: {error}") from None
    linears, spread, bound, squashed = _actor_of(original)
    layers = [(layer.weight.detach().numpy().T, layer.bias.detach().numpy()) for layer in linears]
    if not squashed:  # it acts in the env's units
        (weights, biases), (factor, offset) = layers[-1], interface.scaling()
        layers[-1], spread = (weights / factor, (biases - offset) / factor), spread / factor
    elif spread is None:
        layers[-2:] = [(np.hstack([layers[-2][0], layers[-1][0]]), np.hstack([layers[-2][1], layers[-1][1]]))]

    activation: Any = activation_named(original.activation_fn.__name__)
    if activation not in get_args(Activation):
        raise Refused(f"{archive} uses {original.activation_fn.__name__}; supported are {', '.join(MODULES)}")
    algo = {
        "name": "td3" if isinstance(original, sb3.td3.policies.TD3Policy) else "sac",
        "net_arch": [len(biases) for _, biases in layers[:-1]] or [1],
        "policy_kwargs": {} if activation == "relu" else {"activation_fn": activation},
        **{"normalize": bool(statistics), "differences": False, "features": False},
    }
    carried = validate(settings.flat() | {f"algo.{key}": value for key, value in algo.items()}).flat(*CARRIED, *SHAPE)
    card = Card(steps=steps, interface=interface, settings=carried, arm=arm, squash="tanh" if squashed else "clip")
    actor = ActorWeights(np.eye(len(shift), dtype=np.float32), shift, scale, layers, activation, bound)
    policy = Policy(export(actor, card, clip, spread))
    if _disagreement(policy, original, actor, statistics) > TOLERANCE:
        raise Refused(f"{archive} cannot be converted: its policy does something that plain layers do not")
    return policy


def _load_policy(archive: Path) -> tuple[Any, int]:
    try:
        with zipfile.ZipFile(archive) as files:
            data = json.loads(files.read("data"))
        module = data["policy_class"]["__module__"]
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError):
        raise Refused(f"{archive} is not a model that SB3 saved") from None
    if "recurrent" in module:
        raise Refused(f"{archive} holds a recurrent policy, which is not supported")
    if any(name in module for name in ("dqn", "maskable")):
        raise Refused(f"{archive} is for discrete actions, which are not supported")
    if module not in ALGORITHMS:
        raise Refused(f"{archive} has a policy from {module}; supported are SAC, TD3, DDPG, PPO, A2C, TRPO and TQC")
    package, name = ALGORITHMS[module].split(":")
    unused = {"learning_rate": 0.0, "lr_schedule": lambda _: 0.0, "clip_range": 0.0, "clip_range_vf": None}
    unused |= {"buffer_size": 1, "replay_buffer_class": None, "replay_buffer_kwargs": {}, "_last_obs": None}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model = getattr(importlib.import_module(package), name).load(archive, device="cpu", custom_objects=unused)
    except Exception as error:  # unpickling raises whatever the file makes it
        raise Refused(f"SB3 cannot load {archive}: {type(error).__name__}: {error}") from None
    return model.policy, model.num_timesteps


def _normalisation(statistics: Any, interface: Interface) -> tuple[np.ndarray, np.ndarray, Any]:
    """The shift, scale and bound of each value of the observation."""
    size = interface.observation_size
    shift, scale, clip = np.zeros(size), np.ones(size), np.full(size, math.inf)
    if statistics is not None and statistics.norm_obs:
        moments = statistics.obs_rms if isinstance(statistics.obs_rms, dict) else {PLAIN: statistics.obs_rms}
        for key, running in moments.items():
            part = interface.slices[key]
            shift[part], clip[part] = running.mean.reshape(interface.sizes[key]), statistics.clip_obs
            scale[part] = 1 / np.sqrt(running.var.ravel() + statistics.epsilon)
    return shift, scale, clip


def _actor_of(policy: Any) -> tuple[list[nn.Linear], Any, float, bool]:
    """Its linear layers, its spread unless a layer gives that, the bound on its mean, and whether it squashes."""
    actor = getattr(policy, "actor", policy)
    if type(actor.features_extractor) not in (FlattenExtractor, CombinedExtractor):
        raise Refused(f"its features extractor, {type(actor.features_extractor).__name__}, is not supported")
    if actor is policy:
        modules = [policy.mlp_extractor.policy_net, policy.action_net]
        spread = 0.0 if policy.use_sde else policy.log_std.detach().exp().numpy()
    elif not hasattr(actor, "latent_pi"):
        modules, spread = [actor.mu], 0.1
    elif actor.use_sde:
        modules, spread = [actor.latent_pi, actor.mu], 0.0
    else:
        modules, spread = [actor.latent_pi, actor.mu, actor.log_std], None
    linears = [layer for module in modules for layer in module.modules() if isinstance(layer, nn.Linear)]
    bound = actor.clip_mean if getattr(actor, "clip_mean", 0) and actor.use_sde else math.inf
    return linears, spread, bound, policy.squash_output


def _disagreement(policy: Policy, original: Any, actor: ActorWeights, statistics: Any = None) -> float:
    interface = policy.interface
    rows = np.random.default_rng(0).normal(actor.shift, 1 / actor.scale, (64, len(actor.shift))).astype(np.float32)
    parts = interface.unflatten(rows)
    space: Any = original.observation_space
    if isinstance(space, gymnasium.spaces.Dict):
        observations: Any = {key: part.reshape(-1, *space[key].shape or ()) for key, part in parts.items()}
    else:
        observations = rows.reshape(-1, *space.shape)
    wanted = original.predict(
        statistics.normalize_obs(observations) if statistics else observations, deterministic=True
    )
    return float(np.abs((policy.act(parts) - wanted[0]).reshape(64, -1) / interface.scaling()[0]).max())


def to_sb3(policy: Policy, env: gymnasium.Env) -> sb3.SAC | sb3.TD3:
    """A stock model with this actor and untrained critics. Features and normalisation become part of its layers."""
    actor, algo = read_actor(policy.content), validate(policy.card.settings).algo
    if policy.card.squash != "tanh" or actor.mean_bound < math.inf:
        raise Refused("this policy was imported from on-policy training or gSDE, and cannot be exported: use its zip")
    scaled: Layer = (actor.feature_map * actor.scale, -actor.shift * actor.scale)
    (weights, biases), *layers = actor.layers
    if algo.normalize and actor.activation == "relu":  # clip(x) is relu(x + c) - relu(x - c) - c
        clipping = np.hstack([scaled[0]] * 2), np.hstack([scaled[1] + CLIP, scaled[1] - CLIP])
        layers = [clipping, (np.vstack([weights, -weights]), biases - CLIP * weights.sum(axis=0)), *layers]
    else:
        layers = [(scaled[0] @ weights, scaled[1] @ weights + biases), *layers]
    size, (weights, biases) = policy.interface.action_size, layers.pop()
    architecture = {"pi": [len(part) for _, part in layers], "qf": algo.networks.net_arch.qf}
    layers += [(weights[:, at : at + size], biases[at : at + size]) for at in range(0, len(biases), size)]

    kind = "MultiInputPolicy" if isinstance(env.observation_space, gymnasium.spaces.Dict) else "MlpPolicy"
    options = {"net_arch": architecture, "activation_fn": MODULES[actor.activation]}
    model = (sb3.SAC if algo.stochastic else sb3.TD3)(kind, env, policy_kwargs=options, device="cpu")
    for linear, (weights, biases) in zip(_actor_of(model.policy)[0], layers, strict=True):
        linear.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(biases)})
    if isinstance(model, sb3.TD3):
        model.actor_target.load_state_dict(model.actor.state_dict())
    return model
