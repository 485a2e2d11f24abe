"""Takes episodes in, and gives policies and checkpoints out. It knows no task by name."""

import math
from collections.abc import Callable

import gymnasium
import numpy as np

from rl_node.approach import Approach
from rl_node.config import Settings
from rl_node.control import Arm
from rl_node.env import attribute
from rl_node.episode import Actor, Episode
from rl_node.errors import Refused, RlNodeError
from rl_node.interface import Interface
from rl_node.learning.agent import Agent, Batch, Rules
from rl_node.learning.backend import Backend
from rl_node.learning.export import ActorWeights, export
from rl_node.learning.features import CLIP, Mirrors, Normaliser, emphasis, feature_map
from rl_node.learning.replay import Replay, Reward, Samples
from rl_node.policy import CARRIED, SHAPE, Card
from rl_node.seeds import Stream, generator
from rl_node.tasks import Hints

NEWER_THAN_FORMAT_1 = ("normaliser.emphasis", "marginal", "parameter_noise")
FIRST_PARAMETER_NOISE, PARAMETER_NOISE_STEP = 0.05, 1.01
SURVEY_STEPS = (50, 200)  # least and most in which to find what the actions move
SAMPLES_AT_ONCE = 4096  # sampling costs as much as a small update unless it is done in bulk
CUDA_FROM = 2e8  # weights of a critic times the batch size, above which `auto` takes a GPU
ANCHOR = 0.02  # pull of a warm start's first actor, as a share of the range of the returns
ANCHOR_FADE = 2000  # own steps at which it has halved
IMITATION_FADE = 1000  # own steps at which the pull of demonstrated actions has halved
INHERITED_FADE = 300  # own steps at which inherited ones make up half of a batch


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
    work = sum(width**2 for width in settings.algo.networks.net_arch.qf[1:]) * (settings.algo.batch_size or 0)
    cpu = Backend(second_core=not settings.real_time)  # an arm's commands need one to themselves
    if settings.device == "cpu" or (settings.device == "auto" and work < CUDA_FROM):
        return cpu
    import torch

    if settings.device == "cuda" and not torch.cuda.is_available():
        raise Refused(f"device=cuda, but torch {torch.__version__} finds no GPU")
    return Backend("cuda") if torch.cuda.is_available() else cpu


class Learner:
    def __init__(self, settings: Settings, env: gymnasium.Env, arm: Arm | None) -> None:
        self._settings, self._algo, self._arm = settings, (algo := settings.algo), arm
        self._carried = settings.flat(*CARRIED, *SHAPE)
        self.interface = interface = Interface.of(env)
        self.hints: Hints = (attribute(env, "hints") if interface.has_goals else None) or Hints()
        reward = _goal_reward(env, interface) if algo.relabel else None
        self.replay, self.inherited = Replay(interface, algo, reward), Replay(interface, algo, reward)
        self.demos = Replay(interface, algo, reward, shown=True)
        self._mirrors = Mirrors(interface, self.hints) if algo.mirror and self.hints.mirrors else None
        self._feature_map = feature_map(interface, self.hints, algo)
        self._normaliser = Normaliser(self._feature_map.shape[1])
        self._rest = np.isin(range(interface.action_size), self.hints.motions) * (algo.rest if reward else 0)
        self.approach: Approach | None = None
        self.survey_steps = int(np.clip(algo.learning_starts or 0, *SURVEY_STEPS))
        self._surveyed = not (algo.approach and reward) or self.hints != Hints()

        inputs, networks = self._feature_map.shape[1], algo.networks
        actor, critic = [inputs, *networks.net_arch.pi, interface.action_size], [inputs, *networks.net_arch.qf]
        options = networks.n_critics, networks.activation_fn, networks.optimizer_kwargs
        self.agent = Agent(_backend(settings), algo.stochastic, actor, critic, *options)
        self._parameter_noise = FIRST_PARAMETER_NOISE
        rng = generator(settings.seed, Stream.WEIGHTS)
        self.agent.actor.randomise(rng)
        self.agent.critics.randomise(rng)
        self.agent.log_alpha += math.log(algo.entropy_start)

    def add(self, episode: Episode) -> None:
        """Take in the run's next episode. Where a person steered, it is a demonstration too."""
        self.replay.add(episode)
        edges = np.flatnonzero(np.diff(episode.actors == Actor.PERSON, prepend=False, append=False))
        for start, stop in edges.reshape(-1, 2):
            self.demos.add(episode.part(start, stop))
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
        pairs, actions, rewards, terminal, exemplary = samples = self._sample(count * algo.batch_size, rng)
        inputs = pairs @ self._feature_map
        if algo.normalize:
            self._normaliser.observe(inputs[0, : algo.batch_size])
            self._normaliser.apply(inputs)
        columns = {"inputs": inputs[0], "actions": actions, "rewards": rewards, "next_inputs": inputs[1]}
        columns["discounts"] = algo.gamma * ~terminal
        if len(self.demos) and algo.imitation:
            weight = algo.imitation / (1 - algo.gamma) * IMITATION_FADE / (IMITATION_FADE + len(self.replay))
            columns["imitation"] = weight * exemplary
        if self._rest.any():
            columns["rest"] = self.replay.at_goal(samples)[:, None] * self._rest / (1 - algo.gamma)
        put = agent.backend.put
        batches = {name: put(column).reshape(count, algo.batch_size, -1) for name, column in columns.items()}
        batches["noise"] = put(rng.standard_normal((count, 2, algo.batch_size, agent.action_size), np.float32))
        rules = self._rules()
        if algo.name == "mirl":
            agent.log_alpha[:] = math.log(algo.entropy_start / (1 + agent.updates / algo.schedule_updates))
        with np.errstate(all="ignore"):  # `state` reports what has gone non-finite
            for index in range(count):
                agent.update(Batch(**{name: column[index] for name, column in batches.items()}), rules)
            if algo.noise == "parameter":  # adapt it, so that it moves the actions as much as action noise would
                trial = put(rng.normal(0, self._parameter_noise, len(agent.actor.parameters)))
                too_small = agent.disturbance(batches["inputs"][0], trial) < algo.noise_sigma
                self._parameter_noise *= PARAMETER_NOISE_STEP ** (1 if too_small else -1)

    def _rules(self) -> Rules:
        algo, train = self._algo, self._settings.train
        horizon, information = 1 / (1 - (algo.gamma or 0)), algo.name in ("clac", "mirl")
        returns = horizon * np.ravel([replay.reward_range for replay in (self.replay, self.inherited, self.demos)])
        target = -algo.information_target if information else algo.entropy_target
        adapting = train.init_from and train.init_mode == "adapt"
        return Rules(
            algo.learning_rate,
            algo.tau,
            algo.policy_delay,
            target_entropy=target * self.agent.action_size if algo.entropy_tuned and algo.name != "mirl" else None,
            target_noise=0.0 if algo.name == "ddpg" else Rules.target_noise,
            bounds=(float(returns.min()), float(returns.max())) if algo.backup == "bounded" else None,
            anchor=ANCHOR * horizon * ANCHOR_FADE / (ANCHOR_FADE + len(self.replay)) if adapting else 0.0,
            smoothness=algo.smoothness,
            information=information,
            max_grad_norm=algo.max_grad_norm,
        )

    def _sample(self, count: int, rng: np.random.Generator) -> Samples:
        """Demonstrations are half. Inherited steps come from other dynamics, so they give way to the run's own."""
        shown = count // 2 if len(self.demos) else 0
        share = INHERITED_FADE / (INHERITED_FADE + len(self.replay)) if len(self.inherited) else 0.0
        inherited = round(share * (count - shown))
        counts = ((self.inherited, inherited), (self.replay, count - shown - inherited), (self.demos, shown))
        parts = [replay.sample(number, rng) for replay, number in counts if number]
        samples = Samples.shuffled(parts, rng) if len(parts) > 1 else parts[0]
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
        if self._algo.noise == "parameter":
            card = card.model_copy(update={"parameter_noise": self._parameter_noise})
        activation = self._algo.networks.activation_fn
        return export(
            ActorWeights(self._feature_map, *self._normaliser.shift_and_scale(), layers, activation),
            card,
            clip=CLIP if self._algo.normalize else math.inf,
            spread=None if self.agent.stochastic else self._algo.noise_sigma,
        )

    def critic(self) -> tuple[Callable[[np.ndarray], np.ndarray], Callable[[np.ndarray, np.ndarray], np.ndarray]]:
        """Functions that can be sent to a worker: the inputs for flat observations, and their value with actions."""
        features, normaliser, critics = self._feature_map, self._normaliser, self.agent.critics

        def inputs(rows: np.ndarray) -> np.ndarray:
            normaliser.apply(result := rows @ features)
            return result

        return inputs, lambda rows, actions: critics.forward(np.hstack([inputs(rows), actions])).mean(0)[:, 0]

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
        state = self.agent.state() | normaliser | {"parameter_noise": np.array([self._parameter_noise])}
        if not all(np.isfinite(array).all() for array in state.values()):
            raise RlNodeError(
                f"the loss became non-finite by update {self.agent.updates}. The run is intact: "
                "resume with a lower algo.learning_rate, or check the size of the rewards"
            )
        return state

    def restore(self, state: dict[str, np.ndarray]) -> None:
        own = self.state()
        state = {name: own[name] for name in NEWER_THAN_FORMAT_1} | state
        shapes = {name: array.shape for name, array in state.items()}
        if shapes != {name: array.shape for name, array in own.items()}:
            raise Refused("the checkpoint's networks do not fit this env's observations and actions")
        self.agent.restore(state)
        normaliser, self._parameter_noise = self._normaliser, state["parameter_noise"].item()
        for name in ("mean", "variance", "emphasis"):
            setattr(normaliser, name, state[f"normaliser.{name}"].copy())
        normaliser.count = state["normaliser.count"].item()
