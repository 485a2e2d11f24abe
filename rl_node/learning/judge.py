"""Periodic evaluation, beside training, and the keeping of the best policy."""

import logging
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

from rl_node.config import Settings
from rl_node.episode import Episode
from rl_node.errors import Refused
from rl_node.learning.export import with_card
from rl_node.policy import Policy
from rl_node.runs import durable
from rl_node.runs.folder import BEST, CLIPS, Run
from rl_node.scores import Outcome, Score, score_of, submit_episodes
from rl_node.seeds import Stream, episode_seed
from rl_node.worker import Job, Worker

log = logging.getLogger(__name__)

ROUND = 20  # episodes


@dataclass(frozen=True)
class _Trial:
    policy: bytes
    seconds: float
    workers: Sequence[Worker]
    futures: list[Future]


class Judge:
    """Evaluations never feed back into learning, so when their results arrive does not change a run."""

    def __init__(self, run: Run, settings: Settings, saved: dict[str, bytes]) -> None:
        self._run, self._keep_start = run, bool(settings.train.init_from)
        self._seeds = [episode_seed(settings.seed, Stream.EVALUATION, n) for n in range(settings.eval.episodes)]
        self._wanted, self._clips = settings.train.stop_at_success, settings.eval.clips
        self._trials: deque[_Trial] = deque()
        self._unplayed = [content for name, content in sorted(saved.items()) if name.startswith("unjudged")]
        known = [run.policy(BEST), Policy(saved["best"]) if "best" in saved else None]
        self.best = max(filter(None, known), key=lambda policy: policy.card.score or (-1, 0), default=None)

    @property
    def backlog(self) -> list[Future]:
        return [future for trial in self._trials for future in trial.futures]

    def __len__(self) -> int:
        return len(self._trials)

    def take_unplayed(self) -> list[bytes]:
        """The policies that were waiting for their evaluation when the checkpoint was taken."""
        unplayed, self._unplayed = self._unplayed, []
        return unplayed

    def begin(self, workers: Sequence[Worker], policy: bytes, seconds: float) -> None:
        seeds = self._seeds[: ROUND if self._wanted else None]
        futures = submit_episodes(workers, policy, seeds)
        if self._clips:
            save = partial(self._save_clip, Policy(policy).card.steps)
            futures.append(workers[0].submit(Job(seeds[:1], policy, filmed=True), save))
        self._trials.append(_Trial(policy, seconds, workers, futures))

    def _save_clip(self, steps: int, played: list[Episode]) -> list[Outcome]:
        assert played[0].film
        durable.replace(self._run.path / CLIPS / f"{steps}.gif", played[0].film.encoded())
        return []

    def collect(self) -> None:
        """Record the evaluations that have finished."""
        while self._trials and all(future.done() for future in self._trials[0].futures):
            trial = self._trials[0]
            score = score_of(trial.futures)
            if seeds := self._next_round(score):
                trial.futures.extend(submit_episodes(trial.workers, trial.policy, seeds))
                return
            card = Policy(trial.policy).card
            better = not (self.best and self.best.card.score) or score.rank > self.best.card.score  # type: ignore[union-attr,operator]
            if better:
                self._keep(Policy(with_card(trial.policy, card.model_copy(update={"score": score.rank}))))
            if self._run.metrics.add("evaluations", {"steps": card.steps, "seconds": trial.seconds, **score.brief()}):
                log.info("evaluation at %d steps: %s%s", card.steps, score, " (best so far)" * better)
            self._trials.popleft()

    def _next_round(self, score: Score) -> list[int]:
        """Training waits for an evaluation that may end it, so that one is given up once the rate is out of reach."""
        seeds = self._seeds[score.episodes :]
        if not self._wanted:
            return seeds
        if score.success_rate is None:
            raise Refused("train.stop_at_success needs an env that reports is_success in its info")
        best_case = (round(score.success_rate * score.episodes) + len(seeds)) / len(self._seeds)
        return seeds[:ROUND] if best_case >= self._wanted else []

    def note_newest(self, policy: bytes) -> None:
        """Until an evaluation says better, the best is the newest policy, or the one that the run began from."""
        stands = self.best and (self.best.card.score or self._keep_start)
        self._keep(self.best if self.best and stands else Policy(policy))

    def to_save(self) -> dict[str, bytes]:
        waiting = [*self._unplayed, *(trial.policy for trial in self._trials)]
        best = {"best": self.best.content} if self.best else {}
        return best | {f"unjudged-{index}": content for index, content in enumerate(waiting)}

    def _keep(self, policy: Policy) -> None:
        durable.replace(self._run.path / BEST, policy.content)
        self.best = policy
