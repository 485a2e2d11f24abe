"""The replay buffer, with hindsight relabelling. It is a function of the episode log, so it is never saved."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rl_node.config.schema import AlgoSettings
from rl_node.episode import Actor, Episode
from rl_node.errors import Refused
from rl_node.interface import Interface

Reward = Callable[[np.ndarray, np.ndarray], np.ndarray]

CANDIDATES = 3  # drawn for each sample, when some are to be filtered out
MET_KEPT = 0.05  # share that the filter keeps of the samples whose goal is already met


class Samples(NamedTuple):
    pairs: np.ndarray  # (2, count, observation size): before and after
    actions: np.ndarray
    rewards: np.ndarray
    terminal: np.ndarray
    exemplary: np.ndarray  # whether the action is worth imitating

    @classmethod
    def shuffled(cls, parts: Sequence["Samples"], rng: np.random.Generator) -> "Samples":
        pairs, *others = zip(*parts, strict=True)
        order = rng.permutation(sum(map(len, others[0])))
        return cls(np.concatenate(pairs, 1)[:, order], *(np.concatenate(part)[order] for part in others))


class Replay:
    """A ring of the newest steps. Memory is taken only as it fills."""

    def __init__(self, interface: Interface, algo: AlgoSettings, reward: Reward | None, shown: bool = False) -> None:
        """`shown`: it holds demonstrations."""
        self._shown = shown
        self._algo, self._reward, self._slices, self._capacity = algo, reward, interface.slices, algo.buffer_size
        capacity = algo.buffer_size
        try:
            self._pairs = np.zeros((2, capacity, interface.observation_size), np.float32)
            self._actions = np.zeros((capacity, interface.action_size), np.float32)
        except MemoryError:
            raise Refused(f"algo.buffer_size={capacity} needs more memory than this machine has") from None
        self._achieved = np.zeros((2, capacity, interface.sizes["achieved_goal"] if reward else 0), np.float32)
        self._rewards = np.zeros(capacity, np.float32)
        self._failed = np.zeros(capacity, bool)  # terminal whatever the goal
        self._terminal = np.zeros(capacity, bool)
        self._overloaded, self._exemplary = np.zeros((2, capacity), bool)
        self._steps_left = np.zeros(capacity, np.int32)  # in the step's episode
        self._eventful = np.zeros(capacity, bool)
        self.clear()

    def clear(self) -> None:
        self._added = 0
        self.reward_range = (0.0, 0.0)
        self._met_reward = np.inf  # for a goal that is exactly where the achieved goal is
        self._ending_reward = np.inf  # the least with which success has ended an episode

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, episode: Episode) -> None:
        count = min(episode.steps, self._capacity)
        if not count:
            return
        rows = (self._added + np.arange(count)) % self._capacity
        observations = episode.observations[-count - 1 :]
        self._added += count
        self._pairs[0, rows], self._pairs[1, rows] = observations[:-1], observations[1:]
        self._actions[rows], self._rewards[rows] = episode.actions[-count:], episode.rewards[-count:]
        self._steps_left[rows] = np.arange(count - 1, -1, -1)
        self._terminal[rows] = self._failed[rows] = self._overloaded[rows] = False
        self._overloaded[rows[-1]] = episode.overloaded
        if self._shown:
            actors = episode.actors[-count:]
            self._exemplary[rows] = (actors == Actor.PERSON) | (bool(episode.success) & (actors != Actor.RANDOM))
        self._terminal[rows[-1]] = episode.terminated
        self._failed[rows[-1]] = episode.terminated and not episode.success
        low, high = float(episode.rewards.min()), float(episode.rewards.max())
        if self._reward:
            achieved = observations[:, self._slices["achieved_goal"]]
            self._achieved[0, rows], self._achieved[1, rows] = achieved[:-1], achieved[1:]
            # Doubling the rest of the way makes half the goal's tolerance count as movement.
            rewards = self._reward(achieved, 2 * achieved[-1] - achieved)
            self._met_reward = float(rewards[-1])
            self._eventful[rows] = rewards[:-1] < self._met_reward
            self._eventful[rows[-1]] |= episode.overloaded
            high = max(high, self._met_reward)
            if episode.terminated and episode.success:
                self._ending_reward = min(self._ending_reward, float(episode.rewards[-1]))
        self.reward_range = (min(self.reward_range[0], low), max(self.reward_range[1], high))
        self._eventful_rows: np.ndarray | None = None

    def at_goal(self, samples: Samples) -> np.ndarray:
        """Whether each sample's goal is met both before and after its action."""
        assert self._reward
        achieved, goals = (samples.pairs[0, :, self._slices[key]] for key in ("achieved_goal", "desired_goal"))
        return np.minimum(self._reward(achieved, goals), samples.rewards) >= self._met_reward

    def steps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """All that is stored: observations before and after, and actions."""
        return self._pairs[0, : len(self)], self._pairs[1, : len(self)], self._actions[: len(self)]

    def sample(self, count: int, rng: np.random.Generator) -> Samples:
        """A step that ran into the force limit is worth the worst reward for ever, whatever the goal."""
        rows, pairs, rewards, terminal = self._sample(count, rng)
        if (overloaded := self._overloaded[rows]).any():
            rewards[overloaded], terminal[overloaded] = self.reward_range[0] / (1 - (self._algo.gamma or 0)), True
        return Samples(pairs, self._actions.take(rows, 0), rewards, terminal, self._exemplary[rows])

    def _sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Rows, with their observations, rewards and ends under the goals that were drawn."""
        if not self._reward:
            rows = rng.integers(len(self), size=count)
            return rows, self._pairs.take(rows, 1), self._rewards[rows], self._terminal[rows]
        rows, goals, relabelled = self._draw(count * (CANDIDATES if self._algo.filter else 1), rng)
        if self._algo.filter:  # a goal that is met before the action teaches next to nothing
            met = self._reward(self._achieved[0].take(rows, 0), goals) >= self._met_reward
            kept = np.flatnonzero(~met | self._overloaded[rows] | (rng.random(len(rows)) < MET_KEPT))
            kept = np.resize(kept, count) if len(kept) else np.arange(count)
            rows, goals, relabelled = rows[kept], goals[kept], relabelled[kept]
        pairs = self._pairs.take(rows, 1)
        pairs[:, :, self._slices["desired_goal"]] = goals
        rewards = self._reward(self._achieved[1].take(rows, 0), goals)
        terminal = self._failed[rows] | (rewards >= self._ending_reward)
        rewards = np.where(relabelled, rewards, self._rewards[rows])
        return rows, pairs, rewards, np.where(relabelled, terminal, self._terminal[rows])

    def _draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Steps, a goal for each, and whether that goal is one achieved later in the step's episode."""
        rows = rng.integers(len(self), size=count)
        if self._eventful_rows is None:
            self._eventful_rows = np.flatnonzero(self._eventful[: len(self)])
        if len(self._eventful_rows):
            focused = self._eventful_rows[rng.integers(len(self._eventful_rows), size=count)]
            rows = np.where(rng.random(count) < self._algo.focus, focused, rows)
        later = rows + (rng.random(count) * (self._steps_left[rows] + 1)).astype(int)
        goals = self._achieved[1].take(later, 0, mode="wrap")
        relabelled = rng.random(count) < self._algo.relabel
        goals[~relabelled] = self._pairs[0, rows[~relabelled], self._slices["desired_goal"]]
        return rows, goals, relabelled
