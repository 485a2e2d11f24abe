"""Turns states into observations and actions into limited commands, for simulator, arm and node alike."""

from collections import deque

import numpy as np

from rl_node.control.contract import Contract
from rl_node.control.kinematics import heading
from rl_node.control.limits import APPROACH, Limiter
from rl_node.control.messages import WRENCH, Command, Observation, State, force_of
from rl_node.errors import Stopped

WALL_GAP = 0.001  # m inside the workspace at which the tool slides along a wall
STALL_SECONDS = 0.4
STALL_PROGRESS = 0.1  # share of its lag that a joint must close in that time


class Blocked(Stopped):
    """The arm does not follow its target."""


class Overloaded(Blocked):
    """The wrist sensor reads more than the force limit."""


class Controller:
    """The motion of one arm under a contract. Call `begin` whenever the arm starts from rest."""

    def __init__(self, contract: Contract) -> None:
        self.contract = contract
        self.limiter = Limiter(contract.limits, np.array(contract.arm.posture))
        self._steps: deque[np.ndarray] = deque(maxlen=2)
        self._trail: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=round(STALL_SECONDS / contract.period) + 2)
        self.open = True

    def begin(self, state: State, keep_target: bool = False) -> None:
        """Start from the measured position, or from the target at which the arm has just come to rest."""
        self.limiter.rest_at(self.limiter.target if keep_target else state.joints)
        self._steps.extend(np.zeros((2, self.contract.motion_size)))
        self._trail.clear()
        self._state, self._tool = state, self.contract.kinematics.tool(state.joints)  # as last observed
        gripper = self.contract.arm.gripper
        self.open = not gripper or state.finger is None or state.finger > 0.75 * gripper.open

    def observe(self, state: State, goal: np.ndarray) -> Observation:
        contract, self._state = self.contract, state
        tool = achieved = self._tool = contract.kinematics.tool(state.joints)
        measured = tool if contract.moves_tool else state.joints
        parts = [tool, self._target() - measured, self._steps[1], self._steps[0]]
        if not contract.moves_tool:
            parts.append(state.joints)
        if contract.needs.grip == "action":
            parts.append(np.array([state.finger, 1.0 if self.open else -1.0]))
        elif contract.padded:
            parts.append(np.zeros(2))
        if contract.needs.object:
            assert state.object_pose is not None
            parts += [state.object_pose[:3], heading(state.object_pose[3:])]
            achieved = state.object_pose[:3] if contract.needs.achieved == "object" else tool
        elif contract.padded:
            parts += [tool, np.zeros(3)]
        return {
            "achieved_goal": achieved.astype(np.float32),
            "desired_goal": goal.astype(np.float32),
            "observation": np.concatenate(parts, dtype=np.float32),
            **{name: state.senses[name].astype(np.float32) for name in contract.observed_senses},
        }

    def command(self, action: np.ndarray) -> Command:
        """The command for an action, whose values count from -1 to 1. Raises `Stopped` if one is not finite."""
        contract, limiter = self.contract, self.limiter
        if not np.isfinite(action).all():
            raise Stopped(f"the action is not finite: {action.tolist()}")
        motion = np.maximum(np.minimum(action[: contract.motion_size], 1.0), -1.0)
        before = self._target()
        if contract.moves_tool:
            shift = motion * contract.tool_step / max(np.sqrt(motion @ motion), 1.0)
            if contract.max_lead:  # in contact, the lead is what presses
                lead = before + shift - self._tool
                shift -= lead * max(1 - contract.max_lead / max(np.sqrt(lead @ lead), 1e-9), 0.0)
            shift = self._off_the_object(shift, self._steps[-1])
            self.shift_tool(shift / max(np.sqrt(shift @ shift) / contract.tool_step, 1.0))
        else:
            step = motion * contract.joint_step
            if contract.headroom:
                jacobian = contract.kinematics.jacobian(limiter.frames)[:3]
                shift = jacobian @ step
                step += np.linalg.pinv(jacobian) @ (self._off_the_object(shift, jacobian @ limiter.step) - shift)
            self.shift_joints(step)
        self._steps.append(self._target() - before)
        self.open = bool(action[-1] > 0)
        return Command(limiter.target, self.finger(self.open))

    def brake(self) -> np.ndarray:
        before = self._target()
        self.limiter.brake()
        self._steps.append(self._target() - before)
        return self.limiter.target

    def finger(self, opened: bool) -> float | None:
        """The finger position (m) to command, or None where the task leaves the gripper alone."""
        gripper, grip = self.contract.arm.gripper, self.contract.needs.grip
        return None if not gripper or grip == "unused" else gripper.open * (opened and grip == "action")

    def shift_tool(self, shift: np.ndarray) -> np.ndarray:
        """Advance the target by a tool displacement (m), sliding along the walls of the workspace."""
        limiter = self.limiter
        low, high = self.contract.limits.box - limiter.frames[-1, :3, 3]
        shift = np.maximum(shift, np.minimum((low + WALL_GAP) * APPROACH, WALL_GAP * APPROACH))
        shift = np.minimum(shift, np.maximum((high - WALL_GAP) * APPROACH, -WALL_GAP * APPROACH))
        return limiter.advance(self.contract.joint_step_for(shift, limiter.target, limiter.frames))

    def shift_joints(self, step: np.ndarray, speed: float = 1.0) -> np.ndarray:
        """Advance the target by a joint displacement (rad), at no more than this share of the top speeds."""
        contract = self.contract
        shift = contract.kinematics.jacobian(self.limiter.frames)[:3] @ step
        excess = max(np.sqrt(shift @ shift) / contract.tool_step, (np.abs(step) / contract.limits.max_step).max())
        return self.limiter.advance(step / max(excess / speed, 1.0))

    def watch_force(self, state: State) -> None:
        limit = self.contract.safety.max_force
        if limit and (force := force_of(state.senses[WRENCH])) > limit:
            raise Overloaded(f"force limit: the wrist reads {force:.0f} N (safety.max_force={limit:g})")

    def watch(self, state: State) -> None:
        """Raise `Blocked` if the arm does not follow, or presses too hard. Call it once a period."""
        self.watch_force(state)
        safety = self.contract.safety
        lag = self.limiter.target - state.joints
        self._trail.append((state.joints, lag))
        worst = int(np.abs(lag).argmax())
        stalled = abs(lag[worst]) > safety.stall_error and self._stalled(worst)
        if stalled or abs(lag[worst]) > safety.tracking_error:
            limit = "stall_error" if stalled else "tracking_error"
            raise Blocked(
                f"tracking error: {self.contract.arm.joints[worst]} is {abs(lag[worst]):.2f} rad from its target "
                f"(safety.{limit}={getattr(safety, limit)}); the arm is blocked, or its controller is not active"
            )

    def _off_the_object(self, shift: np.ndarray, last: np.ndarray) -> np.ndarray:
        headroom, target = self.contract.headroom, self.limiter.frames[-1]
        closing = self.contract.needs.grip == "action" and not self.open
        return headroom.limit(shift, last, target, self._tool, self._state, closing) if headroom else shift

    def _stalled(self, joint: int) -> bool:
        """Whether the joint has lagged for the whole trail, and has hardly moved."""
        positions, lags = np.array(self._trail)[:, :, joint].T
        lagged = len(lags) == self._trail.maxlen and (np.abs(lags) > self.contract.safety.stall_error).all()
        return bool(lagged and np.ptp(positions) < STALL_PROGRESS * abs(lags[0]))

    def _target(self) -> np.ndarray:
        """The target, in the coordinates that actions displace."""
        return self.limiter.frames[-1, :3, 3] if self.contract.moves_tool else self.limiter.target
