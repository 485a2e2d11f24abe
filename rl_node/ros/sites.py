"""Envs with a node around them: a real arm's, or the simulator's with `rl_train` looking on."""

import json
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import gymnasium
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from rl_node.cell import Cell
from rl_node.env import ArmEnv, wrapped
from rl_node.errors import Interrupted
from rl_node.ros.lifecycle import GatedNode
from rl_node.ros.names import Names
from rl_node.ros.robot import TopicRobot
from rl_node.ros.runtime import RELIABLE, new_context
from rl_node.ros.steering import Marked, Steered
from rl_node.worker import Site, Worker

SHOW_EVERY = 0.02  # s between joint states of a simulator that runs many times faster than real time


def topic_env(cell: Cell, node: GatedNode, render_mode: str | None = None) -> ArmEnv:
    try:
        return ArmEnv(cell, lambda controller: TopicRobot(node, cell, controller), render_mode)
    except BaseException:
        node.close()
        raise


class Shown(gymnasium.Wrapper):
    """Publishes a simulated arm on `~/joint_states`, and pauses between episodes while the node is inactive."""

    def __init__(self, env: gymnasium.Env, node: GatedNode, joints: list[str]) -> None:
        super().__init__(env)
        self._node, self._joints, self._shown_at = node, joints, 0.0
        self._publisher = node.create_publisher(JointState, "~/joint_states", RELIABLE)
        node.activate()
        self._spinner = threading.Thread(target=self._spin, daemon=True)
        self._spinner.start()

    def reset(self, **options: Any) -> Any:
        while not self._node.active:
            if self._node.ending.wait(0.05):
                raise Interrupted
        return super().reset(**options)

    def step(self, action: Any) -> Any:
        result = super().step(action)
        if self._joints and time.monotonic() - self._shown_at > SHOW_EVERY:
            self._shown_at = time.monotonic()
            message = JointState(name=self._joints, position=result[4]["state"][1 : 1 + len(self._joints)].tolist())
            message.header.stamp = self._node.get_clock().now().to_msg()
            self._publisher.publish(message)
        return result

    def close(self) -> None:
        self._node.ending.set()
        self._spinner.join()
        self._node.close()
        super().close()

    def _spin(self) -> None:
        with suppress(Interrupted):
            while True:
                self._node.spin(0.1)


class RosSite(Site):
    """The node lives in the worker, beside the env, so that it answers however busy the learner is."""

    def __init__(self, site: Site, name: str, ros_args: Sequence[str], person_alone: bool = False) -> None:
        super().__init__(site.settings, site.arm)
        self._name, self._ros_args, self._person_alone = name, list(ros_args), person_alone
        self._progress: Any = None
        self._plain, self._has_worker = site, False
        new_context(ros_args).try_shutdown()  # refuse bad arguments and names now, before a run begins
        if site.arm:
            Names(site.arm, site.settings)

    def open(self, restarted: bool, ending: threading.Event) -> gymnasium.Env:
        """After a crash, a real arm waits for someone to activate it again."""
        on_topics = self.settings.on_topics
        settings = self.settings.model_copy(update={"autostart": not on_topics or self.settings.autostart > restarted})
        node = GatedNode(self._name, settings, self._ros_args, ending)
        self._progress = node.create_publisher(String, "~/progress", RELIABLE)
        if on_topics:
            arm = topic_env(Cell(settings, self.arm), node)
            steered = settings.ros.steer and self._name != "rl_eval"
            env = Steered(arm, node, self._person_alone) if steered else arm
            return wrapped(Marked(env, node, settings.ros.success) if settings.ros.success else env, settings)
        return Shown(super().open(restarted, ending), node, self.arm.joints if self.arm else [])

    def start_worker(self) -> Worker:
        """There is one node, so further collectors play without."""
        site, self._has_worker = self._plain if self._has_worker and not self.settings.on_topics else self, True
        return Worker(site, self.settings.train.max_restarts)

    def report(self, progress: dict[str, float]) -> None:
        if self._progress:
            self._progress.publish(String(data=json.dumps(progress)))
