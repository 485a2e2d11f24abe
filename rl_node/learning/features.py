"""From a flat observation to the networks' inputs: one linear map, then running normalisation."""

import itertools

import numpy as np

from rl_node.config.schema import AlgoSettings
from rl_node.errors import Refused
from rl_node.interface import PLAIN, Interface
from rl_node.tasks import Hints

CLIP = 10.0  # deviations
LEAST_SPREAD = 0.01  # so that a value which hardly moves is not blown up into noise
STRESSED, MUTED = 2.0, 0.1  # deviations of the inputs that `emphasis` picks out, and of the rest


def _triple(interface: Interface, start: int) -> np.ndarray:
    """The flat columns of the x, y, z that a hint points to."""
    if not 0 <= start <= interface.sizes.get(PLAIN, 0) - 3 or interface.sizes["achieved_goal"] != 3:
        raise Refused(f"the env's hints name index {start}, which needs x, y, z there and in the goals")
    return interface.slices[PLAIN].start + start + np.arange(3)


def feature_map(interface: Interface, hints: Hints, algo: AlgoSettings) -> np.ndarray:
    """(observation size, inputs). Positions relative to each other are what make goal tasks quick to learn."""
    unit = np.eye(interface.observation_size, dtype=np.float32)
    if not interface.has_goals:
        return unit
    parts = {key: unit[part] for key, part in interface.slices.items()}
    achieved, goal = parts.pop("achieved_goal"), parts.pop("desired_goal")
    rest = np.concatenate([unit[:0], *parts.values()])
    if algo.features and hints.tool is not None:
        dropped = [interface.slices[PLAIN].start + index for index in hints.ignore]
        added = [goal - achieved]
        if hints.object is not None:
            position = _triple(interface, hints.object)
            dropped += position[:2].tolist()
            added.append(unit[position] - unit[_triple(interface, hints.tool)])
        return np.concatenate([rest[~rest[:, dropped].any(axis=1)], *added]).T.copy()
    if not algo.differences:
        return unit
    runs = [rest[start : start + len(goal)] for start in range(0, len(rest) - len(goal) + 1, len(goal))]
    return np.concatenate([rest, goal - achieved, *(run - achieved for run in runs), achieved]).T.copy()


def emphasis(features: np.ndarray, interface: Interface, mover: slice) -> np.ndarray:
    """A weight for each input. The goal and the mover, relative to the achieved goal, matter most."""
    relative = features[interface.slices["achieved_goal"]].min(axis=0) < 0
    picked = features[np.r_[interface.slices["desired_goal"], mover]].any(axis=0)
    return np.where(relative & picked, STRESSED, MUTED)


class Mirrors:
    """Every combination of a task's planes of symmetry, as signs and offsets for observations and actions."""

    def __init__(self, interface: Interface, hints: Hints) -> None:
        points = [_triple(interface, start) for start in (hints.tool, hints.object) if start is not None]
        points += [np.r_[interface.slices[key]] for key in ("achieved_goal", "desired_goal")]
        flipped = np.array(points + [_triple(interface, start) for start in hints.vectors])
        choices = list(itertools.product((False, True), repeat=len(hints.mirrors)))
        self._signs = np.ones((len(choices), interface.observation_size), np.float32)
        self._offsets = np.zeros_like(self._signs)
        self._action_signs = np.ones((len(choices), interface.action_size), np.float32)
        for row, choice in enumerate(choices):
            for axis, centre in itertools.compress(hints.mirrors.items(), choice):
                self._signs[row, flipped[:, axis]] = self._action_signs[row, axis] = -1
                self._offsets[row, flipped[: len(points), axis]] = 2 * centre
                self._signs[row, [interface.slices[PLAIN].start + index for index in hints.turns]] *= -1

    def flip(self, pairs: np.ndarray, actions: np.ndarray, rng: np.random.Generator) -> None:
        """Mirror samples in place. `pairs` holds each one's observations before and after."""
        rows = rng.integers(len(self._signs), size=len(actions))
        pairs *= self._signs.take(rows, axis=0)
        pairs += self._offsets.take(rows, axis=0)
        actions *= self._action_signs.take(rows, axis=0)


class Normaliser:
    def __init__(self, size: int) -> None:
        self.mean, self.variance = np.zeros(size), np.ones(size)
        self.emphasis = np.ones(size)  # each input's deviation afterwards
        self.count = 0  # batches seen; negative once the statistics are frozen

    def observe(self, inputs: np.ndarray) -> None:
        if self.count >= 0:
            self.count += 1
            share, shift = 1 / self.count, inputs.mean(axis=0, dtype=np.float64) - self.mean
            self.variance += share * (inputs.var(axis=0, dtype=np.float64) - self.variance + (1 - share) * shift**2)
            self.mean += share * shift

    def freeze_at(self, shift: np.ndarray, scale: np.ndarray) -> None:
        self.mean, self.variance, self.count = shift.astype(np.float64), (self.emphasis / scale) ** 2, -1

    def shift_and_scale(self) -> tuple[np.ndarray, np.ndarray]:
        spread = np.maximum(np.sqrt(self.variance), LEAST_SPREAD if self.count >= 0 else 0)
        return self.mean.astype(np.float32), (self.emphasis / spread).astype(np.float32)

    def apply(self, inputs: np.ndarray) -> None:
        shift, scale = self.shift_and_scale()
        inputs -= shift
        inputs *= scale
        inputs.clip(-CLIP, CLIP, out=inputs)
