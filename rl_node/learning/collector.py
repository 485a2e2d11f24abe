"""Feeds the learner its episodes: from the log while that has them, and then from workers."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import takewhile

from rl_node.config import Settings
from rl_node.episode import Episode
from rl_node.learning.exploration import perturbed
from rl_node.rollout import Exploration
from rl_node.runs.checkpoints import Position
from rl_node.runs.episode_log import facts_of
from rl_node.runs.folder import Run
from rl_node.seeds import Stream, episode_seed
from rl_node.worker import Job, Worker


class Collector:
    def __init__(self, run: Run, settings: Settings, logged: Position, episode_steps: int) -> None:
        self._run, self._settings, self._episode_steps = run, settings, episode_steps
        self._logged, self._next_number = logged, logged.episodes
        self._stored = takewhile(lambda episode: episode.number < logged.episodes, run.log.episodes())
        self._upcoming = next(self._stored, None)
        self._playing: deque[Future] = deque()
        self._started = time.monotonic() - logged.seconds

    @property
    def seconds(self) -> float:
        """The run's age. On an arm it is the time spent in episodes and resets, without pauses."""
        return self._logged.seconds if self._settings.on_topics else time.monotonic() - self._started

    @property
    def replaying(self) -> bool:
        return self._upcoming is not None

    @property
    def idle(self) -> bool:
        return not self._upcoming and not self._playing

    @property
    def ready(self) -> bool:
        return bool(self._upcoming or (self._playing and self._playing[0].done()))

    @property
    def awaited(self) -> list[Future]:
        return list(self._playing)[:1]

    def before(self, position: Position) -> Iterator[Episode]:
        """The logged episodes that a checkpoint has already learnt from."""
        while self._upcoming and self._upcoming.number < position.episodes:
            yield self.take()

    def take(self) -> Episode:
        if self._upcoming is None:
            return self._playing.popleft().result()
        episode, self._upcoming = self._upcoming, next(self._stored, None)
        return episode

    def request(self, workers: Sequence[Worker], position: Position, plans: list[tuple[bytes, Exploration]]) -> None:
        """Have the episodes played that follow `position`, one for each plan, as far as the budget needs them."""
        settings = self._settings
        while (ahead := 0 if self.idle else self._next_number - position.episodes) < len(plans):
            if ahead and self._ends_within(position, ahead):
                return
            policy, exploration = plans[ahead]
            seed = episode_seed(settings.seed, Stream.EPISODES, self._next_number)
            job = Job([seed], None if settings.real_time else perturbed(policy, settings), exploration)
            store = partial(self._store, self._next_number, self._playing[-1] if self._playing else None)
            self._playing.append(workers[self._next_number % len(workers)].submit(job, store))
            self._next_number += 1

    def _ends_within(self, position: Position, episodes: int) -> bool:
        """Whether that many more episodes may use up the budget."""
        train, seconds = self._settings.train, position.seconds * (1 + episodes / max(position.episodes, 1))
        out_of_time = bool(train.minutes and seconds >= 60 * train.minutes)
        return out_of_time or position.steps + episodes * self._episode_steps >= train.steps

    def _store(self, number: int, previous: Future | None, played: list[Episode]) -> Episode:
        """Runs as soon as an episode and those before it have arrived, whatever the learner is busy with."""
        if previous:
            previous.result()
        (episode,), logged = played, self._logged
        seconds = logged.seconds + episode.duration if self._settings.on_topics else self.seconds
        episode.number, episode.total_steps, episode.total_seconds = number, logged.steps + episode.steps, seconds
        self._run.log.append(episode)
        self._run.metrics.add_episode(facts_of(episode))
        self._logged = Position(number + 1, episode.total_steps, seconds)
        return episode
