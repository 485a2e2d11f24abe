"""Reads the joint states, goals and object poses of a ROS 2 bag, with no ROS installed."""

from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rl_node.cell import Cell
from rl_node.control import poses
from rl_node.control.names import DriverNames
from rl_node.errors import Refused, needs_extra

with needs_extra("bags"):
    from rosbags.highlevel import AnyReader, AnyReaderError
    from rosbags.serde import SerdeError
    from rosbags.typesys import Stores, get_typestore

JOINTS, POSE = "sensor_msgs/msg/JointState", "geometry_msgs/msg/PoseStamped"
GOAL, OBJECT = "the goal", "the object"


class Track(NamedTuple):
    times: np.ndarray  # s on the bag's clock, rising
    values: np.ndarray


def read_tracks(bag: Path, cell: Cell, dropped: Counter[str]) -> dict[str, Track]:
    """A track for each joint that the task needs, for the goal, and for the object. Poses are in the cell's frame."""
    ros, names, needs = cell.settings.ros, DriverNames(cell.arm, cell.settings), cell.contract.needs
    joints = [*names.joints, *[names.finger or ""] * (needs.grip == "action")]
    wanted = {"joint_states": JOINTS, "goal": POSE} | ({"object_pose": POSE} if needs.object else {})
    wanted |= {"gripper_states": JOINTS} if ros.gripper_states and needs.grip == "action" else {}
    rows: dict[str, list[tuple[float, float, Any]]] = defaultdict(list)  # received, stamped, value
    whole = bag.parent if bag.is_file() and (bag.parent / "metadata.yaml").exists() else bag
    try:
        with AnyReader([whole], default_typestore=get_typestore(Stores.LATEST)) as reader:
            keys = {_topic(reader, getattr(ros, key), kind, key): key for key, kind in wanted.items()}
            for connection, received, content in reader.messages([c for c in reader.connections if c.topic in keys]):
                message = _decoded(reader, content, connection.msgtype)
                times = received * 1e-9, message.header.stamp.sec + message.header.stamp.nanosec * 1e-9
                if connection.msgtype == JOINTS:
                    for name, position in zip(message.name, message.position, strict=False):
                        rows[name].append((*times, position))
                elif fault := names.frame_fault(message.header.frame_id):
                    raise Refused(f"the pose on {connection.topic} {fault}")
                else:
                    pose = poses.compose(names.mount, poses.from_parts(message.pose.position, message.pose.orientation))
                    if keys[connection.topic] == "goal":  # senders stamp goals as they please
                        rows[GOAL].append((times[0], 0.0, pose[:3]))
                    else:
                        rows[OBJECT].append((*times, poses.compose(pose, poses.from_rpy(ros.object_offset))))
    except Refused:
        raise
    except Exception as error:  # rosbags lets through the errors of SQLite, of its decompressors and of its parsers
        raise Refused(f"cannot read {bag} as a ROS 2 bag: {error}") from None
    needed = [*joints, GOAL, *[OBJECT] * needs.object]
    if missing := [name for name in needed if name not in rows]:
        raise Refused(f"{bag} has nothing on {', '.join(missing)}; it has {', '.join(rows)}. See ros.joint_names")
    return {name: _track(name, rows[name], dropped) for name in needed}


def _decoded(reader: Any, content: bytes, kind: str) -> Any:
    """Fast DDS's serialiser leaves four spare bytes for each empty list of floats, which rosbags refuses."""
    for spare in (0, 4, 8):
        with suppress(AnyReaderError, SerdeError):
            return reader.deserialize(content[: len(content) - spare], kind)
    return reader.deserialize(content[:-12], kind)


def _topic(reader: Any, name: str, kind: str, key: str) -> str:
    """A relative name matches in any namespace, if only one has it."""
    topics = sorted({connection.topic for connection in reader.connections if connection.msgtype == kind})
    found = [topic for topic in topics if topic == f"/{name.lstrip('/')}"] or [
        t for t in topics if t.endswith(f"/{name}")
    ]
    if len(found) != 1:
        raise Refused(
            f"ros.{key}={name} must match one {kind} topic of the bag, which has: {', '.join(topics) or 'none'}"
        )
    return found[0]


def _track(name: str, rows: list[tuple[float, float, Any]], dropped: Counter[str]) -> Track:
    """Stamps give the spacing, and times of arrival the clock, so that simulated time and its resets do no harm."""
    received, stamped, values = (np.array(column) for column in zip(*rows, strict=True))
    times = received.copy()
    for run in np.split(np.arange(len(rows)), np.flatnonzero(np.abs(np.diff(received - stamped)) > 1) + 1):
        if stamped[run].all():
            times[run] = stamped[run] + np.median(received[run] - stamped[run])
    finite = np.isfinite(values.reshape(len(values), -1)).all(axis=1)
    rising = times > np.append(-np.inf, np.maximum.accumulate(times)[:-1])
    dropped[f"values of {name} that are not finite"] += int((~finite).sum())
    dropped[f"values of {name} that repeat a stamp, or are out of order"] += int((~rising).sum())
    if not (finite & rising).any():
        raise Refused(f"the bag has no finite value of {name}")
    return Track(times[finite & rising], values[finite & rising])
