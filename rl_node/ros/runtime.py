"""rclpy's plumbing: a context of our own, parameters, and topics that are read when needed."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import rclpy
from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseStamped
from rclpy.callback_groups import CallbackGroup
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rclpy.subscription import Subscription

from rl_node.config import Flat, override
from rl_node.errors import Refused

RELIABLE = QoSProfile(depth=100)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def best_effort(depth: int) -> QoSProfile:
    """Hears reliable and best-effort publishers alike."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def new_context(ros_args: Sequence[str]) -> Context:
    """Signals stay ours: rclpy's handlers would close the context before a last command could leave."""
    # Over shared memory, Fast DDS stalls every publisher on the machine for a second when any process is killed.
    os.environ.setdefault("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4")
    context = Context()
    try:
        rclpy.init(args=["--ros-args", *ros_args], context=context, signal_handler_options=SignalHandlerOptions.NO)
    except Exception as error:  # rclpy's own errors are private classes
        raise Refused(f"--ros-args: {error}") from None
    return context


@contextmanager
def plain_node(name: str, ros_args: Sequence[str], **options: Any) -> Iterator[tuple[Node, SingleThreadedExecutor]]:
    context = new_context(ros_args)
    node = Node(name, context=context, **options)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    try:
        yield node, executor
    finally:
        executor.shutdown()
        node.destroy_node()
        context.try_shutdown()


def given_parameters(name: str, ros_args: Sequence[str], namespace: str | None = None) -> Flat:
    """What `-p` and `--params-file` say to the node of this name."""
    if not {"-p", "--param", "--params-file"} & set(ros_args):
        return {}
    options = {"automatically_declare_parameters_from_overrides": True, "start_parameter_services": False}
    with plain_node(name, ros_args, namespace=namespace, **options) as (node, _):
        values = {key: parameter.value for key, parameter in node.get_parameters_by_prefix("").items()}
    values.pop("start_type_description_service", None)
    values = {key: value for key, value in values.items() if value or key != "use_sim_time"}  # every node has it
    given: Flat = {}
    for key, value in values.items():
        given |= override(key, list(value) if isinstance(value, Sequence) and not isinstance(value, str) else value)
    return given


class _Unserved(CallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


def inbox(node: Node, kind: type, topic: str, qos: QoSProfile) -> Subscription:
    """A subscription that only `drain` reads. An executor would spend a third of a core on a 1 kHz topic."""
    return node.create_subscription(kind, topic, lambda _: None, qos, callback_group=_Unserved())


def drain(subscription: Subscription, raw: bool = False) -> list[tuple[Any, float]]:
    """The waiting messages, oldest first, each with the monotonic time (s) at which it arrived."""
    messages, offset = [], time.monotonic() - time.time()
    with subscription.handle:
        while taken := subscription.handle.take_message(subscription.msg_type, raw):
            arrived = taken[1]["received_timestamp"]  # 0 where the middleware does not note it
            messages.append((taken[0], arrived * 1e-9 + offset if arrived else time.monotonic()))
    return messages


def seconds(stamp: Any) -> float:
    return stamp.sec + stamp.nanosec * 1e-9


def to_stamp(moment: float, kind: type = Time) -> Any:
    whole, nanoseconds = divmod(round(moment * 1e9), 10**9)
    return kind(sec=whole, nanosec=nanoseconds)


def pose_message(values: np.ndarray, frame: str, stamp: Time) -> PoseStamped:
    """From a position, or a position and a quaternion as x, y, z, w."""
    message = PoseStamped()
    message.header.frame_id, message.header.stamp = frame, stamp
    position, rotation = message.pose.position, message.pose.orientation
    position.x, position.y, position.z, *quaternion = values.tolist()
    rotation.x, rotation.y, rotation.z, rotation.w = quaternion or (0.0, 0.0, 0.0, 1.0)
    return message
