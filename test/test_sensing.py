"""Object poses as cameras give them, and further senses, over DDS."""

import threading
import time

import gymnasium
import numpy as np
import pytest
from commands import wait_for
from geometry_msgs.msg import PoseStamped, TransformStamped, WrenchStamped
from ros_probe import PANDA
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from rl_node import Stopped
from rl_node.cell import Cell
from rl_node.config import resolve
from rl_node.control import poses
from rl_node.control.audit import violations
from rl_node.ros.frames import Frames
from rl_node.ros.names import Names
from rl_node.ros.runtime import pose_message, to_stamp

FORWARD = np.array([0.3, 0, 0])


def on_topics(ros, name="PandaPush", **settings):
    settings |= {"robot.backend": "ros", "autostart": True}
    return ros.enter_context(gymnasium.make(f"rl_node/{name}-v0", ros_args=ros.args, **settings))


class Camera:
    """Publishes its `pose` at 10 Hz, unless that is None."""

    def __init__(self, ros, *position):
        self.pose, self.once = np.array(position), []
        publisher = ros.node.create_publisher(PoseStamped, "camera", 1)

        def publish():
            pose = self.once.pop() if self.once else self.pose
            if pose is not None:
                publisher.publish(pose_message(pose, "panda_link0", to_stamp(time.time() - 0.05)))

        ros.node.create_timer(0.1, publish)


def test_a_jump_is_rejected_a_short_occlusion_holds_the_arm_and_a_long_one_stops_it(ros):
    ros.start("sim", "task.name=push")
    camera, commands = Camera(ros, 0.45, 0.1, 0.05), ros.commands()
    settings = {"object_pose": "camera", "object_offset": [0, 0, -0.03, 0, 0, 0], "object_timeout": 1.5}
    env = on_topics(ros, config={"ros": settings})
    seen = [env.reset(seed=0)[0]["achieved_goal"]]
    camera.once.append(np.array([0.9, 0.1, 0.05]))
    seen += [env.step(FORWARD * 0)[0]["achieved_goal"] for _ in range(8)]
    assert np.array(seen) == pytest.approx(np.tile([0.45, 0.1, 0.02], (9, 1)))
    assert env.unwrapped.robot.link.sensors.tracker.jumps == 1

    del commands[:]
    camera.once += [None] * 8
    durations = []
    for _ in range(12):
        began = time.monotonic()
        env.step(FORWARD)
        durations.append(time.monotonic() - began)
    moved = np.abs(np.diff(commands, axis=0)).max(axis=1) > 0
    assert max(durations) > 0.4
    assert moved[0] and moved[-1] and (~moved).sum() >= 5
    assert not any(violations(env.unwrapped.cell.contract.limits, np.array(commands)).values())

    camera.pose = None
    with pytest.raises(Stopped, match="object_timeout"):
        for _ in range(20):
            env.step(-FORWARD)


def test_pushing_goes_on_from_where_the_object_lies_and_waits_for_the_operator_once_it_has_left(ros):
    ros.start("sim", "task.name=push")
    camera, statuses = Camera(ros, 0.36, -0.14, 0.02), ros.statuses("rl_env")
    env = on_topics(ros, config={"ros.object_pose": "camera"})
    for seed in range(3):
        observation, _ = env.reset(seed=seed)
        assert observation["achieved_goal"] == pytest.approx(camera.pose)
        assert np.abs(observation["desired_goal"] - camera.pose).max() <= 0.15

    camera.pose = np.array([0.2, -0.14, 0.02])
    time.sleep(0.3)
    reset = threading.Thread(target=env.reset)
    reset.start()
    wait_for(lambda: statuses and "put the object back" in statuses[-1])
    camera.pose = np.array([0.5, 0.1, 0.02])
    reset.join(0.7)
    assert reset.is_alive()  # the operator's hand may still be there
    assert ros.call(Trigger, "rl_env/proceed").success
    reset.join(10)
    assert env.step(FORWARD * 0)[0]["achieved_goal"] == pytest.approx(camera.pose)


def transform(parent, child, stamp, *pose):
    message, values = TransformStamped(child_frame_id=child), poses.from_rpy(pose).tolist()
    message.header.frame_id, message.header.stamp = parent, to_stamp(stamp)
    place, turn = message.transform.translation, message.transform.rotation
    place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w = values
    return message


def test_tf_leads_from_a_marker_through_the_world_into_the_cell(ros):
    cell = Cell(resolve({"scene.mount": [0, 0, 0.1, 0, 0, 0]}))
    frames = Frames(ros.node, Names(cell.arm, cell.settings))
    frames.add(transform("world", "panda_link0", 0, 1, 0, 0, 0, 0, np.pi / 2), static=True)
    frames.add(transform("/world", "camera", 0, 1, 0, 2, np.pi, 0, 0), static=True)
    for stamp, y in ((10, -0.5), (11, -0.6)):
        frames.add(transform("camera", "marker", stamp, 0, y, 2, 0, 0, 0), static=False)
    for asked, x, stamp in ((None, 0.6, 11), (10.2, 0.5, 10)):
        pose, oldest = frames.look_up("marker", asked)
        assert (pose[:3], oldest) == (pytest.approx([x, 0, 0.1]), stamp)
    with pytest.raises(Stopped, match="from frame 'elsewhere'"):
        frames.look_up("elsewhere", None)


def test_the_object_is_followed_as_a_tf_frame(ros):
    messages = pytest.importorskip("tf2_msgs.msg")
    ros.start("sim", "task.name=push")
    publisher = ros.node.create_publisher(messages.TFMessage, "/tf", 10)

    def publish():
        camera = transform("panda_link0", "camera", time.time(), 0.5, 0, 1, 0, 0, 0)
        publisher.publish(
            messages.TFMessage(transforms=[camera, transform("camera", "box", time.time(), 0, 0.1, -0.98, 0, 0, 0)])
        )

    ros.node.create_timer(0.1, publish)
    env = on_topics(ros, config={"ros.object_frame": "box"})
    assert env.reset(seed=0)[0]["achieved_goal"] == pytest.approx([0.5, 0.1, 0.02])


def test_rl_sim_publishes_the_wrench_and_the_tasks_arrays(ros):
    settings = {"task.name": "own_tasks:Feeling", "senses.wrench": True, "senses.arrays.touch": 2}
    ros.start("sim", *(f"{key}={value}" for key, value in settings.items()))
    env = on_topics(ros, "PandaReach", config=settings)
    observation, info = env.reset(seed=0)
    assert observation["touch"] == pytest.approx([info["state"][1], 7], abs=0.01)
    assert env.step(FORWARD)[0]["wrench"].tolist() == [0] * 6


def test_one_peak_of_force_between_two_steps_stops_the_arm_where_it_is(ros):
    ros.start("sim")
    commands, joints, forces = ros.commands(), ros.joints(), []
    wrenches = ros.node.create_publisher(WrenchStamped, "wrench", 10)
    touches, touch = ros.node.create_publisher(Float64MultiArray, "touch", 1), [1.0, 2.0]

    def publish():
        message = WrenchStamped()
        message.wrench.force.y = forces.pop() if forces else 3.0
        wrenches.publish(message)
        touches.publish(Float64MultiArray(data=touch))

    ros.node.create_timer(0.005, publish)
    env = on_topics(ros, "PandaReach", safety={"max_force": 30}, senses={"arrays": {"touch": 2}})
    assert set(env.reset(seed=0)[0]) == {"achieved_goal", "desired_goal", "observation", "touch"}
    for _ in range(4):
        env.step(FORWARD)
    forces.append(31.0)
    with pytest.raises(Stopped, match="force limit: the wrist reads 31 N"):
        for _ in range(3):
            env.step(FORWARD)
    time.sleep(0.4)
    assert not env.unwrapped.robot.node.active
    assert len(commands[-1]) == len(PANDA) and commands[-1] == pytest.approx(joints[-1], abs=1e-3)

    touch.append(3.0)
    time.sleep(0.1)
    assert "has 3 values, but senses.arrays says 2" in " ".join(env.unwrapped.robot.link.checks.faults())
