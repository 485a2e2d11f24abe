"""Takes episodes in, and gives policies and checkpoints out. It knows no task by name."""

import math
from typing import Any

import gymnasium
import numpy as np

from rl_node.approach import Approach
from rl_node.config import Settings
from rl_node.control import Arm
from rl_node.episode import Episode
from rl_node.errors import Refused, RlNodeError
from rl_node.interface import Interface
from rl_node.learning.agent import Agent, Batch, Rules
from rl_node.learning.export import ActorWeights, export
from rl_node.learning.features import CLIP, Mirrors, Normaliser, emphasis, feature_map
from rl_node.learning.network import Backend
from rl_node.learning.replay import Replay, Reward, Samples
from rl_node.policy import CARRIED, Card
from rl_node.seeds import Stream, generator
from rl_node.tasks import Hints

SHAPE = ("algo.name", "algo.net_arch", "algo.normalize", "algo.differences", "algo.features")
SURVEY_STEPS = (50, 200)  # least and most in which to find what the actions move
SAMPLES_AT_ONCE = 4096  # sampling costs as much as a small update unless it is done in bulk
CUDA_FROM = 2e8  # weights of a critic times the batch size, above which `auto` takes a GPU
ANCHOR = 0.02  # pull of a warm start's first actor, as a share of the range of the returns
ANCHOR_FADE = 2000  # own steps at which it has halved
INHERITED_FADE = 300  # own steps at which inherited ones make up half of a batch


def attribute(env: gymnasium.Env, name: str) -> Any:
    try:
        return env.get_wrapper_attr(name)
    except AttributeError:
        return None


def _goal_reward(env: gymnasium.Env, interface: Interface) -> Reward | None:
    compute_reward = attribute(env, "compute_reward")
    if not (interface.has_goals and compute_reward):
        return None

    def reward(achieved: np.ndarray, goals: np.ndarray) -> np.ndarray:
        return np.asarray(compute_reward(achieved, goals, np.broadcast_to(np.array({}), len(goals))), np.float32)

    try:
        probe = np.zeros((5, interface.sizes["achieved_goal"]), np.float32)
        fault = "" if reward(probe, probe).shape == (5,) else "it does not give one reward for each goal"
    except Exception as error:
        fault = repr(error)
    if fault:
        raise Refused(f"relabelling calls compute_reward on batches with empty infos, but {fault}. Set algo.relabel=0")
    return reward


def _backend(settings: Settings) -> Backend:
    work = sum(width**2 for width in settings.algo.net_arch[1:]) * (settings.algo.batch_size or 0)
    if settings.device == "cpu" or (settings.device == "auto" and work < CUDA_FROM):
        return Backend()
    import torch

    if settings.device == "cuda" and not torch.cuda.is_available():
        raise Refused(f"device=cuda, but torch {torch.__version__} finds no GPU")
    return Backend("cuda" if torch.cuda.is_available() else None)


class Learner:
    def __init__(self, settings: Settings, env: gymnasium.Env, arm: Arm | None) -> None:
        self._settings, self._algo, self._arm = settings, (algo := settings.algo), arm
        self._carried = settings.flat(*CARRIED, *SHAPE)
        self.interface = interface = Interface.of(env)
        self.hints: Hints = (attribute(env, "hints") if interface.has_goals else None) or Hints()
        reward = _goal_reward(env, interface) if algo.relabel else None
        self.replay, self.inherited = Replay(interface, algo, reward), Replay(interface, algo, reward)
        self._mirrors = Mirrors(interface, self.hints) if algo.mirror and self.hints.mirrors else None
        self._feature_map = feature_map(interface, self.hints, algo)
        self._normaliser = Normaliser(self._feature_map.shape[1])
        self.approach: Approach | None = None
        self.survey_steps = int(np.clip(algo.learning_starts or 0, *SURVEY_STEPS))
        self._surveyed = not (algo.approach and reward) or self.hints != Hints()

        sizes = [self._feature_map.shape[1], *algo.net_arch]
        self.agent = Agent(_backend(settings), algo.name == "sac", [*sizes, interface.action_size], sizes)
        rng = generator(settings.seed, Stream.WEIGHTS)
        self.agent.actor.randomise(rng)
        self.agent.critics.randomise(rng)
        self.agent.log_alpha += math.log(algo.entropy_start)

    def add(self, episode: Episode) -> None:
        """Take in the run's next episode."""
        self.replay.add(episode)
        if not self._surveyed and episode.total_steps >= self.survey_steps:
            self._surveyed, self.approach = True, Approach.find(self.interface, *self.replay.steps())
            if self.approach and self._algo.differences and self._algo.normalize and not self._normaliser.count:
                self._normaliser.emphasis = emphasis(self._feature_map, self.interface, self.approach.columns)

    def learn(self, most: int) -> None:
        """Make some updates, at most `most`. Their randomness follows from the seed and the updates so far."""
        algo, agent = self._algo, self.agent
        assert algo.gamma is not None and algo.batch_size
        count = min(most, max(SAMPLES_AT_ONCE // algo.batch_size, 1))
        rng = generator(self._settings.seed, Stream.UPDATES, agent.updates)
        pairs, actions, rewards, terminal = self._sample(count * algo.batch_size, rng)
        inputs = pairs @ self._feature_map
        if algo.normalize:
            self._normaliser.observe(inputs[0, : algo.batch_size])
            self._normaliser.apply(inputs)
        columns = (inputs[0], actions, rewards, inputs[1], algo.gamma * ~terminal)
        batches = [agent.backend.put(column).reshape(count, algo.batch_size, -1) for column in columns]
        noise = agent.backend.put(rng.standard_normal((count, 2, algo.batch_size, agent.action_size), np.float32))
        low, high = np.ravel([self.replay.reward_range, self.inherited.reward_range]).reshape(2, 2).T / (1 - algo.gamma)
        anchor = ANCHOR / (1 - algo.gamma) * ANCHOR_FADE / (ANCHOR_FADE + len(self.replay))
        rules = Rules(
            algo.learning_rate,
            algo.tau,
            algo.policy_delay,
            target_entropy=algo.entropy_target * agent.action_size,
            bounds=(float(low.min()), float(high.max())) if algo.backup == "bounded" else None,
            anchor=anchor if self._settings.train.init_from else 0.0,
        )
        with np.errstate(all="ignore"):  # `state` reports what has gone non-finite
            for batch in zip(*batches, noise, strict=True):
                agent.update(Batch(*batch), rules)

    def _sample(self, count: int, rng: np.random.Generator) -> Samples:
        """Inherited steps come from other dynamics, so they give way as the run gathers its own."""
        own = len(self.replay)
        share = INHERITED_FADE / (INHERITED_FADE + own) if len(self.inherited) else 0.0
        if inherited := round(share * count):
            parts = [self.inherited.sample(inherited, rng)]
            parts += [self.replay.sample(count - inherited, rng)] if inherited < count else []
            order, (pairs, *others) = rng.permutation(count), zip(*parts, strict=True)
            samples = Samples(np.concatenate(pairs, 1)[:, order], *(np.concatenate(part)[order] for part in others))
        else:
            samples = self.replay.sample(count, rng)
        if self._mirrors:
            self._mirrors.flip(samples.pairs, samples.actions, rng)
        return samples

    def policy(self, steps: int) -> bytes:
        """The actor as a policy file."""
        actor = self.agent.actor
        layers = [
            (weights[0], biases[0, 0]) for weights, biases in actor.layers(self.agent.backend.get(actor.parameters))
        ]
        card = Card(steps=steps, interface=self.interface, settings=self._carried, arm=self._arm)
        return export(
            ActorWeights(self._feature_map, *self._normaliser.shift_and_scale(), layers),
            card,
            clip=CLIP if self._algo.normalize else math.inf,
            spread=None if self.agent.stochastic else self._algo.noise_sigma,
        )

    def adopt(self, actor: ActorWeights) -> None:
        """Take over a policy's weights, and the normalisation that they expect."""
        if not np.array_equal(actor.feature_map, self._feature_map):
            raise Refused("train.init_from: that policy reads other features of the observation than this run")
        network = self.agent.actor
        network.parameters[:] = self.agent.backend.put(np.concatenate(sum(actor.layers, ()), axis=None))
        network.target[:] = self.agent.first_actor.parameters[:] = network.parameters
        self._normaliser.freeze_at(actor.shift, actor.scale)

    def release_normaliser(self) -> None:
        """Let the adopted statistics give way to this run's. Only an actor with trained critics survives that."""
        self._normaliser.count = 1

    def state(self) -> dict[str, np.ndarray]:
        """A copy of all that has been learnt. Raises if any of it is not finite, so that it is never saved."""
        normaliser = {f"normaliser.{name}": np.array(value, ndmin=1) for name, value in vars(self._normaliser).items()}
        state = self.agent.state() | normaliser
        if not all(np.isfinite(array).all() for array in state.values()):
            raise RlNodeError(
                f"the loss became non-finite by update {self.agent.updates}. The run is intact: "
                "resume with a lower algo.learning_rate, or check the size of the rewards"
            )
        return state

    def restore(self, state: dict[str, np.ndarray]) -> None:
        state = {"normaliser.emphasis": np.ones_like(self._normaliser.mean)} | state  # format 1 has none
        shapes = {name: array.shape for name, array in state.items()}
        if shapes != {name: array.shape for name, array in self.state().items()}:
            raise Refused("the checkpoint's networks do not fit this env's observations and actions")
        self.agent.restore(state)
        normaliser = self._normaliser
        for name in ("mean", "variance", "emphasis"):
            setattr(normaliser, name, state[f"normaliser.{name}"].copy())
        normaliser.count = state["normaliser.count"].item()
