"""`rl_policy`: runs a policy on an arm's topics, one goal at a time."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

import numpy as np
from rcl_interfaces.msg import SetParametersResult
from rclpy.parameter import Parameter
from std_msgs.msg import Float64MultiArray

from rl_node.cell import Cell
from rl_node.config import Flat
from rl_node.control import Command, Controller, State
from rl_node.errors import Interrupted, Refused, Stopped
from rl_node.policy import Policy
from rl_node.robots import Late
from rl_node.ros.goals import Goals, Markers
from rl_node.ros.lifecycle import GatedNode
from rl_node.ros.link import Link
from rl_node.ros.runtime import RELIABLE, best_effort

IDLE_SPIN = 0.1  # s
STILL = 0.0005  # m a period, below which the tool and what it moves count as at rest
REST_STEPS = 40  # at most, for that
CLOSE_ENOUGH = 0.8  # share of the tolerance within which the arm brakes at once
STEPS_INSIDE = 4  # or after this many steps in the rest of it
WIRING = ("control.rate", "scene.mount", "senses.", "safety.max_force")  # fixed when the node starts


def cell_to_serve(policy: Policy, given: Flat) -> Cell:
    cell = policy.cell(given)
    if cell.settings.env.wrappers:
        raise Refused(
            "the policy was trained through env.wrappers, which rl_policy cannot apply. "
            "If they change neither observations nor actions, add env.wrappers=[]"
        )
    return cell


class ArmServer:
    def __init__(self, node: GatedNode, policy: Policy, cell: Cell, given: Flat) -> None:
        self._node, self._policy, self._cell, self._given = node, policy, cell, given
        self._link = Link(node, cell, Controller(cell.contract))
        self._goals = Goals(node, cell.settings.ros.goal, self._link.names, self._objection)
        self._markers = Markers(node, self._link.names)
        self._actions = node.create_publisher(Float64MultiArray, "~/action", RELIABLE)
        node.on_start.append(self._goals.discard_waiting)
        self._show_goal()

    def run(self) -> None:
        while True:
            self._node.spin(IDLE_SPIN)
            try:
                if self._node.active:
                    self._link.read()
                else:
                    self._link.sensors.poll()
                if self._goals.current:
                    self._pursue()
            except (Stopped, Late) as cause:
                self._link.stop(cause)
                self._goals.finish("stopped", str(cause))

    def swap(self, policy: Policy) -> None:
        cell, old = cell_to_serve(policy, self._given), self._cell
        if self._goals.current:
            raise Refused("a goal is under way: wait for its result, or cancel it")
        if not cell.arm.moves_like(old.arm):
            raise Refused(f"it is for {cell.arm.name}, whose joints or kinematics differ from {old.arm.name}'s")
        if cell.contract.needs != old.contract.needs or cell.settings.flat(*WIRING) != old.settings.flat(*WIRING):
            raise Refused(
                "it needs another control.rate, mounting or other topics than the running one: start a node for it"
            )
        self._policy, self._cell, self._link.checks.cell = policy, cell, cell
        self._link.controller = Controller(cell.contract)
        self._show_goal()

    def close(self) -> None:
        self._link.release()
        self._goals.finish("stopped", "the node is shutting down")
        self._link.close()

    def _objection(self, point: np.ndarray, frame: str) -> str | None:
        task = self._cell.task
        low, high = task.goal_region
        if not self._node.active:
            return "the node is not active"
        if fault := self._link.names.frame_fault(frame):
            return f"it {fault}"
        if not ((point >= low - task.tolerance) & (point <= high + task.tolerance)).all():
            return f"out of reach: the policy was trained for goals from {low.tolist()} to {high.tolist()}"
        box = self._cell.contract.limits.box
        if task.needs.achieved == "tool" and task.distance(point, point.clip(*box)) >= task.tolerance:
            return f"out of reach: safety.workspace is from {box[0].tolist()} to {box[1].tolist()}"
        return None

    def _pursue(self) -> None:
        """Move until no goal is left. A goal that replaces another carries the motion on."""
        link, goals, settings = self._link, self._goals, self._cell.settings
        state, inside, shown = link.take_over(), STEPS_INSIDE, None
        if outside := self._cell.contract.outside(state.joints):
            return goals.finish("refused", outside)
        state = link.with_object(state)
        while goal := goals.current:
            if goal is not shown:
                self._show_goal()
                self._policy.reset()
                shown = goal
            distance, tolerance = self._distance(state), self._cell.task.tolerance
            goals.report(distance, link.period)
            inside = inside + 1 if distance < tolerance else 0
            if distance < CLOSE_ENOUGH * tolerance or inside > STEPS_INSIDE:
                state, inside = self._come_to_rest(state), 0
                if goals.current and self._distance(state) < tolerance:
                    goals.current.distance = self._distance(state)
                    goals.finish("reached")
                    break
            if goal.seconds > settings.serve.goal_timeout:
                link.brake()
                goals.finish("timed_out", f"after serve.goal_timeout={settings.serve.goal_timeout:g} s")
            elif goals.current:
                state = self._step(state, goals.current.point)
        link.release()
        self._show_goal()

    def _step(self, state: State, goal: np.ndarray) -> State:
        controller = self._link.controller
        if self._cell.settings.serve.dry_run:
            controller.begin(state)
        action = self._policy.act(controller.observe(state, goal))
        command = controller.command(action)
        self._actions.publish(Float64MultiArray(data=action.tolist()))
        return self._follow(command)

    def _follow(self, command: Command) -> State:
        state = self._link.step(command, after_command=False)
        self._link.controller.watch(state)
        return self._link.with_object(state)

    def _come_to_rest(self, state: State) -> State:
        """Brake, and wait for the arm to catch up, since a goal counts only if it is met at rest."""
        controller, kinematics = self._link.controller, self._cell.contract.kinematics
        if not self._link.commanding:
            return state
        for _ in range(REST_STEPS):
            before, state = state, self._follow(Command(controller.brake()))
            target, tool, earlier = kinematics.tool(np.array([controller.limiter.target, state.joints, before.joints]))
            arrived = np.linalg.norm(target - tool) < 0.25 * self._cell.task.tolerance
            if not controller.limiter.moving and (arrived or np.linalg.norm(tool - earlier) < STILL):
                break
        return state

    def _distance(self, state: State) -> float:
        assert self._goals.current
        observation = self._link.controller.observe(state, self._goals.current.point)
        return float(self._cell.task.distance(observation["achieved_goal"], observation["desired_goal"]))

    def _show_goal(self) -> None:
        goal = self._goals.current
        self._markers.show(self._cell.contract.limits.box, goal.point if goal else None, self._cell.task.tolerance)


class VectorServer:
    """For a policy trained on an `env.id`: each flat observation is answered with an action."""

    def __init__(self, node: GatedNode, policy: Policy) -> None:
        self._node, self._policy = node, policy
        self._actions = node.create_publisher(Float64MultiArray, "~/action", RELIABLE)
        node.create_subscription(Float64MultiArray, "observation", self._answer, best_effort(1))

    def run(self) -> None:
        while True:
            self._node.spin(IDLE_SPIN)

    def swap(self, policy: Policy) -> None:
        if policy.interface != self._policy.interface:
            raise Refused(f"it has {policy.interface}, but the running one has {self._policy.interface}")
        self._policy = policy

    def close(self) -> None:
        self._node.close()

    def _answer(self, message: Float64MultiArray) -> None:
        interface, row = self._policy.interface, np.array(message.data)
        if not self._node.active:
            return
        if len(row) != interface.observation_size:
            return self._node.stop(f"an observation has {len(row)} values, but the policy needs {interface.sizes}")
        action = self._policy.act(interface.unflatten(row))
        if not (np.isfinite(row).all() and np.isfinite(action).all()):
            return self._node.stop("an observation, or the action for it, is not finite")
        self._actions.publish(Float64MultiArray(data=action.ravel().tolist()))


def _policy_changer(swap: Callable[[Policy], None]) -> Callable[[list[Parameter]], SetParametersResult]:
    def change(parameters: list[Parameter]) -> SetParametersResult:
        try:
            for parameter in parameters:
                if parameter.name != "policy":
                    raise Refused(f"{parameter.name} is fixed while the node runs")
                swap(Policy.load(parameter.value))
        except (Refused, OSError) as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    return change


def serve(name: str | os.PathLike[str], given: Flat, ros_args: Sequence[str], shutdown: threading.Event) -> None:
    policy = Policy.load(name)
    cell = cell_to_serve(policy, given) if policy.card.arm else None
    node = GatedNode("rl_policy", cell.settings if cell else policy.settings(given), ros_args, shutdown)
    server = ArmServer(node, policy, cell, given) if cell else VectorServer(node, policy)
    node.declare_parameter("policy", str(name), ignore_override=True)
    node.add_on_set_parameters_callback(_policy_changer(server.swap))
    with closing(server), suppress(Interrupted):
        server.run()
