"""Users' own arms and scenes."""

import json
import os
import re
import shutil
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from commands import ROOT, contents, rl_node
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import rl_node as package
from rl_node.cell import Cell
from rl_node.config import resolve
from rl_node.control import Command, poses
from rl_node.robots import Start
from rl_node.robots.description import Description

XACRO = """<robot name="six" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="upper_arm" default="0.1"/>
  <xacro:include filename="$(find six_description)/urdf/segment.xacro"/>
  <link name="world"/><link name="base"/><link name="l0"/><link name="tip"/>
  <joint name="stand" type="fixed"><parent link="world"/><child link="base"/><origin xyz="1 2 3"/></joint>
  <joint name="turned" type="fixed"><parent link="base"/><child link="l0"/><origin rpy="0 0 ${pi}"/></joint>
  <xacro:segment n="1" xyz="0 0 0.2" axis="0 0 1" type="continuous"/>
  <xacro:segment n="2" xyz="0 0 0.1" axis="0 1 0"/>
  <xacro:segment n="3" xyz="0 0 $(arg upper_arm)" axis="0 1 0"/>
  <xacro:segment n="4" xyz="0 0 0.2" axis="0 0 1"/>
  <xacro:segment n="5" xyz="0 0 0.2" axis="0 1 0"/>
  <xacro:segment n="6" xyz="0 0 0.05" axis="0 0 1"/>
  <joint name="end" type="fixed"><parent link="l6"/><child link="tip"/><origin xyz="0 0 0.05"/></joint>
</robot>"""
SEGMENT = """<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="segment" params="n xyz axis type:=revolute">
    <link name="l${n}">
      <inertial><mass value="1"/><inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/></inertial>
      <collision><geometry><mesh filename="package://six_description/meshes/part.obj"/></geometry></collision>
    </link>
    <joint name="j${n}" type="${type}"><parent link="l${int(n) - 1}"/><child link="l${n}"/>
      <origin xyz="${xyz}"/><axis xyz="${axis}"/>
      <xacro:if value="${type == 'revolute'}"><limit lower="-2.8" upper="2.8" velocity="2" effort="200"/></xacro:if>
      <xacro:unless value="${type == 'revolute'}"><limit velocity="1.5" effort="200"/></xacro:unless>
    </joint>
  </xacro:macro>
</robot>"""
ARM = """urdf: package://six_description/urdf/six.xacro
xacro_args: {upper_arm: 0.4}
base_frame: base
tool_link: tip
posture: [3.14159, 0.35, 1.65, 0, 1.14159, 0]
"""
TETRAHEDRON = "v 0 0 0\nv .02 0 0\nv 0 .02 0\nv 0 0 .02\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


@pytest.fixture
def described(monkeypatch, tmp_path):
    """An installed description package, and six.yaml that points to it."""
    share = tmp_path / "install/share/six_description"
    for name, text in {"urdf/six.xacro": XACRO, "urdf/segment.xacro": SEGMENT, "meshes/part.obj": TETRAHEDRON}.items():
        (share / name).parent.mkdir(parents=True, exist_ok=True)
        (share / name).write_text(text)
    monkeypatch.setenv("AMENT_PREFIX_PATH", f"{tmp_path / 'install'}:{os.getenv('AMENT_PREFIX_PATH', '')}")
    Path("six.yaml").write_text(ARM)
    return share


def test_a_xacro_package_gives_the_chain_and_the_limits_which_the_file_may_only_narrow(described):
    Path("six.yaml").write_text(ARM + "high: [9, 1, 9, 9, 9, 9]\nspeed: [1, 9, 9, 9, 9, 9]")
    cell = Cell(resolve({"robot.name": "six.yaml"}))
    assert cell.arm.joints == [f"j{n}" for n in range(1, 7)]
    assert cell.arm.high == pytest.approx([2 * np.pi, 1, 2.8, 2.8, 2.8, 2.8])
    assert cell.arm.speed == [1, 2, 2, 2, 2, 2]
    stretched = cell.contract.kinematics.tool(np.array([0, np.pi / 2, 0, 0, 0, 0]))
    assert stretched == pytest.approx([-0.9, 0, 0.3], abs=1e-5)


def test_six_joints_learn_to_reach_and_the_run_needs_neither_the_package_nor_its_place(described, tmp_path):
    rl_node("train", "--run-dir", "run", "robot.name=six.yaml", "train.steps=1200")
    shutil.rmtree(described)
    Path("six.yaml").unlink()
    run = Path("run").rename("moved")
    assert json.loads(rl_node("eval", run, "--episodes", 20, "--json").stdout)["success_rate"] >= 0.9
    assert package.train({"train.steps": 1250}, run_dir=run).steps == 1250
    assert not any(str(tmp_path).encode() in content for content in contents(run).values())

    (run / "arm/arm.yaml").write_text(ARM.replace("package://six_description/urdf/six.xacro", "six.xacro/."))
    assert "xacro runs code" in rl_node("eval", run, expect=2).stderr


@pytest.mark.parametrize(
    ("file", "old", "new", "complaint"),
    [
        ("six.yaml", "six_description", "lost_description", "package lost_description is not found"),
        ("six.yaml", "tool_link: tip", "tool_link: tool0", "no link tool0"),
        ("six.yaml", "tool_link: tip", "tool_link: tip\njoints: [j2, j1, j3, j4, j5, j6]", "are ['j1', 'j2'"),
        ("six.yaml", ", 0]", "]", "posture needs one value for each of j1"),
        ("six.yaml", "0.35", "3", "puts j2 at 3"),
        ("six.yaml", "base_frame", "low: [0, 3, 0, 0, 0, 0]\nbase_frame", "joint j2 no room"),
        ("six.xacro", 'type="continuous"', 'type="prismatic"', "joint j1 of the URDF is not revolute"),
        ("six.xacro", '<parent link="l6"/>', '<parent link="l7"/>', "joint end names the link l7"),
        ("six.xacro", '<link name="tip"/>', '<link name="tip"/><link name="stray"/>', "stray"),
        ("segment.xacro", "${xyz}", "${xzy}", "xzy"),
        ("segment.xacro", "part.obj", "gone.obj", "link l1: the mesh package://six_description/meshes/gone.obj"),
        ("segment.xacro", 'velocity="1.5"', 'velocity="0"', "joint j1 no velocity limit"),
    ],
)
def test_a_description_that_cannot_be_used_names_what_is_at_fault(described, file, old, new, complaint):
    path = Path(file) if file.endswith("yaml") else described / "urdf" / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(package.Refused, match=re.escape(complaint)):
        package.train({"robot.name": "six.yaml"})
    assert not Path("runs").exists()


def test_the_description_of_a_running_driver_is_taken_from_its_topic(described, ros):
    from xml.etree import ElementTree

    from std_msgs.msg import String

    from rl_node.ros.runtime import LATCHED

    from_file = Description("six.yaml")
    publisher = ros.node.create_publisher(String, "robot_description", LATCHED)
    publisher.publish(String(data=ElementTree.tostring(from_file._robot, "unicode")))
    Path("six.yaml").write_text(re.sub("package://.*", f"topic://{publisher.topic_name}", ARM))
    assert Description("six.yaml").arm() == from_file.arm()


@pytest.mark.parametrize("name", ["fr3", "iiwa7", "ur5e"])
def test_a_shipped_arm_without_its_makers_package_says_which_that_is(name, monkeypatch):
    for variable in ("AMENT_PREFIX_PATH", "ROS_PACKAGE_PATH"):
        monkeypatch.delenv(variable, raising=False)
    with pytest.raises(package.Refused, match=r"package \w+_description is not found"):
        Description(name)


@given(st.lists(st.floats(-3, 3), min_size=12, max_size=12))
def test_poses_compose_and_invert_as_their_matrices_do(values):
    first, second = poses.from_rpy(values[:6]), poses.from_rpy(values[6:])
    assert poses.matrix(first)[:3, :3] == pytest.approx(Rotation.from_euler("xyz", values[3:6]).as_matrix())
    expected = np.linalg.inv(poses.matrix(first)) @ poses.matrix(second)
    assert poses.matrix(poses.compose(poses.inverse(first), second)) == pytest.approx(expected, abs=1e-9)


SCENES = {
    "moved and turned": {"mount": [0.2, -0.1, 0.05, 0, 0, 1.0]},
    "on a wall": {"mount": [0, 0, 0.7, 0, 1.5708, 0], "home": [0, -0.3, 0, -1.3, 0, 2.57, 0.785]},
    "with a tilted stick": {"tool_length": 0.1, "tool_rpy": [3.1416, -0.4, 0]},
}


@pytest.mark.parametrize("name", SCENES)
def test_the_simulated_arm_is_where_the_contract_says_in_any_mounting(name):
    cell = Cell(resolve({f"scene.{key}": value for key, value in SCENES[name].items()}))
    start = cell.contract.joints_for(cell.task.goal_region.mean(axis=0))
    with closing(cell.simulator()) as robot:
        robot.reset(Start(start))
        state = robot.apply(Command(start))
        link = robot.bullet.getLinkState(robot.body, robot.bullet.link_indices(robot.body)["panda_grasptarget"])
    simulated = poses.matrix(np.concatenate(link[4:6]))
    tip = simulated[:3, 3] + cell.settings.scene.tool_length * simulated[:3, 2]
    assert tip == pytest.approx(cell.task.goal_region.mean(axis=0), abs=1e-3)
    assert cell.contract.kinematics.frames(state.joints)[-1, :3, :3] == pytest.approx(simulated[:3, :3], abs=1e-3)
    if rpy := SCENES[name].get("tool_rpy"):
        assert simulated[:3, :3] == pytest.approx(Rotation.from_euler("xyz", rpy).as_matrix(), abs=0.03)


@pytest.mark.parametrize("shape", ["cylinder", "sphere"])
def test_a_round_object_rests_on_the_table_at_its_own_height(shape):
    scene = {"object_shape": shape, "object_size": [0.06] * 3, "table_height": 0.05}
    with gymnasium.make("rl_node/PandaPush-v0", scene=scene) as env:
        start = env.reset(seed=1)[0]["achieved_goal"]
        for _ in range(10):
            observation = env.step(np.zeros(3))[0]
    assert observation["achieved_goal"] == pytest.approx([*start[:2], 0.08], abs=1e-3)


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"scene.object_shape": "sphere", "scene.object_size": [0.04, 0.04, 0.05]}, "diameter"),
        ({"scene.object_size": [0.04, 0, 0.04]}, "scene.object_size"),
        ({"scene.home": [0, 0]}, "scene.home needs 7"),
        ({"scene.table_height": 0.9}, "cannot put its tool"),
        ({"robot.name": ROOT / "examples/xarm6.yaml", "task.name": "pick_place"}, "needs a gripper"),
        ({"senses.arrays": {"tactile": 3}}, "`sense` method"),
        ({"senses.arrays": {"observation": 3}}, "taken"),
    ],
)
def test_a_scene_that_cannot_be_is_refused_before_training(given, complaint):
    with pytest.raises(package.Refused, match=complaint):
        package.train(given)
    assert not Path("runs").exists()


def test_the_simulated_wrench_is_the_reaction_to_pressing_and_the_limit_ends_the_episode():
    with gymnasium.make("rl_node/KukaInsert-v0", senses={"wrench": True}, safety={"max_force": 30}) as env:
        observation, _ = env.reset(seed=0)
        assert not observation["wrench"].any()
        while not (step := env.step(np.array([0, 0, -0.3])))[3]:
            pass
    assert "force limit" in step[4]["ending"]
    force = step[0]["wrench"][:3]
    assert -60 < force[2] < -29  # the tool's z points down, and the socket pushes up
    assert np.abs(force[:2]).max() < 0.4 * -force[2]


@pytest.mark.parametrize("fragile", [False, True])
def test_pressing_a_fragile_object_into_the_table_ends_the_episode(fragile):
    middle = [0.5, 0, 0.02] * 2
    with gymnasium.make(
        "rl_node/PandaPush-v0",
        scene={"object_fragile": fragile},
        task={"start_region": middle},
        safety={"object_clearance": None},
    ) as env:
        env.reset(seed=0)
        while not (step := env.step(np.array([0, 0, -0.3])))[3]:
            pass
    assert ("into the table" in step[4].get("ending", "")) == fragile
