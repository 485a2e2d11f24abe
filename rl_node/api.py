"""The Python door: joins settings, envs and the trainer, and ROS or Ray where the settings ask for them."""

import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rl_node.config import Flat, flatten, read_configs, resolve, validate
from rl_node.errors import Refused

if TYPE_CHECKING:
    import gymnasium

    from rl_node.evaluation.evaluate import Evaluation
    from rl_node.learning.plan import Result
    from rl_node.learning.trainer import Watcher
    from rl_node.scores import Score
    from rl_node.worker import Site

Name = str | os.PathLike[str]
Config = Name | Mapping[str, Any]


def _given(configs: Config | Sequence[Config] | None, node: str) -> Flat:
    given: Flat = {}
    for config in configs if isinstance(configs, list | tuple) else [configs or {}]:
        given |= flatten(config) if isinstance(config, Mapping) else read_configs([str(config)], node)
    return given


def with_ros(site: "Site", node: str, ros_args: Sequence[str], person_alone: bool = False) -> "Site":
    """The site with a node around it, if its settings put the arm on topics."""
    if not site.settings.on_topics:
        return site
    from rl_node.ros.sites import RosSite

    return RosSite(site, node, ros_args, person_alone)


def train(
    config: Config | Sequence[Config] | None = None,
    *,
    run_dir: Name | None = None,
    ros_args: Sequence[str] | None = None,
    watchers: "Sequence[Watcher]" = (),
    callbacks: Any = (),
) -> "Result":
    """Train, or resume. `config` is a preset, a YAML file, a dict of settings, or a list of those, later over earlier.

    With `ros_args`, even empty ones, simulated training runs the `rl_train` node too. Each watcher is called
    after every episode with the steps and seconds so far, and at times with a whole row of progress.
    `callbacks` is an SB3 callback, or a list of them.
    """
    from rl_node.learning.plan import Plan
    from rl_node.signals import shutdown_flag
    from rl_node.worker import Site

    def train_one(given: Flat, folder: Path | None) -> "Result":
        plan = Plan(given, folder)
        settings, site = plan.settings, Site(plan.settings, plan.arm)
        if settings.train.address:
            from rl_node.extras.cluster import ClusterSite

            site = ClusterSite(site)
        elif settings.on_topics or ros_args is not None:
            from rl_node.ros.sites import RosSite

            site = RosSite(site, "rl_train", ros_args or ())
        with ExitStack() as stack:
            if settings.train.wandb:
                from rl_node.extras.weights_and_biases import mirrored

                stack.enter_context(mirrored(plan.run, settings))
            called = callbacks if isinstance(callbacks, list | tuple) else [callbacks] if callbacks else []
            return plan.train(site, stack.enter_context(shutdown_flag()), watchers, called)

    given, folder = _given(config, "rl_train"), Path(run_dir).expanduser() if run_dir else None
    if validate(given).train.stages:
        from rl_node.extras.stages import train_stages

        return train_stages(given, folder, train_one)
    return train_one(given, folder)


def evaluate(
    policy: Name,
    config: Config | Sequence[Config] | None = None,
    *,
    episodes: int = 100,
    seed: int | None = None,
    ros_args: Sequence[str] = (),
) -> "Score":
    """Play a policy file, a run folder's best policy or a shipped one, in the scene that it was trained in."""
    return compare([policy], config, episodes=episodes, seed=seed, ros_args=ros_args)[0].score


def compare(
    policies: Sequence[Name],
    config: Config | Sequence[Config] | None = None,
    *,
    episodes: int = 100,
    seed: int | None = None,
    checkpoints: str | None = None,
    levels: Sequence[str] = (),
    vary: Sequence[str] = (),
    prune: Sequence[float] = (),
    sampled: bool = False,
    steps_file: Name | None = None,
    ros_args: Sequence[str] = (),
) -> "list[Evaluation]":
    """Play each policy on the same goals, under each condition. The keywords are the options of `rl_node eval`."""
    from rl_node.evaluation import candidates
    from rl_node.evaluation import evaluate as evaluation
    from rl_node.evaluation.tables import StepWriter

    given, loaded, trials = _given(config, "rl_eval"), candidates.load_policies(policies, checkpoints), []
    for condition in candidates.conditions(levels, vary, prune):
        for name, policy in loaded.items():
            site = with_ros(evaluation.site_for(policy, given | condition.settings), "rl_eval", ros_args)
            trials.append(evaluation.Trial(name, condition, evaluation.pruned(policy, condition.pruned), site))
    if not trials:
        raise Refused("name a policy: a file, a run folder or a shipped one, such as panda_reach")
    seeds = evaluation.seeds_from(trials[0].site.settings.seed if seed is None else seed, episodes)
    if not steps_file:
        return list(evaluation.evaluate(trials, seeds, sampled))
    with StepWriter(Path(steps_file).expanduser(), trials) as writer:
        return list(evaluation.evaluate(trials, seeds, sampled, writer))


def make_env(
    preset: str,
    config: Config | Sequence[Config] | None = None,
    render_mode: str | None = None,
    ros_args: Sequence[str] = (),
    **settings: Any,
) -> "gymnasium.Env":
    """The entry point of the gymnasium ids. Further keywords are settings: `task={"reward": "dense"}`."""
    from rl_node.cell import Cell
    from rl_node.env import ArmEnv, wrapped

    cell = Cell(resolve(_given(preset, "rl_env") | _given(config, "rl_env") | flatten(settings)))
    cell.check_reach()
    if not cell.settings.on_topics:
        return wrapped(ArmEnv(cell, render_mode=render_mode), cell.settings)
    from rl_node.ros.lifecycle import GatedNode
    from rl_node.ros.sites import topic_env

    node = GatedNode("rl_env", cell.settings, ros_args, threading.Event())
    return wrapped(topic_env(cell, node, render_mode), cell.settings)
