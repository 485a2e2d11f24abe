"""Plays a policy on unseen goals."""

import os
from contextlib import ExitStack, closing

from rl_node.config import Flat
from rl_node.errors import Refused
from rl_node.policy import Policy, require_named_module
from rl_node.scores import Score, score_of, submit_episodes
from rl_node.worker import Site, Worker

EPISODES_A_WORKER = 20  # fewer do not repay its start-up


def site_for(policy: Policy, given: Flat) -> Site:
    """The simulated scene that the policy was trained in, with the user's settings over it."""
    if policy.card.arm:
        cell = policy.cell(given)
        cell.check_reach()
        return Site(cell.settings, cell.arm)
    require_named_module(policy.card.settings["env.id"], given)
    return Site(policy.settings(given), None)


def evaluate(policy: Policy, site: Site, episodes: int, seed: int) -> Score:
    """Episode i is reset with `seed + i`, so the result is the same for any number of cores."""
    if episodes < 1 or seed < 0:
        raise Refused("an evaluation needs at least 1 episode, and a seed of at least 0")
    count = 1 if site.settings.on_topics else min(os.cpu_count() or 1, -(-episodes // EPISODES_A_WORKER))
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(Worker(site))) for _ in range(count)]
        return score_of(submit_episodes(workers, policy.content, range(seed, seed + episodes)))
