"""Collectors as Ray actors. Each holds an ordinary worker, so an episode is the same wherever it is played."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from rl_node.config import own_code
from rl_node.episode import Episode
from rl_node.errors import Refused, RlNodeError, needs_extra
from rl_node.worker import Job, Site, Worker

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
with needs_extra("ray"):
    import ray


def connect(address: str | None) -> None:
    """To that cluster, or to a new one on this machine."""
    if ray.is_initialized():
        return
    environment = own_code.search_path() | {"RAY_CHDIR_TO_TRIAL_DIR": "0"}
    options: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}
    options |= {"address": address} if address else {"address": "local", "include_dashboard": False}
    try:
        ray.init(runtime_env={"env_vars": environment}, **options)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise Refused(f"cannot connect to Ray at {address or 'this machine'}: {error}") from None


class _Host:
    def __init__(self, site: Site) -> None:
        self._worker = Worker(site, site.settings.train.max_restarts)

    def play(self, job: Job) -> list[Episode] | RlNodeError:
        try:
            return self._worker.submit(job).result()
        except RlNodeError as error:
            return error


class _RemoteWorker(Worker):
    """If its node dies, Ray starts it on another, and plays the unfinished jobs again."""

    def __init__(self, site: Site) -> None:
        host: Any = ray.remote(_Host)
        self._host = host.options(
            num_cpus=0, scheduling_strategy="SPREAD", max_restarts=-1, max_task_retries=-1
        ).remote(site)
        self._waiter = ThreadPoolExecutor(1)

    def submit(self, job: Job, then: Callable[[list[Episode]], Any] = list) -> Future:
        return self._waiter.submit(self._receive_from, self._host.play.remote(job), then)

    def close(self) -> None:
        ray.kill(self._host)
        self._waiter.shutdown(cancel_futures=True)

    def _send(self, kind: str, content: Any) -> None:
        """Offers and reports are for an arm's node."""

    def _receive_from(self, promise: Any, then: Callable[[list[Episode]], Any]) -> Any:
        try:
            played = ray.get(promise)
        except ray.exceptions.RayError as error:
            raise RlNodeError(f"a collector on the cluster failed: {error}") from None
        if isinstance(played, RlNodeError):
            raise played
        return then(played)


class ClusterSite(Site):
    def __init__(self, site: Site) -> None:
        super().__init__(site.settings, site.arm)
        self._plain = site
        connect(site.settings.train.address)

    def start_worker(self) -> Worker:
        return _RemoteWorker(self._plain)
