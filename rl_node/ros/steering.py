"""A person in the loop: steering that overrides the policy, and a mark for success."""

import math
import time
from typing import Any

import gymnasium
import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node
from rclpy.subscription import Subscription
from sensor_msgs.msg import Joy
from std_msgs.msg import Bool

from rl_node.control import poses
from rl_node.env import ArmEnv
from rl_node.errors import Refused, Stopped
from rl_node.rollout import STEERED
from rl_node.ros.names import Names
from rl_node.ros.runtime import RELIABLE, best_effort, drain, inbox

LASTS = 0.25  # s that a message steers for, so that a dropped connection moves nothing further
GRIP_SECONDS = 0.5  # that a gripper command keeps the policy away
KINDS = {kind.__name__: kind for kind in (Twist, TwistStamped, Joy)}


class Steered(gymnasium.Wrapper):
    """A person's action goes through the same controller and limits as the policy's."""

    def __init__(self, env: ArmEnv, node: Node, alone: bool) -> None:
        """`alone`: no policy acts, so the arm rests whenever the person does."""
        super().__init__(env)
        self._arm, self._node, self._alone = env, node, alone
        self._ros, self._contract = env.cell.settings.ros, env.cell.contract
        self._names = Names(env.cell.arm, env.cell.settings)
        if not self._contract.moves_tool:
            raise Refused("ros.steer moves the tool, so it needs control.action=tool")
        self._open: bool | None = None  # as the person last asked
        self._steering: Subscription | None = None
        self._grips = inbox(node, Bool, self._ros.steer_gripper, RELIABLE)
        self._subscribe()

    def reset(self, **options: Any) -> Any:
        """What came before the episode must not move the arm in it."""
        result = super().reset(**options)
        self._subscribe()
        for subscription in filter(None, (self._steering, self._grips)):
            drain(subscription)
        self._motion, self._open = np.zeros(3), None
        self._moves_until = self._grips_until = -math.inf
        return result

    def step(self, action: Any) -> Any:
        try:
            self._listen()
        except Stopped as cause:
            self._arm.robot.stop(cause)
            raise
        now = time.monotonic()
        if not (self._alone or now < max(self._moves_until, self._grips_until)):
            self._open = None
            return super().step(action)
        motion = self._motion * (now < self._moves_until)
        opened = self._arm.controller.open if self._open is None else self._open
        steered = np.append(motion / max(float(np.linalg.norm(motion)), 1.0), 1.0 if opened else -1.0)[: len(action)]
        *result, info = super().step(steered)
        return *result, info | {STEERED: steered}

    def _subscribe(self) -> None:
        """To whichever of the kinds the topic turns out to carry."""
        if not self._steering:
            for info in self._node.get_publishers_info_by_topic(self._node.resolve_topic_name(self._ros.steer)):
                if kind := KINDS.get(info.topic_type.rpartition("/")[2]):
                    self._steering = inbox(self._node, kind, str(self._ros.steer), best_effort(20))
                    return

    def _listen(self) -> None:
        self._subscribe()
        for message, arrived in drain(self._grips):
            self._open, self._grips_until = message.data, arrived + GRIP_SECONDS
        for message, arrived in drain(self._steering) if self._steering else ():
            motion = self._from_joy(message) if isinstance(message, Joy) else self._from_twist(message)
            self._moves_until = -math.inf if motion is None else arrived + LASTS
            if motion is not None:
                self._motion = poses.matrix(self._names.mount)[:3, :3] @ motion

    def _from_twist(self, message: Twist | TwistStamped) -> np.ndarray | None:
        """Devices that are left alone publish zeros, so those hand the arm back."""
        if isinstance(message, TwistStamped):
            if fault := self._names.frame_fault(message.header.frame_id):
                raise Stopped(f"the twist on {self._ros.steer} {fault}")
            message = message.twist
        speed = np.array([message.linear.x, message.linear.y, message.linear.z])
        return speed * self._contract.period / self._contract.tool_step if speed.any() else None

    def _from_joy(self, message: Joy) -> np.ndarray | None:
        axes, buttons = self._ros.joy_axes, self._ros.joy_buttons
        if max(map(abs, axes)) > len(message.axes) or max(buttons) > len(message.buttons):
            raise Stopped(f"{self._ros.steer} has too few axes or buttons for ros.joy_axes and ros.joy_buttons")
        held, opens, closes = (message.buttons[number - 1] for number in buttons)
        if held and (opens or closes):
            self._open = not closes
        return np.array([np.sign(number) * message.axes[abs(number) - 1] for number in axes]) if held else None


class Marked(gymnasium.Wrapper):
    """Only a person, or their own node, judges success. The mark ends the episode."""

    def __init__(self, env: gymnasium.Env, node: Node, topic: str) -> None:
        super().__init__(env)
        self._marks = inbox(node, Bool, topic, RELIABLE)

    def reset(self, **options: Any) -> Any:
        observation, info = super().reset(**options)
        drain(self._marks)
        return observation, info | {"is_success": False}

    def step(self, action: Any) -> Any:
        observation, _, _, truncated, info = super().step(action)
        marked = any(message.data for message, _ in drain(self._marks))
        if marked:
            self.get_wrapper_attr("robot").hold()
        return observation, marked - 1.0, marked, truncated, info | {"is_success": marked}
