"""A process that plays episodes, so that neither a gradient step nor a simulator's crash reaches the other side."""

import logging
import os
import pickle
import queue
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import gymnasium

from rl_node.cell import Cell
from rl_node.config import Settings, own_code
from rl_node.control import Arm
from rl_node.env import make_env
from rl_node.episode import Episode
from rl_node.errors import Interrupted, RlNodeError
from rl_node.logs import log_to_terminal
from rl_node.policy import Policy
from rl_node.rollout import Exploration, play

log = logging.getLogger(__name__)

GRACE_SECONDS = 1.5  # for a worker to brake its arm and end


class Site:
    """Where episodes are played. It is sent to the worker, and opened there."""

    def __init__(self, settings: Settings, arm: Arm | None, render_mode: str | None = None) -> None:
        self.settings, self.arm, self.render_mode = settings, arm, render_mode
        self._own_code = own_code.given_for([settings.task.name, *settings.env.wrappers])
        self._spec = gymnasium.registry.get(settings.env.id or "")  # the user's own script may have registered it

    def open(self, restarted: bool, ending: threading.Event) -> gymnasium.Env:
        return make_env(self.settings, Cell(self.settings, self.arm) if self.arm else None, self.render_mode)

    def bring_code(self) -> None:
        """Make what the user's script defined known in this process."""
        own_code.GIVEN.update(self._own_code)
        if self._spec:
            gymnasium.registry[self._spec.id] = self._spec

    def start_worker(self) -> "Worker":
        return Worker(self, self.settings.train.max_restarts)

    def report(self, progress: dict[str, float]) -> None:
        """Called from another thread with each row of training's progress."""


@dataclass(frozen=True)
class Job:
    seeds: Sequence[int]  # one episode for each
    policy: bytes | None  # None: the newest that the worker was given
    exploration: Exploration | None = None
    filmed: bool = False


class Worker:
    """Plays jobs in order. If its process dies, a new one plays the unfinished jobs again."""

    def __init__(self, site: Site, max_restarts: int = 3) -> None:
        self._site, self._max_restarts = cloudpickle.dumps(site), max_restarts
        self._pending: deque[tuple[Job, Callable[[list[Episode]], Any], Future]] = deque()
        self._newest: bytes | None = None
        self._failure: BaseException | None = None
        self._closing = False
        self._sending = threading.RLock()
        self._spawn(restarted=False)
        self._receiver = threading.Thread(target=self._receive, daemon=True)
        self._receiver.start()

    def submit(self, job: Job, then: Callable[[list[Episode]], Any] = list) -> Future:
        """`then` gets the episodes as soon as they arrive, in another thread; the future has its result."""
        future: Future = Future()
        with self._sending:
            if self._failure:
                raise self._failure
            self._pending.append((job, then, future))
            self._send("job", job)
        return future

    def offer(self, policy: bytes) -> None:
        self._newest = policy
        self._send("policy", policy)

    def report(self, progress: dict[str, float]) -> None:
        self._send("progress", progress)

    def close(self) -> None:
        self._closing = True
        self._send("end", None)
        self._reap()
        self._receiver.join()
        self._connection.close()

    def _spawn(self, restarted: bool) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", f"import {__name__} as w; w.main({theirs.fileno()}, {restarted})"],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=2,
                start_new_session=True,  # Ctrl-C is for the parent, which ends its workers in good order
                env=os.environ | own_code.search_path() | {"OMP_NUM_THREADS": "1"},
            )
        self._connection = Connection(ours.detach())
        self._send("site", self._site)

    def _reap(self) -> None:
        try:
            self._process.wait(GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _send(self, kind: str, content: Any) -> None:
        with self._sending, suppress(OSError):  # the receiving thread deals with a dead process
            self._connection.send((kind, content))

    def _receive(self) -> None:
        crashes = 0
        try:
            while True:
                try:
                    result = self._connection.recv()
                except (EOFError, OSError):
                    result = None
                if isinstance(result, list):
                    _, then, future = self._pending[0]
                    future.set_result(then(result))
                    self._pending.popleft()
                    crashes = 0
                elif isinstance(result, RlNodeError):
                    raise result
                elif self._closing:
                    raise CancelledError  # which frees whatever waits for an unfinished job
                else:
                    crashes += 1
                    self._restart(result, crashes)
        except Exception as error:
            with self._sending:
                self._failure = error
                for _, _, future in self._pending:
                    future.set_exception(error)

    def _restart(self, cause: str | None, crashes: int) -> None:
        self._reap()
        cause = cause or f"exit status {self._process.returncode}"
        if crashes > self._max_restarts:
            raise RlNodeError(f"the env crashed {crashes} times on one episode, past train.max_restarts: {cause}")
        log.warning("the env crashed (%s); playing its episode again, try %d of %d", cause, crashes, self._max_restarts)
        with self._sending:
            if self._closing:
                return
            self._connection.close()
            self._spawn(restarted=True)
            self._send("policy", self._newest)
            for job, _, _ in self._pending:
                self._send("job", job)


class _Player:
    """The worker's side."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._site: Site = pickle.loads(connection.recv()[1])
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._ending = threading.Event()
        self._newest = b""
        self._policy: Policy | None = None

    def run(self, restarted: bool) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        self._site.bring_code()
        with closing(self._site.open(restarted, self._ending)) as env:
            while job := self._jobs.get():
                self._connection.send([self._play(env, job, seed) for seed in job.seeds])

    def _play(self, env: gymnasium.Env, job: Job, seed: int) -> Episode:
        if self._ending.is_set():
            raise Interrupted
        return play(env, lambda: self._load(env, job.policy or self._newest), seed, job.exploration, job.filmed)

    def _load(self, env: gymnasium.Env, content: bytes) -> Policy:
        if not self._policy or self._policy.content != content:
            self._policy = Policy(content)
            self._policy.refuse_other_env(env)
        return self._policy

    def _listen(self) -> None:
        """Takes messages until the parent says to end, or dies."""
        with suppress(EOFError, OSError):
            while (message := self._connection.recv())[0] != "end":
                kind, content = message
                if kind == "job":
                    self._jobs.put(content)
                elif kind == "policy":
                    self._newest = content
                else:
                    self._site.report(content)
        self._ending.set()
        self._jobs.put(None)
        time.sleep(GRACE_SECONDS)
        os._exit(1)


def main(descriptor: int, restarted: bool) -> None:
    log_to_terminal()
    connection = Connection(descriptor)
    with suppress(Interrupted, EOFError, ConnectionError):
        try:
            _Player(connection).run(restarted)
        except RlNodeError as error:
            connection.send(error)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            connection.send(f"{type(error).__name__}: {error}, at {place.filename}:{place.lineno}")
