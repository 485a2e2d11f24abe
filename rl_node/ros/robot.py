"""A real arm's topics as a `Robot`."""

import time
from collections import deque

import numpy as np
from geometry_msgs.msg import PoseStamped
from std_srvs.srv import Trigger

from rl_node.cell import Cell
from rl_node.control import Command, Controller, State
from rl_node.errors import Refused, Stopped
from rl_node.robots import Late, Start
from rl_node.ros.goals import Markers
from rl_node.ros.lifecycle import GatedNode
from rl_node.ros.link import Link
from rl_node.ros.runtime import LATCHED, to_stamp

RETRACT = 0.05  # m upwards, before the arm goes home
RETRACT_STEPS = 60  # at most
ARRIVED = 0.002  # rad
SETTLE_SECONDS = 0.3  # without progress, after which an arm that sags counts as at rest
SERVICE_SECONDS = 5.0  # for the reset service to appear
IDLE_SPIN = 0.05  # s


class TopicRobot:
    """Publishes nothing until it is activated: by `autostart`, by its lifecycle service, or by `activate`."""

    def __init__(self, node: GatedNode, cell: Cell, controller: Controller) -> None:
        self.node, self.link = node, Link(node, cell, controller)
        self.waited = 0.0
        self._controller, self._settings, self._task = controller, cell.settings, cell.task
        self._goals, self._markers = (
            node.create_publisher(PoseStamped, "~/goal", LATCHED),
            Markers(node, self.link.names),
        )
        self._proceed = False
        if cell.settings.serve.dry_run:
            raise Refused("serve.dry_run is for serving: an env has to move its arm")
        if cell.settings.ros.reset == "service":
            self._reset_service = node.create_client(Trigger, cell.settings.ros.reset_service)
        if cell.settings.ros.reset == "operator" or cell.task.needs.achieved == "object":
            node.create_service(Trigger, "~/proceed", self._on_proceed)

    def activate(self) -> None:
        if refusal := self.node.activate():
            raise Stopped(refusal)

    def reset(self, start: Start) -> State:
        """Waits while the node is inactive. After a stop on the way it waits again, and starts over."""
        self.waited = 0.0
        while True:
            began = time.monotonic()
            while not self.node.active:
                self.node.spin(IDLE_SPIN)
            self.waited += time.monotonic() - began
            try:
                self._go_home(start.joints)
                state = self._restore_scene(self._settings.ros.reset)
                while self._out_of_bounds(state):
                    state = self._restore_scene("operator", "put the object back in its region")
                return state
            except Late:
                continue
            except Stopped as cause:
                self.stop(cause)

    def apply(self, command: Command) -> State:
        return self.link.with_object(self.link.step(command))

    def show_goal(self, goal: np.ndarray) -> None:
        self._goals.publish(self.link.names.message(goal, to_stamp(self.link.sensors.now())))
        self._markers.show(self._controller.contract.limits.box, goal, self._task.tolerance)

    def hold(self) -> None:
        self.link.brake()

    def stop(self, cause: Exception) -> None:
        self.link.stop(cause)

    def close(self) -> None:
        self.link.close()

    def _go_home(self, home: np.ndarray) -> None:
        controller, limiter, contract = self._controller, self._controller.limiter, self._controller.contract
        speed = self._settings.safety.reset_speed
        if self.link.commanding:
            self.link.brake()
            self.link.read()
        else:
            self.link.take_over()

        height = min(limiter.frames[-1, 2, 3] + RETRACT, contract.limits.box[1, 2] - RETRACT / 5)
        for _ in range(RETRACT_STEPS):
            hits = limiter.hits
            if limiter.frames[-1, 2, 3] >= height:
                break
            self._follow(controller.shift_tool(np.array([0, 0, speed * contract.tool_step])))
            if limiter.hits > hits:
                break

        while (distance := np.abs(home - limiter.target).max()) > ARRIVED / 2 or limiter.moving:
            hits, was_moving = limiter.hits, limiter.moving
            can_stop = min(np.sqrt(contract.limits.max_change * distance), distance)  # rad this step
            wish = (home - limiter.target) * can_stop / distance if distance > ARRIVED / 2 else np.zeros_like(home)
            self._follow(controller.shift_joints(wish, speed))
            if limiter.hits > hits and not was_moving:
                raise Stopped("the way home leaves the workspace or nears the table: jog the arm towards the middle")
        self._settle()

    def _settle(self) -> None:
        """Set the gripper for the start, and wait until it and the arm have arrived."""
        target, finger = self._controller.limiter.target, self._controller.finger(opened=True)
        gaps: deque[float] = deque(maxlen=round(SETTLE_SECONDS / self.link.period) + 2)
        while True:
            state = self._follow(target, finger)
            finger_gap = abs(finger - state.finger) if finger is not None and state.finger is not None else 0.0
            gaps.append(np.abs(target - state.joints).max() + finger_gap)
            if gaps[-1] < ARRIVED or (len(gaps) == gaps.maxlen and gaps[-1] > 0.9 * gaps[0]):
                return

    def _follow(self, joints: np.ndarray, finger: float | None = None) -> State:
        state = self.link.step(Command(joints, finger), after_command=False)
        self._controller.watch(state)
        return state

    def _restore_scene(self, mode: str, request: str = "restore the scene") -> State:
        if mode != "home":
            self.link.release()
            if mode == "service":
                self._call_reset_service()
            else:
                self._await_operator(request)
            self.link.take_over()
            self._settle()
        elif tracker := self.link.sensors.tracker:  # the arm may have hidden the object on its way
            tracker.await_new()
        return self.link.with_object(self.link.read())

    def _out_of_bounds(self, state: State) -> bool:
        pose = state.object_pose if self._task.needs.achieved == "object" else None
        return pose is not None and not self._task.can_start_from(pose)

    def _call_reset_service(self) -> None:
        client, deadline = self._reset_service, time.monotonic() + SERVICE_SECONDS
        while not client.service_is_ready():
            self._idle()
            if time.monotonic() > deadline:
                raise Stopped(f"nothing offers the reset service {client.srv_name}: start it, or change ros.reset")
        answer = client.call_async(Trigger.Request())
        while not answer.done():
            self._idle()
            if not client.service_is_ready() and not answer.done():
                raise Stopped(f"the reset service {client.srv_name} went away without an answer")
        if not answer.result().success:
            raise Stopped(f"the reset service failed: {answer.result().message}")

    def _await_operator(self, request: str) -> None:
        self._proceed, began = False, time.monotonic()
        self.node.say(f"active: waiting for the operator to {request} and call ~/proceed")
        try:
            while not self._proceed:
                self._idle()
        finally:
            self.waited += time.monotonic() - began
        self.node.say("active")

    def _idle(self) -> None:
        self.node.spin(IDLE_SPIN)
        self.link.read()

    def _on_proceed(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._proceed = response.success = True
        return response
