"""Simulation in the loop: the real `rl_policy` against a simulator, over DDS, one goal after another."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from std_msgs.msg import Float64MultiArray, String
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from rl_node.cell import Cell
from rl_node.config import Flat, own_code
from rl_node.control import State
from rl_node.control.audit import violations
from rl_node.errors import Interrupted, Refused, Stopped
from rl_node.evaluation.sil_report import Attempt, SilReport
from rl_node.policy import Policy
from rl_node.ros.motors import commands_a_period
from rl_node.ros.names import Names, refuse_absolute_topics
from rl_node.ros.runtime import LATCHED, RELIABLE, best_effort, drain, inbox, plain_node, to_stamp
from rl_node.ros.sensors import Sensors
from rl_node.ros.serve import cell_to_serve

START_SECONDS = 30.0  # for the nodes to start and pass their checks
POLL = 0.02  # s
SET_PARENT_DEATH_SIGNAL = 1  # of prctl


@contextmanager
def _child(*arguments: str) -> Iterator[subprocess.Popen]:
    """An rl_node command that ends with this process, however that ends."""
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
    process = subprocess.Popen(
        [sys.executable, "-m", "rl_node", *arguments],
        stdout=2,
        env=os.environ | own_code.search_path(),
        preexec_fn=prctl and (lambda: prctl(SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)),
    )
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


class _Client:
    """Sends goals as an application would, and listens in on the states and the commands."""

    def __init__(self, node: Node, executor: SingleThreadedExecutor, cell: Cell, alive: Callable[[], None]) -> None:
        self._executor, self._cell, self._alive = executor, cell, alive
        settings, self._names = cell.settings, Names(cell.arm, cell.settings)
        self._sensors = Sensors(node, settings, self._names, cell.contract)
        self._interpolates = settings.ros.controller == "trajectory"
        self._goals = node.create_publisher(PoseStamped, settings.ros.goal, RELIABLE)
        self._results = inbox(node, String, "rl_policy/result", RELIABLE)
        self._statuses = inbox(node, String, "rl_policy/status", LATCHED)
        kind = JointTrajectory if self._interpolates else Float64MultiArray
        self._commands = inbox(node, kind, self._names.commands, best_effort(100_000))
        self._restart = node.create_client(Trigger, "rl_sim/restart")
        self._change_state = node.create_client(ChangeState, "rl_policy/change_state")
        self._node, self.status = node, "it has said nothing"

    def await_start(self) -> None:
        def ready() -> bool:
            listeners = self._node.get_subscriptions_info_by_topic(self._goals.topic_name)
            connected = self._goals.get_subscription_count() >= len(listeners) > 0
            return self.status.startswith(("active", "stopped")) and connected and self._state() is not None

        if not self._wait(ready, START_SECONDS):
            raise Refused(f"rl_policy did not become active within {START_SECONDS:g} s: {self.status}")

    def reactivate(self) -> None:
        """A stop costs the goal that it interrupted, and not all that follow."""
        if self.status.startswith("stopped"):
            request = ChangeState.Request(transition=Transition(id=Transition.TRANSITION_ACTIVATE))
            self._wait(self._change_state.service_is_ready, START_SECONDS)
            self._wait(self._change_state.call_async(request).done, START_SECONDS)

    def new_scene(self) -> None:
        answer = self._restart.call_async(Trigger.Request())
        self._wait(answer.done, START_SECONDS)
        faults = self._cell.settings.sim
        self._wait(lambda: False, 0.1 + faults.latency + faults.jitter)
        if tracker := self._sensors.tracker:
            tracker.await_new()
            with suppress(Stopped):
                self._wait(lambda: not tracker.hidden(), START_SECONDS)

    def attempt(self, number: int, rng: np.random.Generator) -> Attempt:
        cell, states, results = self._cell, list[State](), list[dict[str, Any]]()
        self._wait(lambda: self._state() is not None, 1.0)
        if not (start := self._state()):
            return Attempt(np.full(3, np.nan), "stopped", self.status)
        goal = cell.task.draw_goal(rng, cell.contract.kinematics.tool(start.joints), start.object_pose)
        self._goals.publish(self._names.message(goal, to_stamp(number)))

        def concluded() -> bool:
            states.extend(filter(None, [self._state()]))
            results.extend(json.loads(message.data) for message, _ in drain(self._results))
            return bool(results) and results[-1]["stamp"][0] == number

        if not self._wait(concluded, 10 * cell.settings.serve.goal_timeout + START_SECONDS):
            raise Refused(f"rl_policy gave no result for goal {number}")
        self._wait(lambda: False, POLL)
        commands = drain(self._commands)
        targets = np.array([m.points[0].positions if self._interpolates else m.data for m, _ in commands])
        parts, result = commands_a_period(cell.settings), results[-1]
        judged = targets[:-1] if result["result"] == "stopped" else targets  # a stop holds at once
        intervals = np.diff([arrived for _, arrived in commands][::parts])
        broken = violations(cell.contract.limits, judged, parts)
        return Attempt(goal, result["result"], result["reason"], result["seconds"], broken, intervals, states)

    def _state(self) -> State | None:
        try:
            return self._sensors.state()
        except Stopped:
            return None

    def _wait(self, done: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self._alive()
            self._executor.spin_once(POLL)
            self._sensors.poll()
            for message, _ in drain(self._statuses):
                self.status = message.data
            if done():
                return True
        return False


def run_sil(policy: Policy, given: Flat, ros_args: Sequence[str], shutdown: threading.Event) -> SilReport:
    if not policy.settings(given).sil.external:
        given = given | {"ros.object_frame": None}  # rl_sim publishes no TF
    cell = cell_to_serve(policy, given)
    settings, private = cell.settings, not cell.settings.sil.external
    if settings.serve.dry_run:
        raise Refused("serve.dry_run moves nothing, so sil would have nothing to judge")
    if private:  # the user's remappings are dropped too, so that nothing leads out of the namespace
        refuse_absolute_topics(settings)
        cell.check_reach()
        space = f"/sil_{uuid.uuid4().hex[:12]}"
        ros_args = ["-r", f"__ns:={space}", "-r", f"/clock:={space}/clock", "-r", f"/diagnostics:={space}/diagnostics"]
    with ExitStack() as stack:
        config = Path(stack.enter_context(tempfile.TemporaryDirectory()), "settings.yaml")
        config.write_text(json.dumps(settings.flat() | {"autostart": True}, ensure_ascii=False), "utf-8")
        shared = ["--config", str(config), "--ros-args", *_remappings(ros_args), "--log-level", "error"]
        children = {"rl_sim": stack.enter_context(_child("sim", *shared))} if private else {}
        children["rl_policy"] = stack.enter_context(_child("serve", str(policy.path), *shared))

        def alive() -> None:
            if shutdown.is_set():
                raise Interrupted
            for name, process in children.items():
                if process.poll() is not None:
                    raise Refused(f"{name} ended with exit status {process.returncode}")

        client = _Client(*stack.enter_context(plain_node("rl_sil", ros_args)), cell, alive)
        client.await_start()
        rng, attempts = np.random.default_rng(settings.seed), []
        for number in range(1, settings.sil.goals + 1):
            if private and cell.task.needs.object and number > 1:
                client.new_scene()
            if private:
                client.reactivate()
            attempts.append(client.attempt(number, rng))
        return SilReport(attempts, cell.contract.period, settings.sil.threshold)


def _remappings(ros_args: Sequence[str]) -> list[str]:
    """Those that a child should share: the namespace and topics, but not the node's name."""
    rules = [rule for flag, rule in pairwise(ros_args) if flag in ("-r", "--remap")]
    return [part for rule in rules if "__node:=" not in rule and "__name:=" not in rule for part in ("-r", rule)]
