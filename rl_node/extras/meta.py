"""Reptile: adapt to one draw of the physics after another, and each time move the start part of the way there."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

import rl_node
from rl_node.config import Flat, resolve
from rl_node.errors import Refused
from rl_node.extras.series import publish, series_folder
from rl_node.learning.export import weights_of, with_weights
from rl_node.learning.trainer import Watcher
from rl_node.robots.physics import draw_physics
from rl_node.runs import durable
from rl_node.runs.folder import BEST, LAST, Run
from rl_node.runs.identity import BUDGET
from rl_node.seeds import Stream, generator

log = logging.getLogger(__name__)

NETWORKS = ("actor", "actor.target", "critics", "critics.target")


def meta_train(
    given: Flat, run_dir: Path | None, rounds: int, steps: int, rate: float, watchers: Sequence[Watcher] = ()
) -> Path:
    """Returns a folder for `train.init_from`. The first start is an ordinary run on randomised physics."""
    if rounds < 1 or steps < 1 or not 0 < rate <= 1:
        raise Refused("meta-learning needs at least 1 round and 1 step, and a rate above 0 and at most 1")
    given = given if any(key.startswith("random.") for key in given) else given | {"random.level": "extreme"}
    folder, settings = series_folder("meta-learning", given, run_dir, "base", "round-*", "start-*"), resolve(given)
    if not draw_physics(settings, np.random.default_rng(0)):
        raise Refused("meta-learning needs physics that vary: set random.level")
    start = base = Run(rl_node.train(given, run_dir=folder / "base", watchers=watchers).run_dir)
    inner = {key: value for key, value in given.items() if key not in BUDGET}
    inner |= {"train.steps": steps, "train.init_mode": "continue", "eval.every_steps": 0, "random.level": "none"}
    for number in range(1, rounds + 1):
        result = Run(folder / f"start-{number}")
        if not (result.path / BEST).exists():
            physics = draw_physics(settings, generator(settings.seed, Stream.META, number))
            drawn = {f"random.{name}": [value] for name, value in vars(physics).items() if name != "seed"}
            own = {"train.init_from": str(start.path), "seed": physics and physics.seed}
            adapted = Run(rl_node.train(inner | drawn | own, run_dir=folder / f"round-{number}").run_dir)
            result.log.copy_from(base.log)
            _move(start, adapted, rate, result)
        start = result
    return start.path


def _move(start: Run, adapted: Run, rate: float, result: Run) -> None:
    """The policy file is written last, so it shows that the round is complete."""
    before, after = (run.checkpoints.survey(every=False)[0] for run in (start, adapted))
    assert before and after

    def between(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        return old + rate * (new - old)

    networks = {name: between(before.learner[name], after.learner[name]) for name in NETWORKS}
    result.checkpoints.save(replace(after, learner=after.learner | networks, policies={}), keep=1)
    old = weights_of((start.path / LAST).read_bytes())
    policy = with_weights((adapted.path / LAST).read_bytes(), lambda new: list(map(between, old, new)))
    durable.replace(result.path / LAST, policy)
    publish(result.path, policy, adapted.path)
