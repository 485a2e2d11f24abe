"""The physics of one simulated episode, drawn from the ranges of `random.*`."""

from dataclasses import dataclass

import numpy as np

from rl_node.config import Settings

LEVELS: dict[str, dict[str, list[float]]] = {
    "none": {},
    "normal": {
        "mass": [0.5, 2],
        "friction": [0.6, 1.5],
        "motor_gain": [8, 50],
        "delay": [0, 0.05],
        "noise": [0, 0.002],
    },
    "extreme": {
        "mass": [0.2, 5],
        "friction": [0.3, 2.5],
        "motor_gain": [3, 50],
        "delay": [0, 0.15],
        "noise": [0, 0.005],
    },
}
SCALES = ("mass", "friction", "motor_gain")  # drawn evenly in their logarithm


@dataclass(frozen=True)
class Physics:
    motor_gain: float  # 1/s
    delay: float  # s
    mass: float = 1.0  # factor on the object's, and on all that the last joint carries
    friction: float = 1.0  # factor on the object's
    noise: float = 0.0  # rad and m
    seed: int = 0  # of the noise


def draw_physics(settings: Settings, episode: np.random.Generator) -> Physics | None:
    """None if nothing varies. The episode's generator is left as it is, so every level plays the same goals."""
    given = {name: ends for name, ends in settings.random if isinstance(ends, list)}
    if not (ranges := LEVELS[settings.random.level] | given):
        return None
    rng = np.random.Generator(episode.bit_generator.jumped())  # type: ignore[attr-defined]
    drawn = {
        name: np.exp(rng.uniform(*np.log(ends))) if name in SCALES else rng.uniform(*ends)
        for name, ends in sorted(ranges.items())
    }
    usual = {"motor_gain": settings.sim.motor_gain, "delay": settings.sim.command_delay}
    return Physics(**usual | drawn, seed=int(rng.integers(2**32)))
