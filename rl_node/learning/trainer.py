"""The one training loop. Recovery is this loop too: it reads episodes from the log while the log has them."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Any

from rl_node.config import Settings
from rl_node.episode import Episode
from rl_node.errors import Interrupted, RlNodeError
from rl_node.learning.collector import Collector
from rl_node.learning.exploration import exploration_for, perturbed
from rl_node.learning.judge import Judge
from rl_node.learning.learner import Learner
from rl_node.policy import Policy
from rl_node.rollout import NOT_FINITE
from rl_node.runs import durable
from rl_node.runs.checkpoints import Checkpoint, Position
from rl_node.runs.folder import LAST, Run, Survey
from rl_node.runs.metrics import DETAILS
from rl_node.scores import Outcome, Score, details_of
from rl_node.worker import Site, Worker

if TYPE_CHECKING:
    from rl_node.learning.callbacks import Callbacks

log = logging.getLogger(__name__)

Watcher = Callable[[dict[str, Any]], None]

POLL_SECONDS = 0.05
OFFER_SECONDS = 0.25  # between policies handed to an arm that runs in real time
MAX_UNJUDGED = 3
MAX_FAULTY = 10  # episodes in a row that begin with a non-finite value


class Trainer:
    def __init__(
        self, run: Run, survey: Survey, settings: Settings, learner: Learner, site: Site, episode_steps: int
    ) -> None:
        self._run, self._settings, self._learner, self._site = run, settings, learner, site
        self._collector = Collector(run, settings, survey.logged, episode_steps)
        self._resources = ExitStack()
        self._saver = self._resources.enter_context(ThreadPoolExecutor(1))
        self._saving: Future | None = None
        self._recent: list[Episode] = []
        self._faulty = 0

        checkpoint = survey.checkpoint
        if checkpoint:
            learner.restore(checkpoint.learner)
        self.position = checkpoint.position if checkpoint else Position()
        self._saved_at = (self.position, learner.agent.updates)
        self._saved_policies = checkpoint.policies if checkpoint else {}
        self._judge = Judge(run, settings, self._saved_policies)

    def train(self, shutdown: threading.Event, watchers: Sequence[Watcher], callbacks: "Callbacks | None") -> str:
        """Train until the budget is used, and say which it was. However it ends, the last whole state is saved."""
        self._shutdown, self._watchers, self._callbacks = shutdown, watchers, callbacks
        with self._resources:
            if not self._reason_to_stop():
                self._judges()  # the workers start up while the rest is made ready
            lag = self._settings.train.policy_lag
            actors = [self._saved_policies.get(f"actor-{index}") or self._learner.policy(0) for index in range(lag)]
            self._actors = deque(((actor, Policy(actor).card.steps) for actor in actors), maxlen=lag)
            self._settled = (self.position, self._learner.state(), actors)
            self._judge.note_newest(actors[-1])
            durable.replace(self._run.path / LAST, actors[-1])
            try:
                with callbacks.running(self.position.steps) if callbacks else nullcontext():
                    return self._loop()
            finally:
                self._save()
                self._finish_saving()

    def _loop(self) -> str:
        for policy in self._judge.take_unplayed():
            self._evaluate(policy)
        if self._settings.train.init_from and self._settings.eval.every_steps and not self.position.episodes:
            self._evaluate(self._actors[-1][0])
        if not self._reason_to_stop():
            self._offer()
            self._fill_replay()
        while not (reason := self._reason_to_stop()) or (self._settings.on_topics and not self._collector.idle):
            if not reason:
                plans = [(actor, exploration_for(n, self._settings, self._learner)) for actor, n in self._actors]
                self._collector.request(self._collectors, self.position, plans)
            if self._settings.real_time:
                self._learn(until=lambda: self._collector.ready)
            if not self._collector.ready:
                self._wait(self._collector.awaited)
            self._advance(self._collector.take())
        if self._settings.real_time and len(self._learner.replay):
            self._learn()
        self._await_evaluations()
        return reason

    def _fill_replay(self) -> None:
        for source, replay in ((self._run.inherited, self._learner.inherited), (self._run.demos, self._learner.demos)):
            for episode in source.episodes():
                self._check_shutdown()
                replay.add(episode)
        every = self._settings.train.log_every_steps
        for episode in self._collector.before(self.position):
            self._check_shutdown()
            self._learner.add(episode)
            if episode.total_steps - episode.steps >= self.position.steps // every * every:
                self._recent.append(episode)

    def _advance(self, episode: Episode) -> None:
        """Learn from one episode, and do what falls due at its end."""
        settings, before = self._settings, self.position.steps
        self._note_ending(episode)
        self._learner.add(episode)
        self._recent.append(episode)
        self.position = Position(episode.number + 1, episode.total_steps, self._collector.seconds)
        if not settings.real_time:
            self._learn()
        self._settle()
        if self._callbacks:
            self._callbacks.replay(episode)

        def due(every: int | None) -> bool:
            return bool(every and self.position.steps // every > before // every)

        self._report(record=due(settings.train.log_every_steps))
        if due(settings.eval.every_steps):
            self._evaluate(self._actors[-1][0])
        self._judge.collect()
        if due(settings.checkpoint.every_steps):
            self._save()

    def _learn(self, until: Callable[[], bool] = bool) -> None:
        agent, offered = self._learner.agent, time.monotonic()
        owed = self._updates_due(self.position.steps)
        if not self._settings.real_time:  # a ratio that was changed on resume applies from here on
            owed += agent.updates - self._updates_due(self._settled[0].steps)
        while agent.updates < owed and len(self._learner.replay) and not until():
            self._check_shutdown()
            self._learner.learn(owed - agent.updates)
            if self._settings.real_time and (agent.updates >= owed or time.monotonic() - offered > OFFER_SECONDS):
                self._settle()
                offered = time.monotonic()

    def _updates_due(self, steps: int) -> int:
        algo = self._settings.algo
        assert algo.updates_per_step and algo.learning_starts is not None
        return int(algo.updates_per_step * max(steps - algo.learning_starts, 0))

    def _settle(self) -> None:
        """Mark the present state as whole: one that may be played, and saved."""
        state = self._learner.state()
        self._actors.append((self._learner.policy(self.position.steps), self.position.steps))
        self._settled = (self.position, state, [actor for actor, _ in self._actors])
        if self._settings.real_time:
            self._offer()

    def _offer(self) -> None:
        self._collectors[0].offer(perturbed(self._actors[-1][0], self._settings))

    def _reason_to_stop(self) -> str:
        train = self._settings.train
        if self._callbacks and self._callbacks.stopped:
            return "a callback"
        rate = self._run.metrics.latest.get("evaluations", {})
        judged_by_now = rate.get("steps", 0) <= self.position.steps
        if train.stop_at_success and judged_by_now and (rate.get("success_rate") or 0) >= train.stop_at_success:
            return f"train.stop_at_success={train.stop_at_success}"
        if self.position.steps >= train.steps:
            return f"train.steps={train.steps}"
        return f"train.minutes={train.minutes}" if train.minutes and self.position.seconds >= 60 * train.minutes else ""

    def _evaluate(self, policy: bytes) -> None:
        self._judge.begin(self._judges(), policy, self._collector.seconds)
        if self._settings.train.stop_at_success or len(self._judge) > MAX_UNJUDGED:
            self._await_evaluations()

    def _judges(self) -> list[Worker]:
        """The workers that evaluate. When training waits for the result, the collectors help."""
        settings, collectors = self._settings, self._collectors
        if settings.on_topics or not settings.eval.every_steps:
            return collectors
        return [self._evaluator, *collectors] if settings.train.stop_at_success else [self._evaluator]

    def _await_evaluations(self) -> None:
        while len(self._judge):
            self._wait(self._judge.backlog)

    def _note_ending(self, episode: Episode) -> None:
        if episode.ending and (self._settings.on_topics or episode.ending == NOT_FINITE):
            log.warning("episode %d ended after %d steps: %s", episode.number + 1, episode.steps, episode.ending)
        self._faulty = self._faulty + 1 if episode.ending == NOT_FINITE and not episode.steps else 0
        if self._faulty >= MAX_FAULTY and not self._collector.replaying:
            raise RlNodeError(f"{NOT_FINITE} at the start of {self._faulty} episodes in a row")

    def _report(self, record: bool) -> None:
        progress: dict[str, Any] = {
            "steps": self.position.steps,
            "seconds": self.position.seconds,
            "budget": self._settings.train.steps,
        }
        if record:
            agent, learning_rate = self._learner.agent, self._settings.algo.learning_rate
            progress |= Score.of([*map(Outcome.of, self._recent)]).brief() | agent.losses()
            progress |= {"updates": agent.updates, "learning_rate": learning_rate}
            details = details_of(self._recent, bool(self._settings.ros.steer))
            if details := details | (self._callbacks.logged() if self._callbacks else {}):
                progress[DETAILS] = details
            self._recent.clear()
            if self._run.metrics.add("progress", progress):
                self._collectors[0].report(progress)
        for watcher in self._watchers:
            watcher(progress)

    def _save(self) -> None:
        position, state, actors = self._settled
        if (position, state["updates"].item()) == self._saved_at or not position.episodes:
            return
        self._finish_saving()
        self._judge.note_newest(actors[-1])
        policies = {f"actor-{index}": actor for index, actor in enumerate(actors)} | self._judge.to_save()
        self._saving = self._saver.submit(self._write, Checkpoint(position, state, policies), actors[-1])
        self._saved_at = (position, state["updates"].item())

    def _write(self, checkpoint: Checkpoint, newest: bytes) -> None:
        self._run.checkpoints.save(checkpoint, self._settings.checkpoint.keep)
        durable.replace(self._run.path / LAST, newest)

    def _finish_saving(self) -> None:
        saving, self._saving = self._saving, None
        if saving:
            saving.result()

    def _wait(self, futures: list[Future]) -> None:
        while wait(futures, POLL_SECONDS).not_done:
            self._check_shutdown()
            self._judge.collect()
        self._check_shutdown()
        self._judge.collect()

    def _check_shutdown(self) -> None:
        if self._shutdown.is_set():
            raise Interrupted

    @cached_property
    def _collectors(self) -> list[Worker]:
        train = self._settings.train
        if train.collectors > train.policy_lag:
            log.warning(
                "only train.policy_lag=%d of the collectors can be busy; a new run may raise it", train.policy_lag
            )
        return [self._start_worker(self._site) for _ in range(min(train.collectors, train.policy_lag))]

    @cached_property
    def _evaluator(self) -> Worker:
        return self._start_worker(
            Site(self._settings, self._site.arm, "rgb_array" if self._settings.eval.clips else None)
        )

    def _start_worker(self, site: Site) -> Worker:
        return self._resources.enter_context(closing(site.start_worker()))
