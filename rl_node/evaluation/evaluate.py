"""Plays policies on the same unseen goals, under one condition or several."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from rl_node.config import Flat, own_code, validate
from rl_node.episode import Episode
from rl_node.errors import Refused
from rl_node.policy import CARRIED, UNNAMED_ENV, Policy
from rl_node.rollout import Exploration
from rl_node.scores import Outcome, Score, submit_episodes
from rl_node.worker import Site, Worker

EPISODES_A_WORKER = 20  # fewer do not repay its start-up
MAX_EPISODES = 1_000_000


@dataclass(frozen=True)
class Condition:
    label: str = ""
    settings: Flat = field(default_factory=dict)
    pruned: float = 0.0  # share of the weights that are set to zero


@dataclass(frozen=True)
class Evaluation:
    policy: str
    condition: str
    outcomes: list[Outcome]
    seconds: float

    @property
    def score(self) -> Score:
        return Score.of(self.outcomes)

    @property
    def steps_per_second(self) -> float:
        return sum(outcome.steps for outcome in self.outcomes) / self.seconds

    def facts(self) -> dict[str, Any]:
        named = {"policy": self.policy, "condition": self.condition}
        return named | asdict(self.score) | {"steps_per_second": round(self.steps_per_second)}


def site_for(policy: Policy, given: Flat, render_mode: str | None = None) -> Site:
    """The simulated scene that the policy was trained in, with the user's settings over it."""
    own_code.require_named(policy.trained_with(*CARRIED), given)
    if policy.card.arm:
        cell = policy.cell(given)
        cell.check_reach()
        return Site(cell.settings, cell.arm, render_mode)
    settings = policy.settings(given)
    if settings.env.id == UNNAMED_ENV:
        raise Refused("the policy was imported without its env: add env.id=ID")
    return Site(settings, None, render_mode)


def pruned(policy: Policy, share: float) -> Policy:
    """With that share of its weights, the smallest of all layers together, set to zero."""
    from rl_node.learning.export import with_weights

    def prune(layers: list[np.ndarray]) -> list[np.ndarray]:
        least = np.quantile(np.abs(np.concatenate(layers, axis=None)), share)
        return [layer * (np.abs(layer) > least) for layer in layers]

    return Policy(with_weights(policy.content, prune, biases=False), policy.path) if share else policy


def own_noise(policy: Policy) -> Exploration:
    return Exploration("sampled" if validate(policy.card.settings).algo.stochastic else "normal")


def seeds_from(seed: int, episodes: int) -> range:
    """Episode i is reset with `seed + i`, so a result is the same for any number of cores."""
    if not 1 <= episodes <= MAX_EPISODES or seed < 0:
        raise Refused(f"this needs 1 to {MAX_EPISODES:,} episodes, and a seed of at least 0")
    return range(seed, seed + episodes)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Trial:
    name: str
    condition: Condition
    policy: Policy
    site: Site


def evaluate(
    trials: Sequence[Trial],
    seeds: Sequence[int],
    sampled: bool = False,
    on_episode: Callable[[Trial, Episode], None] | None = None,
) -> Iterator[Evaluation]:
    """Trials in a row that share their settings share their workers."""

    def summarise(trial: Trial, episode: Episode) -> tuple[Outcome, Episode | None]:
        return Outcome.of(episode, trial.policy.interface), episode if on_episode else None

    workers, site = list[Worker](), None
    with ExitStack() as stack:
        for trial in trials:
            began = time.monotonic()
            if not site or (site.settings, site.arm) != (trial.site.settings, trial.site.arm):
                stack.close()
                site = trial.site
                count = 1 if site.settings.on_topics else min(cores(), -(-len(seeds) // EPISODES_A_WORKER))
                workers = [stack.enter_context(closing(site.start_worker())) for _ in range(count)]
            noise, outcomes = own_noise(trial.policy) if sampled else None, []
            futures = submit_episodes(workers, trial.policy.content, seeds, noise, partial(summarise, trial))[::-1]
            while futures:  # each is dropped once read, so that memory stays flat
                for outcome, episode in futures.pop().result():
                    outcomes.append(outcome)
                    if on_episode and episode:
                        on_episode(trial, episode)
            yield Evaluation(trial.name, trial.condition.label, outcomes, time.monotonic() - began)
