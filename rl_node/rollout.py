"""The one loop that plays an episode, for training and for evaluation."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import gymnasium
import numpy as np

from rl_node.approach import Approach
from rl_node.control.controller import Overloaded
from rl_node.episode import Actor, Episode
from rl_node.errors import Refused, Stopped
from rl_node.film import FRAME_RATE, MAX_FRAMES, Film
from rl_node.interface import Interface
from rl_node.policy import Policy

NOT_FINITE = "the env gave a non-finite observation or reward"
STEERED = "steered_action"  # in a step's info: what a person did in place of the action given
MAX_INFOS = 64  # numbers of an env's info that are kept
OWN_INFOS = ("is_success", "late", "overloaded")
OU_PULL = 0.15  # share by which Ornstein-Uhlenbeck noise returns to zero each step


@dataclass(frozen=True)
class Exploration:
    noise: Literal["random", "sampled", "normal", "ou"] | None
    guide: float = 0.0  # chance that a guide begins the episode
    approach: Approach | None = None  # the guide, where the env has none
    scripted: bool = False  # the task's script plays the whole episode


class _Chooser:
    """Chooses the actions of one episode."""

    def __init__(self, policy: Policy, exploration: Exploration | None, seed: int, env: gymnasium.Env) -> None:
        self._policy, self._rng = policy, np.random.default_rng([seed, 1])
        self._noise = exploration.noise if exploration else None
        self._drift = self._rng.standard_normal(policy.interface.action_size)
        self._guide: Any = None
        self._script: Any = None
        if exploration and self._rng.random() < exploration.guide:
            self._guide = exploration.approach or env.get_wrapper_attr("hints").guide
        if exploration and exploration.scripted:
            self._guide = env.get_wrapper_attr("task").script

    def choose(self, observation: Any, row: np.ndarray) -> tuple[np.ndarray, Actor]:
        if self._guide:
            try:
                if self._script:
                    return np.clip(self._script.send(observation), -1, 1), Actor.GUIDE
                self._script = self._guide(observation, self._rng)
                return np.clip(next(self._script), -1, 1), Actor.GUIDE
            except StopIteration:
                self._guide = None
        if self._noise == "random":
            return self._rng.uniform(-1, 1, len(self._drift)), Actor.RANDOM
        mean, spread = self._policy.distribution(row)
        if self._noise is None:
            return self._policy.squashed(mean), Actor.POLICY
        draw = self._rng.standard_normal(len(mean))
        if self._noise == "sampled":
            return self._policy.squashed(mean + spread * draw), Actor.POLICY
        if self._noise == "ou":  # scaled so that its deviation is the spread, like the normal noise's
            draw = self._drift = (1 - OU_PULL) * self._drift + np.sqrt(1 - (1 - OU_PULL) ** 2) * draw
        return np.clip(np.tanh(mean) + spread * draw, -1, 1), Actor.POLICY


class _Camera:
    def __init__(self, env: gymnasium.Env) -> None:
        rate = env.metadata.get("render_fps") or FRAME_RATE
        self._env, self._stride = env, max(round(rate / FRAME_RATE), 1)
        self.film = Film([], self._stride / rate)

    def shoot(self, step: int) -> None:
        if step % self._stride == 0 and len(self.film.frames) < MAX_FRAMES:
            try:
                self.film.frames.append(np.array(self._env.render(), np.uint8)[:, :, :3])
            except Exception as error:  # the env's own drawing, and whatever library it lacks
                raise Refused(f"the env cannot be drawn: {type(error).__name__}: {error}") from None


def play(
    env: gymnasium.Env,
    get_policy: Callable[[], Policy],
    seed: int,
    exploration: Exploration | None = None,
    filmed: bool = False,
) -> Episode:
    """Play one episode. The policy is asked for after the reset, which can take long, so it is the newest."""
    started = time.monotonic()
    observation, info = env.reset(seed=seed)
    waited = getattr(getattr(env.unwrapped, "robot", None), "waited", 0.0)
    policy = get_policy()
    policy.reset()
    camera = _Camera(env) if filmed else None
    interface, chooser = policy.interface, _Chooser(policy, exploration, seed, env)
    factor, offset = interface.scaling()
    rows, infos, steps = [interface.flatten(observation)], [info], list[tuple]()
    ending, terminated, truncated = "" if np.isfinite(rows[0]).all() else NOT_FINITE, False, False
    overloaded = False
    while not (ending or terminated or truncated):
        if camera:
            camera.shoot(len(steps))
        action, actor = chooser.choose(observation, rows[-1])
        action = action.astype(np.float32)
        try:
            observation, reward, terminated, truncated, info = env.step(
                (action * factor + offset).reshape(interface.action_shape)
            )
        except Stopped as cause:
            ending, overloaded = str(cause), isinstance(cause, Overloaded)
            break
        if STEERED in info:
            action, actor = info[STEERED].astype(np.float32), Actor.PERSON
        row, ending = interface.flatten(observation), info.get("ending", "") if "state" in info else ""
        if not (np.isfinite(row).all() and np.isfinite(np.float32(reward))):
            ending, terminated = NOT_FINITE, False
        elif not (ending and info.get("late")):
            rows.append(row)
            infos.append(info)
            steps.append((action, float(reward), actor))
    episode = _assemble(interface, rows, infos, steps, seed)
    episode.terminated, episode.ending, episode.duration = bool(terminated), ending, time.monotonic() - started - waited
    episode.overloaded = overloaded or bool("state" in info and info.get("overloaded"))
    if camera:
        camera.shoot(0)
        episode.film = camera.film
    success = infos[-1].get("is_success", infos[-1].get("success"))
    episode.success = None if success is None else bool(success) and not ending
    return episode


def _assemble(interface: Interface, rows: list, infos: list[dict], steps: list[tuple], seed: int) -> Episode:
    actions, rewards, actors = zip(*steps, strict=True) if steps else ((), (), ())
    from_arm = bool(steps) and all("state" in info and "command" in info for info in infos[1:])
    return Episode(
        observations=np.array(rows if steps else [], np.float32).reshape(-1, interface.observation_size),
        actions=np.array(actions, np.float32).reshape(-1, interface.action_size),
        rewards=np.array(rewards, np.float32),
        actors=np.array(actors, np.uint8),
        states=np.array([info["state"] for info in infos] if from_arm else []),
        commands=np.array([info["command"] for info in infos[1:]] if from_arm else []),
        seed=seed,
        infos=_numbers(infos[1:]),
    )


def _numbers(infos: list[dict]) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {}
    for step, info in enumerate(infos):
        for name, value in info.items():
            if isinstance(value, Real | np.bool_) and name not in OWN_INFOS:
                if str(name) not in columns and len(columns) < MAX_INFOS:
                    columns[str(name)] = np.full(len(infos), np.nan, np.float32)
                if str(name) in columns:
                    columns[str(name)][step] = value
    return dict(sorted(columns.items()))
