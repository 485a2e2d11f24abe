"""A robot and a task as a gymnasium env."""

import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rl_node.cell import Cell
from rl_node.config import Settings, own_code
from rl_node.control import Controller, Observation, State
from rl_node.control.controller import Blocked, Overloaded
from rl_node.errors import Refused, Stopped
from rl_node.robots import Late, Robot
from rl_node.robots.simulated import SimulatedRobot

BOUND = 7.0  # m or rad: more than any arm reaches or any joint turns
FALLBACK_EPISODE_STEPS = 1000


class ArmEnv(gymnasium.Env):
    """Success ends nothing: an episode is truncated at its time limit, and judged on its last step.

    `info` has `is_success`, the raw `state` and the `command` that was sent. A simulated arm that gets blocked
    truncates the episode, with `info["ending"]`. A stop of a real arm raises `Stopped`.
    """

    metadata = {"render_modes": ["rgb_array", "human"], "render_fps": 20}  # noqa: RUF012

    def __init__(
        self, cell: Cell, make_robot: Callable[[Controller], Robot] | None = None, render_mode: str | None = None
    ) -> None:
        modes = [] if make_robot else self.metadata["render_modes"]
        if render_mode is not None and render_mode not in modes:
            raise Refused(f"render_mode={render_mode!r}: the simulator has rgb_array and human; a real arm has none")
        contract = cell.contract
        self.cell, self.task, self.hints, self.render_mode = cell, cell.task, cell.task.hints(), render_mode
        self.metadata = self.metadata | {"render_fps": cell.settings.control.rate}
        self.action_space = spaces.Box(-1, 1, (contract.action_size,), np.float32)
        sizes = {"achieved_goal": 3, "desired_goal": 3, "observation": contract.observation_size}
        self.observation_space = spaces.Dict(
            {key: spaces.Box(-BOUND, BOUND, (size,), np.float32) for key, size in sizes.items()}
            | {key: spaces.Box(-np.inf, np.inf, (size,), np.float32) for key, size in contract.observed_senses.items()}
        )
        self.controller = Controller(contract)
        self._make_robot = make_robot
        self._robot: Robot | None = make_robot(self.controller) if make_robot else None
        self._steps_left = 0

    @property
    def robot(self) -> Robot:
        """The simulator starts on first use, so an env that only describes itself costs nothing."""
        if self._robot is None:
            self._robot = self.cell.simulator(self.render_mode)
        return self._robot

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps_left = 0
        start, settings = self.cell.draw_start(self.np_random), self.cell.settings
        state, self._noisy = self.robot.reset(start), bool(start.physics and start.physics.noise)
        self.controller.begin(state, keep_target=bool(self._make_robot))
        left_lying = settings.on_topics and settings.ros.reset == "home" and self.task.needs.achieved == "object"
        begun = self._true_state(state)
        tool = self.cell.contract.kinematics.tool(begun.joints)
        self._goal = self.task.draw_goal(self.np_random, tool, begun.object_pose, nearby=left_lying)
        self.robot.show_goal(self._goal)
        self._steps_left = self.task.episode_steps
        return self._report(state)

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self._steps_left <= 0:
            raise gymnasium.error.ResetNeeded("the episode is over: call reset() before step()")
        action = np.asarray(action, np.float64)
        if action.shape != self.action_space.shape:
            raise Refused(f"an action has shape {self.action_space.shape}, not {action.shape}")
        state, extra = self._move(action)
        self._steps_left = 0 if "ending" in extra else self._steps_left - 1
        if not self._steps_left:
            self.robot.hold()
        if self.render_mode == "human":
            time.sleep(self.cell.contract.period)
        observation, info = self._report(state)
        reward = float(self.task.reward(observation["achieved_goal"], observation["desired_goal"]))
        return observation, reward, False, not self._steps_left, info | extra

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any = None) -> np.ndarray:
        return self.task.reward(achieved_goal, desired_goal)

    def render(self) -> Any:
        simulated = self.render_mode == "rgb_array" and self.robot
        return simulated.picture() if isinstance(simulated, SimulatedRobot) else None

    def close(self) -> None:
        if self._robot:
            self._robot.close()

    def _move(self, action: np.ndarray) -> tuple[State, dict[str, Any]]:
        try:
            command = self.controller.command(action)
            self._state = self.robot.apply(command)
            self.controller.watch(self._state)
            if isinstance(self.robot, SimulatedRobot) and self.robot.crushes():
                raise Overloaded("the arm presses the object into the table")
        except Late as late:
            return self._state, {"ending": str(late), "late": True}
        except Stopped as cause:
            self._steps_left = 0
            self.robot.stop(cause)
            if self._make_robot or not isinstance(cause, Blocked):
                raise
            extra = {"command": command.row(), "ending": str(cause), "overloaded": isinstance(cause, Overloaded)}
            return self._state, extra
        return self._state, {"command": command.row()}

    def _report(self, state: State) -> tuple[Observation, dict[str, Any]]:
        self._state = state
        observation = self.controller.observe(state, self._goal)
        achieved = self.cell.contract.achieved(self._true_state(state)) if self._noisy else observation["achieved_goal"]
        success = bool(self.task.success(achieved, observation["desired_goal"]))
        return observation, {"is_success": success, "state": state.row()}

    def _true_state(self, measured: State) -> State:
        """Goals are drawn and judged without the simulator's sensor noise."""
        return self.robot.state() if self._noisy and isinstance(self.robot, SimulatedRobot) else measured


def make_env(settings: Settings, cell: Cell | None = None, render_mode: str | None = None) -> gymnasium.Env:
    """The simulated env that the settings describe."""
    if not settings.env.id:
        return wrapped(ArmEnv(cell or Cell(settings), render_mode=render_mode), settings)
    own_code.search_here()
    options: dict[str, Any] = {"max_episode_steps": settings.env.max_episode_steps, "disable_env_checker": True}
    options |= settings.env.kwargs | ({"render_mode": render_mode} if render_mode else {})
    try:
        env = gymnasium.make(settings.env.id, **options)
    except Exception as error:  # the env's own constructor may raise anything
        raise Refused(f"env.id={settings.env.id}: {error}") from None
    if not ((env.spec and env.spec.max_episode_steps) or isinstance(env.unwrapped, ArmEnv)):
        env = gymnasium.wrappers.TimeLimit(env, FALLBACK_EPISODE_STEPS)
    return wrapped(env, settings)


def wrapped(env: gymnasium.Env, settings: Settings) -> gymnasium.Env:
    for wrapper in settings.env.wrappers:
        env = own_code.build(wrapper, "env.wrappers", env)
        if not isinstance(env, gymnasium.Env):
            raise Refused(f"env.wrappers: {wrapper} does not give a gymnasium env")
    return env


def attribute(env: gymnasium.Env, name: str) -> Any:
    try:
        return env.get_wrapper_attr(name)
    except AttributeError:
        return None
