from contextlib import closing
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rl_node.cell import Cell
from rl_node.config import resolve
from rl_node.config.schema import SceneSettings
from rl_node.control import Controller, State
from rl_node.control.audit import violations
from rl_node.control.controller import Blocked
from rl_node.errors import Stopped
from rl_node.robots.bullet import Bullet
from rl_node.robots.description import Description

ARMS = ["panda", "kuka_iiwa"]


@cache
def cell(arm="panda", action="tool"):
    return Cell(resolve({"robot.name": arm, "control.action": action}))


def started(cell, joints):
    controller = Controller(cell.contract)
    controller.begin(State(0.0, joints))
    return controller


@pytest.mark.parametrize("arm", ARMS)
def test_kinematics_agree_with_pybullets(arm):
    description, kinematics = Description(arm), cell(arm).contract.kinematics
    joints = np.random.default_rng(0).uniform(description.arm().low, description.arm().high)
    with closing(Bullet()) as bullet:
        body = description.load(bullet, SceneSettings(), looks=False)
        for index, position in enumerate(joints):
            bullet.resetJointState(body, index, position)
        link = bullet.getLinkState(
            body, bullet.link_indices(body)[description.file.tool_link], computeForwardKinematics=1
        )
        rotation = np.reshape(bullet.getMatrixFromQuaternion(link[5]), (3, 3))
    frames = kinematics.frames(joints)
    assert frames[-1, :3, 3] == pytest.approx(link[4] + rotation @ description.file.tool_offset, abs=1e-5)
    assert frames[-1, :3, :3] == pytest.approx(rotation, abs=1e-5)
    nudged = kinematics.tool(joints + 1e-6 * np.eye(7))
    assert kinematics.jacobian(frames)[:3] == pytest.approx((nudged - frames[-1, :3, 3]).T / 1e-6, abs=1e-4)


def test_the_iiwa_14_has_its_true_flange():
    assert cell("kuka_iiwa").contract.kinematics.tool(np.zeros(7)) == pytest.approx([0, 0, 1.306], abs=1e-5)


values = st.floats(-1.5, 1.5) | st.floats(allow_nan=False, allow_infinity=False)
strokes = st.lists(st.tuples(st.lists(values, min_size=7, max_size=7), st.integers(1, 40)), min_size=1, max_size=8)


@pytest.mark.parametrize("action", ["tool", "joint"])
@pytest.mark.parametrize("arm", ARMS)
@given(strokes=strokes, seed=st.integers(0, 1000), anywhere=st.booleans())
def test_no_command_leaves_the_limits_or_goes_further_outside_them(arm, action, strokes, seed, anywhere):
    contract, rng = cell(arm, action).contract, np.random.default_rng(seed)
    start = rng.uniform(contract.arm.low, contract.arm.high) if anywhere else cell(arm, action).draw_start(rng).joints
    controller, targets = started(cell(arm, action), start), [start, start]
    for values, repeats in strokes:
        targets += [controller.command(np.array(values[: contract.action_size])).joints for _ in range(repeats)]
    while controller.limiter.moving:
        targets.append(controller.brake())
    targets = np.array([*targets, targets[-1]])

    assert (np.abs(np.diff(targets, axis=0)) <= 0.4 * np.array(contract.arm.speed) / 20 + 1e-9).all()
    assert np.abs(np.diff(targets, 2, axis=0)).max() <= 4 / 20**2 + 1e-9
    margins = contract.limits.margins(targets, contract.kinematics.frames(targets))
    assert (margins >= np.minimum(margins[0], 0) - 1e-9).all()


def test_the_audit_sees_each_kind_of_violation():
    contract = cell().contract
    home = contract.joints_for(np.array([0.5, 0, 0.2]))
    assert violations(contract.limits, np.array([home] * 3)) == {"position": 0, "speed": 0, "acceleration": 0}
    assert violations(contract.limits, np.array([home, home, home + 1])) == {
        "position": 1,
        "speed": 1,
        "acceleration": 1,
    }


def test_from_outside_the_workspace_the_tool_can_come_in():
    narrow = Cell(resolve({"safety.workspace": [0.3, -0.2, 0.1, 0.7, 0.2, 0.3]}))
    controller = started(narrow, cell().contract.joints_for(np.array([0.5, 0, 0.4])))
    heights = [
        narrow.contract.kinematics.tool(controller.command(np.array([0, 0, up])).joints)[2]
        for up in [1] * 5 + [-1] * 12
    ]
    assert max(heights) <= 0.4001
    assert heights[-1] < 0.3


def test_the_tool_slides_along_the_floor():
    controller = started(cell(), cell().contract.joints_for(np.array([0.4, 0, 0.03])))
    for _ in range(20):
        tool = cell().contract.kinematics.tool(controller.command(np.array([1.0, 0, -1])).joints)
    assert tool[0] > 0.57
    assert tool[2] == pytest.approx(0.018, abs=0.001)


def test_a_target_advances_from_the_last_target_and_the_lag_is_observed():
    start = cell().contract.joints_for(np.array([0.5, 0, 0.2]))
    controller = started(cell(), start)
    for _ in range(8):
        controller.command(np.array([0, 1.0, 0]))
    observed = controller.observe(State(0.0, start), np.zeros(3))["observation"]
    assert observed[3:6] == pytest.approx([0, 0.1, 0], abs=0.015)
    assert observed[6:] == pytest.approx([0, 0.015, 0] * 2, abs=0.001)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_action_gives_no_command(value):
    with pytest.raises(Stopped, match="not finite"):
        started(cell(), np.array(cell().arm.posture)).command(np.array([0, value, 0]))


def test_an_arm_that_stalls_is_told_from_one_that_lags():
    def drive(gain):
        measured = cell().contract.joints_for(np.array([0.5, -0.1, 0.2]))
        controller = started(cell(), measured)
        for step in range(40):
            measured = measured + gain * (controller.command(np.array([0, step < 6, 0.0])).joints - measured)
            controller.watch(State(0.0, measured))

    drive(gain=0.1)
    with pytest.raises(Blocked, match="stall_error"):
        drive(gain=0.0)
