"""`rl_node check`, `rl_node sil` and the driver presets."""

import json
import time
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pybullet_data
import pytest
from commands import children, is_running, rl_node, wait_for
from ros_probe import COMMANDS, PANDA
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, String
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from rl_node import Policy
from rl_node.ros.runtime import LATCHED, best_effort

HOME = dict(zip(PANDA, Policy.load("panda_reach").card.arm.posture, strict=True))
PANDA_URDF = Path(pybullet_data.getDataPath(), "franka_panda/panda.urdf").read_text()


def failures(ros, *arguments, expect=1):
    printed = rl_node("check", *arguments, "--ros-args", *ros.args, expect=expect).stdout
    return "\n".join(line for line in printed.splitlines() if line.startswith("FAIL"))


def sil(*arguments, expect=0):
    return json.loads(rl_node("sil", "--json", *arguments, expect=expect).stdout)


def test_check_passes_on_a_sound_arm_and_moves_nothing(ros):
    commands, description = ros.commands(), ros.node.create_publisher(String, "robot_description", LATCHED)
    description.publish(String(data=PANDA_URDF))
    ros.pose_as_driver(HOME)
    assert not failures(ros, expect=0)
    assert not commands
    assert "lack lbr_iiwa_joint_1" in failures(ros, "kuka_reach")


def test_check_says_what_is_missing(ros):
    said = failures(ros, "use_sim_time=true")
    assert all(fault in said for fault in ("/clock is silent", "nothing publishes JointState", "no controller takes"))


def test_check_says_what_is_wrong(ros):
    ros.commands()
    ros.pose_as_driver(HOME | {"panda_joint1": 1.5}, rate=10)
    ros.node.create_publisher(JointTrajectory, COMMANDS, 1)
    ros.node.create_publisher(Bool, "estop", best_effort(1))
    longer_forearm = String(data=PANDA_URDF.replace("-0.0825 0.384 0", "-0.0825 0.4 0"))
    ros.node.create_publisher(String, "robot_description", LATCHED).publish(longer_forearm)
    said = failures(ros)
    faults = (
        "slower than control.rate",
        "outside the workspace",
        "something else commands",
        "best-effort",
        "other kinematics",
    )
    assert [fault for fault in faults if fault not in said] == []


def test_check_sees_a_clock_that_is_off(ros):
    ros.pose_as_driver({"parts": [HOME], "age": 3})
    assert "behind this node's clock" in failures(ros)


def test_sil_reaches_goals_through_a_bad_network_and_writes_junit():
    faults = ["sim.latency=0.04", "sim.jitter=0.005", "sim.drop=0.05", "sim.noise=0.0003", "sim.shuffle=true"]
    report = sil("panda_reach", "sil.goals=4", "sil.junit=out/sil.xml", *faults)
    assert (report["reached"], report["limit_violations"]) == (4, 0)
    assert ElementTree.parse("out/sil.xml").getroot().attrib["failures"] == "0"


@pytest.mark.parametrize("name", ["panda_push", "panda_pick_place", "kuka_insert"])
def test_sil_serves_the_object_tasks(name):
    assert sil(name, "ros.lockstep=true", "sil.goals=10", "sil.threshold=0.8")["limit_violations"] == 0


def test_sil_tells_a_bad_policy_from_a_run_that_could_not_happen():
    rl_node("train", "--run-dir", "untrained", "train.steps=1")
    assert sil("untrained", "ros.lockstep=true", "sil.goals=2", "sil.junit=sil.xml", expect=1)["reached"] == 0
    assert ElementTree.parse("sil.xml").find("testcase/failure").get("message") == "reached 0 of 2 goals"
    assert "neither a file" in rl_node("sil", "missing.onnx", expect=2).stderr


def test_in_sil_a_stop_costs_one_goal_and_not_the_rest():
    printed = rl_node("sil", "panda_reach", "sim.motor_gain=0", "sil.goals=2", expect=1).stdout
    assert "stopped: tracking error" in printed
    assert "refused" not in printed


def test_a_simulator_of_our_own_cannot_meet_a_real_arm(ros):
    for command in (["sil", "panda_reach"], ["sim"]):
        assert "absolute" in rl_node(*command, "ros.joint_states=/joint_states", expect=2).stderr
    commands, states = ros.commands(), ros.listen(JointState, "joint_states")
    remap = ["-r", f"{COMMANDS}:={ros.namespace}/{COMMANDS}"]
    assert sil("panda_reach", "sil.goals=1", "--ros-args", *ros.args, *remap)["reached"] == 1
    assert not commands
    assert not states


def test_rl_sim_is_in_sim_by_default(ros, processes):
    processes.start("sim")
    wait_for(lambda: ("rl_sim", "/sim") in ros.node.get_node_names_and_namespaces())


def test_sil_drives_the_users_simulator_on_request(ros):
    commands = ros.commands()
    ros.start("sim", "sim.state_rate=500", "use_sim_time=true")
    assert sil("panda_reach", "sil.goals=2", "sil.external=true", "use_sim_time=true", "--ros-args", *ros.args)[
        "passed"
    ]
    assert commands


def test_nothing_outlives_a_killed_sil(processes):
    process = processes.start("sil", "panda_reach")
    nodes = wait_for(lambda: len(children(process)) == 2 and children(process))
    time.sleep(1)
    process.kill()
    wait_for(lambda: not any(map(is_running, nodes)), 5)


def test_rl_sim_rejects_what_a_trajectory_controller_rejects(ros):
    joints, sim = ros.joints(), ros.start("sim")
    commands, start = ros.publisher(JointTrajectory, COMMANDS), wait_for(lambda: joints)[-1]
    moved = (start + 0.1).tolist()
    for names, points in [
        (PANDA, []),
        (PANDA[:6], [JointTrajectoryPoint(positions=moved[:6])]),
        (PANDA, [JointTrajectoryPoint(positions=moved, velocities=[1.0] * 7)]),
        (PANDA, [JointTrajectoryPoint(positions=[np.nan] * 7)]),
    ]:
        commands.publish(JointTrajectory(joint_names=names, points=points))
    time.sleep(0.5)
    assert joints[-1] == pytest.approx(start, abs=1e-3)
    assert "rejected" in sim.output()
    commands.publish(JointTrajectory(joint_names=PANDA[::-1], points=[JointTrajectoryPoint(positions=moved[::-1])]))
    wait_for(lambda: np.abs(joints[-1] - moved).max() < 1e-3)


@pytest.mark.parametrize(
    ("driver", "policy", "topic", "joint"),
    [
        ("franka_ros2", "panda_reach", "fr3_arm_controller/joint_trajectory", "fr3_joint1"),
        ("lbr_fri_ros2_stack", "kuka_reach", "lbr/joint_trajectory_controller/joint_trajectory", "lbr_A1"),
    ],
)
def test_a_driver_preset_serves_an_rl_sim_that_poses_as_the_driver(ros, driver, policy, topic, joint):
    commands = ros.listen(JointTrajectory, topic)
    ros.start("sim", "--config", driver)
    assert sil(policy, "--config", driver, "sil.goals=2", "sil.external=true", "--ros-args", *ros.args)["passed"]
    assert commands[0].joint_names[0] == joint
    assert (commands[0].header.stamp.sec, commands[0].points[0].time_from_start.nanosec) == (0, 50_000_000)


def test_the_franka_gripper_reports_on_a_topic_of_its_own():
    arguments = ["--config", "franka_ros2", "ros.lockstep=true", "sil.goals=3", "sil.threshold=0.6"]
    assert sil("panda_pick_place", *arguments, "ros.gripper_action=null")["passed"]


@pytest.mark.skipif(not find_spec("control_msgs"), reason="the ROS wheels lack control_msgs")
def test_the_franka_gripper_takes_an_action():
    assert sil("panda_pick_place", "--config", "franka_ros2", "sil.goals=3", "sil.threshold=0.6")["passed"]
