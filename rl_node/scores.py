"""Plays a policy on many goals, and sums the episodes up."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from rl_node.episode import Episode
from rl_node.worker import Job, Worker

EPISODES_A_JOB = 25


@dataclass(frozen=True)
class Outcome:
    total_reward: float
    success: bool | None
    cut_short: bool

    @classmethod
    def of(cls, episode: Episode) -> "Outcome":
        return cls(episode.total_reward, episode.success, bool(episode.ending))


@dataclass(frozen=True)
class Score:
    episodes: int
    success_rate: float | None  # None if the env does not say what success is
    return_mean: float
    return_std: float
    cut_short: int  # episodes that a fault or a stop ended

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "Score":
        returns = np.array([outcome.total_reward for outcome in outcomes])
        judged = any(outcome.success is not None for outcome in outcomes)
        rate = sum(bool(outcome.success) for outcome in outcomes) / len(outcomes) if judged else None
        cut_short = sum(outcome.cut_short for outcome in outcomes)
        return cls(len(outcomes), rate, float(returns.mean()), float(returns.std()), cut_short)

    @property
    def rank(self) -> tuple[float, float]:
        return self.success_rate or 0.0, self.return_mean

    def __str__(self) -> str:
        success = "" if self.success_rate is None else f"success {self.success_rate:.0%}, "
        return f"{success}return {self.return_mean:.2f} ± {self.return_std:.2f} over {self.episodes} episodes"


def submit_episodes(workers: Sequence[Worker], policy: bytes, seeds: Sequence[int]) -> list[Future]:
    """Spread the episodes over the workers. The futures give their outcomes, in the order of the seeds."""
    size = min(EPISODES_A_JOB, -(-len(seeds) // len(workers)))
    jobs = [Job(seeds[start : start + size], policy) for start in range(0, len(seeds), size)]
    return [
        workers[n % len(workers)].submit(job, lambda played: [*map(Outcome.of, played)]) for n, job in enumerate(jobs)
    ]


def score_of(futures: Sequence[Future]) -> Score:
    return Score.of([outcome for future in futures for outcome in future.result()])
