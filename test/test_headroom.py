"""The tool never comes down on the object, and all else stays free. Judged by PyBullet's own contacts."""

from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rl_node import Policy
from rl_node.cell import Cell
from rl_node.config import resolve
from rl_node.env import ArmEnv
from rl_node.rollout import play

DOWN, OPEN, CLOSE = [0, 0, -1.0], 1.0, -1.0
TALL = {"scene.object_size": [0.04, 0.04, 0.09]}


class Watched(ArmEnv):
    """Notes how deep (m) the object has sunk into the table, and with what force (N) it has borne on it."""

    sunk = pressed = 0.0

    def step(self, action):
        result, robot = super().step(action), self.robot
        contacts = robot.bullet.getContactPoints(robot.object, robot.table)
        self.sunk = max([self.sunk, *(-contact[8] for contact in contacts)])
        self.pressed = max(self.pressed, sum(contact[9] for contact in contacts))
        return result


def under_the_tool(task, offset=(0, 0), **changes):
    """An env whose object lies this far (m) from the point below the tool."""
    cell = Cell(resolve({"task.name": task} | changes))
    tool, pose = cell.task.draw_start(np.random.default_rng(0))
    cell.task.draw_start = lambda rng: (tool, np.r_[tool[:2] + offset, pose[2:]])
    env = Watched(cell)
    env.reset(seed=0)
    return closing(env)


def hold(env, action, steps=25):
    for _ in range(steps):
        observation, *_, cut_short, _ = env.step(np.array(action))
        if cut_short:
            break
    return env.task.part(observation, "tool"), env.task.part(observation, "object")


@pytest.mark.parametrize(
    ("task", "grip", "changes"),
    [
        ("push", [], {}),
        ("push", [], {"robot.name": "kuka_iiwa", "scene.table_height": 0.1, "scene.object_shape": "cylinder"}),
        ("push", [], {"sim.command_delay": 0.1, "sim.motor_gain": 8, "random.noise": [0.003]}),
        ("pick_place", [CLOSE], {}),
        ("pick_place", [OPEN], TALL),  # the palm would land on it
    ],
)
def test_the_tool_stops_above_the_object_that_it_would_otherwise_crush(task, grip, changes):
    pressed = []
    for clearance in ({}, {"safety.object_clearance": None}):
        with under_the_tool(task, **changes, **clearance) as env:
            hold(env, [0, 0, 0, *grip], 20)
            hold(env, DOWN + grip)
            pressed.append(env.pressed)
    assert pressed[0] < 2 < 50 < pressed[1]


@settings(max_examples=12)
@given(
    offset=st.tuples(*[st.floats(-0.07, 0.07)] * 2),
    case=st.sampled_from([("push", "panda", []), ("push", "kuka_iiwa", []), ("pick_place", "panda", [OPEN])]),
)
def test_no_descent_presses_the_object_wherever_it_lies(offset, case):
    task, arm, grip = case
    with under_the_tool(task, offset, **{"robot.name": arm}) as env:
        hold(env, DOWN + grip)
    assert env.pressed < 5


def test_joint_actions_are_held_above_the_object_too():
    with under_the_tool("push", **{"control.action": "joint"}) as env:
        contract, limiter = env.cell.contract, env.controller.limiter
        for _ in range(40):
            step = contract.joint_step_for(np.array(DOWN) * 0.008, limiter.target, limiter.frames)
            tool, _ = hold(env, step / contract.joint_step, 1)
    assert env.pressed < 5
    assert tool[2] == pytest.approx(0.052, abs=0.003)  # the cube, the clearance and the fingertips


def test_on_the_edge_the_tool_slides_off_and_gets_to_the_table():
    with under_the_tool("push", (0.025, 0)) as env:
        tool, cube = hold(env, DOWN, 40)
    assert tool[2] < 0.025
    assert cube[:2] == pytest.approx([0.525, 0], abs=0.002)


@pytest.mark.parametrize("changes", [{}, {"scene.object_shape": "cylinder", "scene.object_size": [0.07, 0.07, 0.04]}])
def test_an_object_is_grasped_lifted_and_set_down_without_pressing_it(changes):
    with under_the_tool("pick_place", **changes) as env:
        assert hold(env, [*DOWN, OPEN], 30)[0][2] < 0.025
        hold(env, [0, 0, 0, CLOSE], 12)
        assert hold(env, [0, 0, 1, CLOSE], 10)[1][2] > 0.1
        assert hold(env, [*DOWN, CLOSE])[1][2] == pytest.approx(0.02, abs=0.002)
    assert env.sunk < 0.002


@pytest.mark.parametrize("name", ["panda_push", "kuka_push", "panda_pick_place"])
def test_the_shipped_policies_neither_sink_the_cube_nor_tremble(name):
    policy = Policy.load(name)
    with closing(Watched(policy.cell({}))) as env:
        paths = np.array([play(env, lambda: policy, seed).observations[-15:, 6:9] for seed in range(8)])
    assert env.sunk < 0.004
    assert np.median(np.linalg.norm(np.diff(paths, 2, axis=1), axis=2)) < 0.0002
