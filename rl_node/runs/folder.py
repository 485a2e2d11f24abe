"""Looks a run folder over, and mends it for a resume. `rl_node verify` is the same look without the mending."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from rl_node.errors import Busy, Refused
from rl_node.policy import Policy
from rl_node.runs import durable
from rl_node.runs.checkpoints import Checkpoint, Checkpoints, Damaged, Position, read_checkpoint
from rl_node.runs.episode_log import EpisodeLog
from rl_node.runs.identity import LOCK, read_identity
from rl_node.runs.metrics import Metrics

BEST = "policy.onnx"
LAST = "last.onnx"
START = "start"  # the checkpoint that `train.init_from` gave
INHERITED = "inherited"  # and the episodes
DEMOS = "demos"
CLIPS = "clips"


@dataclass
class Survey:
    checkpoint: Checkpoint | None  # the newest that verifies
    logged: Position  # where the log ends
    problems: list[str]


class Run:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.log = EpisodeLog(path)
        self.inherited = EpisodeLog(path, INHERITED)
        self.demos = EpisodeLog(path, DEMOS)
        self.checkpoints = Checkpoints(path)
        self.metrics = Metrics(path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        durable.make_folder(self.path)
        try:
            lock = FileLock(self.path / LOCK).acquire(timeout=0)
        except Timeout:
            raise Busy(f"another trainer is using {self.path}") from None
        with lock:
            yield

    def survey(self, repair: bool) -> Survey:
        """With `repair`, what is damaged is set aside in `damaged/`, and what can be derived is written again."""
        checkpoint, damaged = self.checkpoints.survey(every=not repair)
        if (self.path / START).exists():
            try:
                start = read_checkpoint(self.path / START)
                checkpoint = checkpoint or start
            except Damaged as cause:
                damaged[self.path / START] = f"{START} is damaged: {cause}"
        for path in (self.path / BEST, self.path / LAST):
            if path.exists() and not self.policy(path.name):
                damaged[path] = f"{path.name} is damaged"
        episodes, problems = self.log.survey(repair)
        problems += self.inherited.survey(repair)[1] + self.demos.survey(repair)[1]
        problems += self.metrics.survey(episodes, repair)
        if repair:
            self.checkpoints.clear_unfinished()
            for path in damaged:
                place = path.rename(durable.aside(self.path, path))
                damaged[path] += f"; set aside as {place.relative_to(self.path)}"

        ends = [Position(e["number"] + 1, e["total_steps"], e["total_seconds"]) for e in episodes[-1:]]
        logged = max([*ends, checkpoint.position if checkpoint else Position()], key=lambda end: end.episodes)
        if lost := logged.episodes - len(episodes):
            problems.append(f"replay: {lost} of {logged.episodes} episodes are lost")
        return Survey(checkpoint, logged, [*damaged.values(), *problems])

    def policy(self, name: str) -> Policy | None:
        with suppress(Refused, FileNotFoundError):
            return Policy((self.path / name).read_bytes())
        return None


def verify(path: Path) -> Survey:
    """All that is wrong with a run. Changes nothing."""
    identity, problems = read_identity(path)
    if not identity:
        raise Refused(f"{path} holds no run")
    survey = Run(path).survey(repair=False)
    if survey.logged.episodes:
        problems += [f"{name} is missing" for name in (BEST, LAST) if not (path / name).exists()]
    return Survey(survey.checkpoint, survey.logged, problems + survey.problems)
