"""Plays a policy on many goals, and sums the episodes up."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from rl_node.episode import Actor, Episode
from rl_node.interface import Interface
from rl_node.rollout import Exploration
from rl_node.statistics import rate_interval
from rl_node.worker import Job, Worker

EPISODES_A_JOB = 25
WORST = 5


@dataclass(frozen=True)
class Outcome:
    seed: int
    total_reward: float
    success: bool | None
    ending: str
    steps: int
    action_change: float  # mean length of the change from one action to the next
    goal: list[float] | None = None
    distance: float | None = None  # from the goal, at the end

    @classmethod
    def of(cls, episode: Episode, interface: Interface | None = None) -> "Outcome":
        changes = np.linalg.norm(np.diff(episode.actions, axis=0), axis=1)
        goal = distance = None
        if interface and interface.has_goals and episode.steps:
            last = interface.unflatten(episode.observations[-1])
            goal = last["desired_goal"].tolist()
            distance = float(np.linalg.norm(last["desired_goal"] - last["achieved_goal"]))
        change = float(changes.mean()) if len(changes) else 0.0
        facts = episode.seed, episode.total_reward, episode.success, episode.ending, episode.steps
        return cls(*facts, change, goal, distance)

    @property
    def rank(self) -> tuple[bool, float, float]:
        return bool(self.success), self.total_reward, -(self.distance or 0)


@dataclass(frozen=True)
class Score:
    episodes: int
    success_rate: float | None  # None if the env does not say what success is
    return_mean: float
    return_std: float
    cut_short: int  # episodes that a fault or a stop ended
    success_interval: list[float] | None
    return_min: float
    return_max: float
    length_mean: float
    distance_mean: float | None
    action_change_mean: float
    worst: list[dict[str, Any]]

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "Score":
        returns, count = np.array([outcome.total_reward for outcome in outcomes]), len(outcomes)
        judged = any(outcome.success is not None for outcome in outcomes)
        successes = sum(bool(outcome.success) for outcome in outcomes)
        distances = [outcome.distance for outcome in outcomes if outcome.distance is not None]
        return cls(
            episodes=count,
            success_rate=successes / count if judged else None,
            return_mean=float(returns.mean()),
            return_std=float(returns.std()),
            cut_short=sum(bool(outcome.ending) for outcome in outcomes),
            success_interval=list(rate_interval(successes, count)) if judged else None,
            return_min=float(returns.min()),
            return_max=float(returns.max()),
            length_mean=float(np.mean([outcome.steps for outcome in outcomes])),
            distance_mean=float(np.mean(distances)) if distances else None,
            action_change_mean=float(np.mean([outcome.action_change for outcome in outcomes])),
            worst=[
                {"seed": o.seed, "return": o.total_reward, "success": o.success, "ending": o.ending}
                for o in sorted(outcomes, key=lambda outcome: outcome.rank)[:WORST]
            ],
        )

    @property
    def rank(self) -> tuple[float, float]:
        return self.success_rate or 0.0, self.return_mean

    def brief(self) -> dict[str, Any]:
        """What training records."""
        names = ("episodes", "success_rate", "return_mean", "return_std", "cut_short")
        return {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        success = "" if self.success_rate is None else f"success {self.success_rate:.0%}, "
        return f"{success}return {self.return_mean:.2f} ± {self.return_std:.2f} over {self.episodes} episodes"


def details_of(episodes: Sequence[Episode], steered: bool) -> dict[str, float]:
    """The mean, over all steps, of each number in the env's info; and the share of steps that a person steered."""
    details = {}
    for name in sorted({name for episode in episodes for name in episode.infos}):
        values = np.concatenate([episode.infos.get(name, []) for episode in episodes])
        if len(values := values[np.isfinite(values)]):
            details[f"info/{name}"] = float(values.mean())
    if steered and len(actors := np.concatenate([episode.actors for episode in episodes])):
        details["progress/steered_share"] = float((actors == Actor.PERSON).mean())
    return details


def submit_episodes(
    workers: Sequence[Worker],
    policy: bytes,
    seeds: Sequence[int],
    exploration: Exploration | None = None,
    summarise: Callable[[Episode], Any] = Outcome.of,
) -> list[Future]:
    """Spread the episodes over the workers. The futures give lists of their summaries, in the order of the seeds."""
    size = min(EPISODES_A_JOB, -(-len(seeds) // len(workers)))
    jobs = [Job(seeds[start : start + size], policy, exploration) for start in range(0, len(seeds), size)]
    return [
        workers[n % len(workers)].submit(job, lambda played: [*map(summarise, played)]) for n, job in enumerate(jobs)
    ]


def score_of(futures: Sequence[Future]) -> Score:
    return Score.of([outcome for future in futures for outcome in future.result()])
