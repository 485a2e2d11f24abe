"""Continual training: each stage continues the last, and then every stage so far is evaluated again."""

import logging
from collections.abc import Callable
from pathlib import Path

import rl_node
from rl_node.config import Flat, flatten, override, resolve
from rl_node.errors import Refused
from rl_node.evaluation.tables import aligned
from rl_node.extras.series import publish, series_folder
from rl_node.learning.plan import Result
from rl_node.policy import CARRIED
from rl_node.runs import durable
from rl_node.runs.folder import LAST
from rl_node.runs.identity import read_identity

log = logging.getLogger(__name__)

TABLE = "stages.csv"


def train_stages(given: Flat, run_dir: Path | None, train: Callable[[Flat, Path], Result]) -> Result:
    base = {key: value for key, value in given.items() if key != "train.stages"}
    stages = [base.copy() for _ in resolve(given).train.stages]
    for stage, own in zip(stages, resolve(given).train.stages, strict=True):
        for key, value in flatten(own).items():
            stage |= override(key, value)
    resolved = [resolve(stage) for stage in stages]
    if any(settings.train.stages or settings.on_topics for settings in resolved):
        raise Refused("a stage cannot have stages of its own, nor robot.backend=ros")
    padded = {"task.padded": True} if len({settings.task.name for settings in resolved}) > 1 else {}
    folder = series_folder("stages", given, run_dir, "stage-*", TABLE)

    results, rows = list[Result](), [["after_stage", "stage", "success_rate", "return_mean"]]
    for number, stage in enumerate(stages, 1):
        start = {"train.init_from": str(results[-1].run_dir), "train.init_mode": "continue"} if results else {}
        results.append(train(stage | padded | start, folder / f"stage-{number}"))
        policy = results[-1].run_dir / LAST
        for index, earlier in enumerate(results):
            score = rl_node.evaluate(policy, _scene_of(earlier.run_dir), episodes=resolved[index].eval.episodes)
            success = "" if score.success_rate is None else f"{score.success_rate:.3f}"
            rows.append([str(number), str(index + 1), success, f"{score.return_mean:.2f}"])
        durable.replace(folder / TABLE, "".join(",".join(row) + "\n" for row in rows).encode())
        publish(folder, policy.read_bytes(), results[-1].run_dir)
    log.info("%s", aligned(rows))
    return Result(folder, sum(result.steps for result in results), sum(result.seconds for result in results))


def _scene_of(run: Path) -> Flat:
    """This command has just trained that run, so whatever code it names was named by the user."""
    identity = read_identity(run)[0]
    assert identity
    keys = (*CARRIED, "random.")
    return {key: value for key, value in identity.settings.items() if key.startswith(keys) and key != "robot.name"}
