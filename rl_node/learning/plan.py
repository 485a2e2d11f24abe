"""From what the user asked for to a run that is ready to train. Whatever is refused is refused before a write."""

import logging
import re
import threading
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from rl_node.cell import Cell, with_defaults
from rl_node.config import Flat, Settings, own_code, resolve, validate
from rl_node.config.layers import default_preset
from rl_node.config.shipped import ARM_COPY, stored_arm_name
from rl_node.env import FALLBACK_EPISODE_STEPS, make_env
from rl_node.errors import Refused, RlNodeError
from rl_node.interface import Interface
from rl_node.learning.learner import Learner
from rl_node.learning.trainer import Trainer, Watcher
from rl_node.learning.warm_start import WarmStart
from rl_node.policy import FIXED, REWARD
from rl_node.robots.description import Description
from rl_node.runs import durable
from rl_node.runs.episode_log import EpisodeLog
from rl_node.runs.folder import START, Run, Survey
from rl_node.runs.identity import CONFIG, Identity, default_folder, read_identity, storable
from rl_node.runs.recording import read_card, read_episodes
from rl_node.worker import Site

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    run_dir: Path
    steps: int
    seconds: float

    @property
    def policy(self) -> Path:
        return self.run_dir / "policy.onnx"


class Plan:
    def __init__(self, given: Flat, run_dir: Path | None) -> None:
        stored = read_identity(run_dir)[0] if run_dir else None
        if run_dir and stored:
            given = _stored_settings(stored, run_dir, given) | given
        train = validate(given).train
        begun = bool(run_dir and stored and ((run_dir / START).exists() or (run_dir / "replay").exists()))
        self._warm_start = (
            WarmStart(train.init_from, train.init_mode == "adapt") if train.init_from and not begun else None
        )
        self._demos = Path(train.demos).expanduser() if train.demos and not begun else None
        if self._warm_start:
            given = self._warm_start.settings(given) | given
        settings = resolve(given)
        preset = default_preset(given) or re.sub(r"[^\w.-]+", "_", str(settings.env.id).rpartition(":")[2])
        self.run = Run(run_dir or default_folder(preset, settings))
        cell = None if settings.env.id else Cell(settings)
        self.arm = cell.arm if cell else None
        self._env = make_env(settings, cell)
        self.settings = _completed(cell.settings if cell else settings, Interface.of(self._env))
        portable = portable_form(self.settings)
        self._identity = Identity(storable(portable), self.arm.model_dump() if self.arm else None)
        self.learner = Learner(portable, self._env, self.arm)
        self._stored()
        if self._warm_start:
            self._warm_start.refuse_mismatch(self.settings, self.arm, self.learner)
        if self._demos:
            card = read_card(self._demos)
            card.refuse_mismatch("train.demos", self.settings, self.arm, self.learner.interface, *FIXED, *REWARD)
            if not any(read_episodes(self._demos)):
                raise Refused(f"train.demos: {self._demos} holds no episode")
        if cell:
            cell.check_reach()
        if self.arm and not stored:
            Description(self.settings.robot.name).check_meshes()
        if cell and settings.senses.arrays and not settings.on_topics:
            self._env.reset(seed=0)  # refuses a task that cannot simulate them

    def train(
        self, site: Site, shutdown: threading.Event, watchers: Sequence[Watcher] = (), callbacks: Sequence[Any] = ()
    ) -> Result:
        run, settings, learner, called = self.run, self.settings, self.learner, None
        if callbacks or settings.train.callbacks:
            from rl_node.learning.callbacks import Callbacks  # loads torch

            called = Callbacks(callbacks, settings, learner, self._env)
        with closing(self._env), threadpool_limits(1):  # the other cores collect and evaluate
            try:
                with run.locked():
                    survey = self._open()
                    spec = self._env.spec
                    limit = (spec and spec.max_episode_steps) or settings.task.episode_steps or FALLBACK_EPISODE_STEPS
                    trainer = Trainer(run, survey, settings, learner, site, limit)
                    began = trainer.position
                    reason = trainer.train(shutdown, watchers, called)
            except OSError as error:
                cause = error.strerror or error
                raise RlNodeError(f"cannot write to {run.path}: {cause}. Mend that and run again to resume") from None
        ended = trainer.position
        verb = "was already finished" if ended == began else "finished"
        log.info("%s %s at %d steps and %.1f s, by %s", run.path, verb, ended.steps, ended.seconds, reason)
        return Result(run.path, ended.steps, ended.seconds)

    def _stored(self) -> tuple[Identity | None, list[str]]:
        stored, problems = read_identity(self.run.path)
        if stored:
            stored.refuse_conflicts(self._identity, self.run.path)
        return stored, problems

    def _open(self) -> Survey:
        run, wanted = self.run, self._identity
        stored, problems = self._stored()  # again, now that no other trainer can change it
        if not stored:
            wanted.write(run.path)
        survey = run.survey(repair=True)
        for problem in problems + survey.problems:
            log.warning(problem)
        if problems and (config := durable.read(run.path / CONFIG)):
            durable.write_synced(durable.aside(run.path, run.path / CONFIG), config)
        if stored:
            changed = stored.changed_to(wanted, survey.logged.steps)
            for change in changed.changes[len(stored.changes) :]:
                log.info("%(key)s changes from %(from)s to %(to)s", change)
            changed.write(run.path)
        if wanted.settings["robot.name"] == ARM_COPY and not (run.path / ARM_COPY).exists():
            Description(self.settings.robot.name).copy_to(run.path / ARM_COPY)
        if self._demos and not survey.logged.episodes:
            run.demos.copy_from(EpisodeLog(self._demos))
        if self._warm_start and not survey.checkpoint:
            self._warm_start.copy_into(run, self.settings, self.learner)
            survey = run.survey(repair=True)
        learnt = survey.checkpoint.position.steps if survey.checkpoint else 0
        if learnt:
            log.info(
                "resuming %s from the checkpoint at %d steps; the log has %d", run.path, learnt, survey.logged.steps
            )
        elif survey.logged.episodes:
            log.info("%s has no usable checkpoint: learning again from the episode log", run.path)
        else:
            log.info("training in %s", run.path)
        return survey


def _stored_settings(stored: Identity, run_dir: Path, given: Flat) -> Flat:
    values = dict(stored.settings)
    if values.pop("robot.backend") == "ros" and "robot.backend" not in given:
        raise Refused(f"{run_dir} was trained on a real arm's topics: add robot.backend=ros to go on there")
    own_code.require_named(values, given)
    if stored_arm_name(values["robot.name"]) == ARM_COPY:
        values["robot.name"] = str(run_dir / ARM_COPY)
    return values


def _completed(settings: Settings, interface: Interface) -> Settings:
    """Fill the defaults that depend on the env and the backend."""
    settings = with_defaults(
        settings,
        {
            "algo.gamma": 0.95 if interface.has_goals else 0.99,
            "algo.backup": "bounded" if interface.has_goals else "standard",
            "algo.updates_per_step": 16.0 if settings.on_topics else 4.0 if interface.has_goals else 1.0,
            "algo.batch_size": 128 if interface.has_goals else 256,
            "algo.learning_starts": 0 if settings.train.init_from else 200,
            "eval.every_steps": 0 if settings.on_topics else 2500,
        },
    )
    if settings.train.stop_at_success and not settings.eval.every_steps:
        raise Refused("train.stop_at_success needs evaluations: set eval.every_steps above 0")
    return settings


def portable_form(settings: Settings) -> Settings:
    """The settings as they are stored, with no path from this machine."""
    sources = settings.flat("train.init_from", "train.demos")
    names = {key: source and Path(source).absolute().name for key, source in sources.items()}
    return validate(settings.flat() | names | {"robot.name": stored_arm_name(settings.robot.name)})
