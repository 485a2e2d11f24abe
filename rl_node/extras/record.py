"""Records episodes for `train.demos`: from a task's script, from a policy, or from a person."""

import logging
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from rl_node.cell import Cell
from rl_node.config import Flat, resolve
from rl_node.env import make_env
from rl_node.errors import Refused
from rl_node.evaluation.evaluate import seeds_from, site_for
from rl_node.learning.learner import Learner
from rl_node.learning.plan import portable_form
from rl_node.policy import CARRIED, Card, Policy
from rl_node.rollout import Exploration
from rl_node.runs.recording import Recording
from rl_node.seeds import Stream, episode_seed
from rl_node.worker import Job, Site

log = logging.getLogger(__name__)


def record(
    out: Path, given: Flat, episodes: int, policy_name: str | None, person: bool, with_ros: Callable[[Site], Site]
) -> Recording:
    """Goes on until the folder holds that many episodes."""
    seeds_from(0, episodes)
    if person:
        given = {"ros.steer": "steer"} | given
    policy, site = _loaded(policy_name, given) if policy_name else _untrained(given)
    settings = site.settings
    if person and not settings.on_topics:
        raise Refused("a person steers over topics: add robot.backend=ros, with rl_sim or an arm on them")
    carried = portable_form(settings).flat(*CARRIED)
    recording = Recording(out, Card(steps=0, interface=policy.interface, settings=carried, arm=site.arm))
    exploration = None if policy_name or person else Exploration(None, scripted=True)
    with recording.opened(), closing(with_ros(site).start_worker()) as worker:
        while recording.episodes < episodes:
            seed = episode_seed(settings.seed, Stream.RECORDING, recording.episodes)
            (episode,) = worker.submit(Job([seed], policy.content, exploration)).result()
            recording.add(episode)
            outcome = episode.ending or {True: "success", False: "no success", None: "done"}[episode.success]
            log.info("episode %d: %d steps, %s", recording.episodes, episode.steps, outcome)
    return recording


def _loaded(name: str, given: Flat) -> tuple[Policy, Site]:
    policy = Policy.load(name)
    return policy, site_for(policy, given)


def _untrained(given: Flat) -> tuple[Policy, Site]:
    """A policy that only gives the episodes their shape, since the script or the person takes every step."""
    settings = resolve(given)
    if settings.env.id or settings.control.action != "tool":
        raise Refused("scripts and people move a tool: with env.id or control.action=joint, record a --policy")
    cell = Cell(settings)
    cell.check_reach()
    with closing(make_env(cell.settings, cell)) as env:
        return Policy(Learner(cell.settings, env, cell.arm).policy(0)), Site(cell.settings, cell.arm)
