"""The Python door: joins settings, envs and the trainer, and ROS where the settings ask for it."""

import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rl_node.config import Flat, flatten, read_configs, resolve

if TYPE_CHECKING:
    from rl_node.env import ArmEnv
    from rl_node.learning.plan import Result
    from rl_node.learning.trainer import Watcher
    from rl_node.scores import Score

Config = str | os.PathLike[str] | Mapping[str, Any]


def _given(configs: Config | Sequence[Config] | None, node: str) -> Flat:
    given: Flat = {}
    for config in configs if isinstance(configs, list | tuple) else [configs or {}]:
        given |= flatten(config) if isinstance(config, Mapping) else read_configs([str(config)], node)
    return given


def train(
    config: Config | Sequence[Config] | None = None,
    *,
    run_dir: str | os.PathLike[str] | None = None,
    ros_args: Sequence[str] | None = None,
    watchers: "Sequence[Watcher]" = (),
) -> "Result":
    """Train, or resume. `config` is a preset, a YAML file, a dict of settings, or a list of those, later over earlier.

    With `ros_args`, even empty ones, simulated training runs the `rl_train` node too. Each watcher is called
    after every episode with the steps and seconds so far, and at times with a whole row of progress.
    """
    from rl_node.learning.plan import Plan
    from rl_node.signals import shutdown_flag
    from rl_node.worker import Site

    plan = Plan(_given(config, "rl_train"), Path(run_dir).expanduser() if run_dir else None)
    site = Site(plan.settings, plan.arm)
    if plan.settings.on_topics or ros_args is not None:
        from rl_node.ros.sites import RosSite

        site = RosSite(site, "rl_train", ros_args or ())
    with shutdown_flag() as shutdown:
        return plan.train(site, shutdown, watchers)


def evaluate(
    policy: str | os.PathLike[str],
    config: Config | Sequence[Config] | None = None,
    *,
    episodes: int = 100,
    seed: int | None = None,
    ros_args: Sequence[str] = (),
) -> "Score":
    """Play a policy file, a run folder's best policy or a shipped one, in the scene that it was trained in."""
    from rl_node.evaluation import evaluate as evaluation
    from rl_node.policy import Policy

    loaded = Policy.load(policy)
    site = evaluation.site_for(loaded, _given(config, "rl_eval"))
    if site.settings.on_topics:
        from rl_node.ros.sites import RosSite

        site = RosSite(site, "rl_eval", ros_args)
    return evaluation.evaluate(loaded, site, episodes, site.settings.seed if seed is None else seed)


def make_env(
    preset: str,
    config: Config | Sequence[Config] | None = None,
    render_mode: str | None = None,
    ros_args: Sequence[str] = (),
    **settings: Any,
) -> "ArmEnv":
    """The entry point of the gymnasium ids. Further keywords are settings: `task={"reward": "dense"}`."""
    from rl_node.cell import Cell
    from rl_node.env import ArmEnv

    cell = Cell(resolve(_given(preset, "rl_env") | _given(config, "rl_env") | flatten(settings)))
    cell.check_reach()
    if not cell.settings.on_topics:
        return ArmEnv(cell, render_mode=render_mode)
    from rl_node.ros.lifecycle import GatedNode
    from rl_node.ros.sites import topic_env

    return topic_env(cell, GatedNode("rl_env", cell.settings, ros_args, threading.Event()), render_mode)
