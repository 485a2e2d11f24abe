"""Shows policies at work, in windows or in one film."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from pathlib import Path

from rl_node.config import Flat
from rl_node.episode import Episode
from rl_node.errors import Refused
from rl_node.evaluation.evaluate import site_for
from rl_node.film import Film, check_film_path
from rl_node.policy import Policy
from rl_node.runs import durable
from rl_node.worker import Job

MAX_POLICIES, MAX_EPISODES = 8, 50


def watch(
    policies: Mapping[str, Policy], given: Flat, seeds: Sequence[int], out: Path | None
) -> dict[str, list[Episode]]:
    """Without `out`, each policy has a window of its own."""
    if len(policies) > MAX_POLICIES or (out and len(policies) * len(seeds) > MAX_EPISODES):
        raise Refused(f"at most {MAX_POLICIES} policies can be watched, and {MAX_EPISODES} episodes filmed in all")
    if out:
        check_film_path(out)
    played = play_shown(policies, given, seeds, filmed=bool(out))
    if out:
        scenes = [
            Film.side_by_side([e.film for e in episodes if e.film], [f"{name}, seed {seed}" for name in policies])
            for seed, *episodes in zip(seeds, *played.values(), strict=True)
        ]
        film = Film([frame for scene in scenes for frame in scene.frames], scenes[0].frame_seconds)
        durable.replace(out, film.encoded(out.suffix))
    return played


def play_shown(
    policies: Mapping[str, Policy], given: Flat, seeds: Sequence[int], filmed: bool
) -> dict[str, list[Episode]]:
    sites = [site_for(policy, given, "rgb_array" if filmed else "human") for policy in policies.values()]
    if any(site.settings.on_topics for site in sites):
        raise Refused("only a simulator can be watched or filmed, not robot.backend=ros")
    futures: dict[str, list[Future]] = {}
    copies = 2 if filmed and len(sites) == 1 and len(seeds) > 1 else 1  # drawing is slow, so use another core
    with ExitStack() as stack:
        for (name, policy), site in zip(policies.items(), sites, strict=True):
            workers = [stack.enter_context(closing(site.start_worker())) for _ in range(copies)]
            jobs = [Job([seed], policy.content, filmed=filmed) for seed in seeds]
            futures[name] = [workers[index % copies].submit(job) for index, job in enumerate(jobs)]
        return {name: [future.result()[0] for future in waiting] for name, waiting in futures.items()}
