"""What a goal-based env may tell the learner about itself, as its `hints` attribute. All of it is optional."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from rl_node.control import Observation

Script = Generator[np.ndarray, Observation, None]
Moves = Generator[np.ndarray, Observation, Observation]  # part of a script; returns the observation at its end


@dataclass(frozen=True)
class Hints:
    """Indices count within the `observation` key, and name the x of an x, y, z triple."""

    tool: int | None = None  # the tool's position
    object: int | None = None  # the object's position
    ignore: Sequence[int] = ()  # single values that the networks are better off without
    # Symmetry: the task looks the same mirrored in the planes where axis (0 is x) equals the given value.
    # Positions, goals, `vectors` and the first three actions are flipped.
    mirrors: Mapping[int, float] = field(default_factory=dict)
    vectors: Sequence[int] = ()  # velocities and displacements
    # Begins an exploring episode: yields actions from -1 to 1, and is sent the observation after each.
    guide: Callable[[Observation, np.random.Generator], Script] | None = None
    turns: Sequence[int] = ()  # single values that every mirror negates, such as the sine of a yaw
    motions: Sequence[int] = ()  # of the action: values that keep the arm still when they are 0
