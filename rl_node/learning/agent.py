"""The one gradient step, for every algorithm.

DDPG is TD3 with one critic and no smoothing. CLAC and MIRL are SAC with log p(a) taken from log π(a|s).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rl_node.config.policy_kwargs import Activation, OptimizerKwargs
from rl_node.learning.adam import Adam
from rl_node.learning.backend import Array, Backend
from rl_node.learning.network import Network

LOG_SPREAD = (-20.0, 2.0)
SQUASH_EPSILON = 1e-6
MARGINAL_RATE, LEAST_VARIANCE = 0.01, 1e-4
HALF_LOG_TAU = 0.5 * math.log(2 * math.pi)


class Batch(NamedTuple):
    inputs: Array
    actions: Array  # from -1 to 1
    rewards: Array  # (batch, 1)
    next_inputs: Array
    discounts: Array  # (batch, 1); 0 after a terminal state
    noise: Array  # (2, batch, actions), standard normal: for the next action, then for the actor's own
    imitation: Array = None  # (batch, 1): weight of half the squared distance from the action taken
    rest: Array = None  # (batch, actions): weight of half the squared action


@dataclass
class Rules:
    """With only the first two given, these are SB3's for SAC."""

    learning_rate: float
    tau: float
    policy_delay: int = 1
    target_entropy: float | None = None  # None keeps the entropy coefficient as it is
    target_noise: float = 0.2  # TD3 smooths its target action with this deviation,
    target_noise_clip: float = 0.5  # up to this
    bounds: tuple[float, float] | None = None  # possible returns; selects the `bounded` backup
    anchor: float = 0.0  # weight of half the squared distance from the first actor's action
    smoothness: float = 0.0  # weight of half the squared change from one action to the next
    information: bool = False  # penalise what the action says about the state, instead of rewarding entropy
    max_grad_norm: float | None = None


class Agent:
    def __init__(
        self,
        backend: Backend,
        stochastic: bool,
        actor_sizes: list[int],
        critic_sizes: list[int],
        critics: int = 2,
        activation: Activation = "relu",
        optimiser: OptimizerKwargs | None = None,
    ) -> None:
        """Sizes run from the inputs through the hidden layers; `actor_sizes` ends with the number of actions."""
        self.backend, self.stochastic, self._xp = backend, stochastic, backend.xp
        self.action_size = actor_sizes[-1]
        self.actor = Network(
            backend, [*actor_sizes[:-1], self.action_size * (1 + stochastic)], 1, activation, optimiser
        )
        self.first_actor = Network(backend, self.actor.sizes, 1, activation)  # of a warm start
        critic_sizes = [critic_sizes[0] + self.action_size, *critic_sizes[1:], 1]
        self.critics = Network(backend, critic_sizes, critics, activation, optimiser)
        self.marginal = backend.put([[0.0] * self.action_size, [1 / 3] * self.action_size])  # p(a): mean, variance
        self.log_alpha, self.alpha_adam = backend.zeros(1), Adam(backend, 1)
        self.updates = 0
        self.actor_from = 0  # updates during which only the critics learn
        self._errors: Array = None
        self._actor_losses: Array = None

    def update(self, batch: Batch, rules: Rules) -> None:
        alpha = self._xp.exp(self.log_alpha)
        self._update_critics(batch, rules, alpha)
        self.updates += 1
        if self.updates % rules.policy_delay == 0:
            if self.updates > self.actor_from:
                self._update_actor(batch, rules, alpha)
            self.critics.follow(rules.tau)
            if not self.stochastic:
                self.actor.follow(rules.tau)

    def losses(self) -> dict[str, float]:
        """Of the latest update."""
        if self._errors is None:
            return {}
        arrays = {
            "critic_loss": self._errors**2,
            "actor_loss": self._actor_losses,
            "q_mean": self._values,
            "entropy_coefficient": self._xp.exp(self.log_alpha) if self.stochastic else None,
        }
        return {name: float(array.mean()) for name, array in arrays.items() if array is not None}

    def _update_critics(self, batch: Batch, rules: Rules, alpha: Array) -> None:
        xp = self._xp
        outputs = self.actor.forward(batch.next_inputs, target=not self.stochastic)[0]
        if rules.smoothness:
            self._next_actions = xp.tanh(outputs[:, : self.action_size])
        if self.stochastic:
            actions, log_spread, _ = self._sample(outputs, batch.noise[0])
        else:
            smoothing = (batch.noise[0] * rules.target_noise).clip(-rules.target_noise_clip, rules.target_noise_clip)
            actions = (xp.tanh(outputs) + smoothing).clip(-1, 1)
        values = self.critics.forward(xp.concatenate((batch.next_inputs, actions), 1), target=True)
        future = values.mean(0) if rules.bounds else xp.amin(values, 0)
        if self.stochastic and not rules.bounds:
            future -= alpha * self._log_probability(actions, log_spread, batch.noise[0], rules)
        self._values = batch.rewards + batch.discounts * future
        if rules.bounds:
            self._values = self._values.clip(*rules.bounds)
        self._errors = self.critics.forward(xp.concatenate((batch.inputs, batch.actions), 1)) - self._values
        scale = (1 if self.stochastic else 2) / len(batch.inputs)  # SB3 halves SAC's loss, and not TD3's
        self.critics.learn(self._errors * scale, rules.learning_rate, rules.max_grad_norm)

    def _update_actor(self, batch: Batch, rules: Rules, alpha: Array) -> None:
        xp, size = self._xp, len(batch.inputs)
        outputs = self.actor.forward(batch.inputs)[0]
        if self.stochastic:
            actions, log_spread, deviation = self._sample(outputs, batch.noise[1])
        else:
            actions = xp.tanh(outputs)
        judges = None if self.stochastic or rules.bounds else 1
        values = self.critics.forward(xp.concatenate((batch.inputs, actions), 1), members=judges)
        shares = xp.ones_like(values) if rules.bounds else xp.ones_like(values) * (values == xp.amin(values, 0))
        shares /= shares.sum(0)
        self._actor_losses = -(values * shares).sum(0)

        slope = 1 - actions * actions  # of tanh
        gradient = self.critics.input_gradient(-shares, batch.inputs.shape[1])
        mean_action = xp.tanh(outputs[:, : self.action_size]) if self.stochastic else actions
        if rules.anchor:
            first = self.first_actor.forward(batch.inputs)[0, :, : self.action_size]
            gradient += rules.anchor * (mean_action - xp.tanh(first))
        if rules.smoothness:
            gradient += rules.smoothness * (mean_action - self._next_actions)
        if batch.imitation is not None:
            gradient += batch.imitation * (mean_action - batch.actions)
        if batch.rest is not None:
            gradient += batch.rest * mean_action
        if rules.information:
            gradient += alpha * (actions - self.marginal[0]) / self.marginal[1]
        gradient *= slope
        if self.stochastic:
            log_probability = self._log_probability(actions, log_spread, batch.noise[1], rules)
            self._actor_losses += alpha * log_probability
            gradient += alpha * 2 * actions * slope / (slope + SQUASH_EPSILON)
            unclipped = log_spread == outputs[:, self.action_size :]
            gradient = xp.concatenate((gradient, (gradient * deviation - alpha) * unclipped), 1)
            if rules.target_entropy is not None:
                surplus = -(log_probability.mean(0) + rules.target_entropy)
                self.alpha_adam.step(self.log_alpha, surplus, rules.learning_rate)
        self.actor.learn(gradient[None] / size, rules.learning_rate, rules.max_grad_norm)
        if rules.information:
            moments = xp.stack((actions.mean(0), ((actions - self.marginal[0]) ** 2).mean(0) + LEAST_VARIANCE))
            self.marginal += MARGINAL_RATE * (moments - self.marginal)

    def disturbance(self, inputs: Array, noise: Array) -> float:
        """How far, as a root mean square, the actions move when the actor's weights do so by `noise`."""
        weights, actions = self.actor.parameters + 0, self._xp.tanh(self.actor.forward(inputs))
        self.actor.parameters += noise
        change = self._xp.tanh(self.actor.forward(inputs)) - actions
        self.actor.parameters[:] = weights
        return math.sqrt((change * change).mean())

    def _sample(self, outputs: Array, noise: Array) -> tuple[Array, Array, Array]:
        log_spread = outputs[:, self.action_size :].clip(*LOG_SPREAD)
        deviation = self._xp.exp(log_spread) * noise
        return self._xp.tanh(outputs[:, : self.action_size] + deviation), log_spread, deviation

    def _log_probability(self, actions: Array, log_spread: Array, noise: Array, rules: Rules) -> Array:
        terms = 0.5 * noise * noise + log_spread + self._xp.log(1 - actions * actions + SQUASH_EPSILON)
        if rules.information:
            mean, variance = self.marginal
            terms -= 0.5 * ((actions - mean) ** 2 / variance + self._xp.log(variance)) + HALF_LOG_TAU
        return -(terms.sum(1)[:, None] + HALF_LOG_TAU * self.action_size)

    def _parts(self) -> tuple[dict[str, Array], dict[str, Adam]]:
        arrays = {"log_alpha": self.log_alpha, "first_actor": self.first_actor.parameters, "marginal": self.marginal}
        optimisers = {"log_alpha": self.alpha_adam, "actor": self.actor.adam, "critics": self.critics.adam}
        for name, network in (("actor", self.actor), ("critics", self.critics)):
            arrays |= {name: network.parameters, f"{name}.target": network.target}
        for name, adam in optimisers.items():
            arrays |= {f"{name}.adam_mean": adam.mean, f"{name}.adam_square": adam.square}
        return arrays, optimisers

    def state(self) -> dict[str, np.ndarray]:
        arrays, optimisers = self._parts()
        counts = {f"{name}.adam_count": adam.count for name, adam in optimisers.items()}
        counts |= {"updates": self.updates, "actor_from": self.actor_from}
        return {name: self.backend.get(a) for name, a in arrays.items()} | {k: np.array([n]) for k, n in counts.items()}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        arrays, optimisers = self._parts()
        for name, array in arrays.items():
            array[:] = self.backend.put(state[name])
        for name, adam in optimisers.items():
            adam.count = state[f"{name}.adam_count"].item()
        self.updates, self.actor_from = state["updates"].item(), state["actor_from"].item()
