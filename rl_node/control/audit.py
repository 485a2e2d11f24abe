"""Checks a stream of commands against the limits, from the outside."""

import numpy as np

from rl_node.control.limits import Limits

ROUNDING = 1e-6
NOISE = 0.01  # rad or m by which a first command may lie outside, since it starts from a measurement


def violations(limits: Limits, targets: np.ndarray, parts: int = 1) -> dict[str, int]:
    """Count the commands of one motion, from rest, that break each limit. `parts` of them make up a period."""
    if not len(targets):
        return {"position": 0, "speed": 0, "acceleration": 0}
    margins = limits.margins(targets, limits.kinematics.frames(targets))
    allowed = np.minimum(margins[0].clip(min=-NOISE), 0) - ROUNDING * parts**4
    steps = targets[parts:] - targets[:-parts]
    changes = steps[parts:] - steps[:-parts]
    return {
        "position": int((~(margins >= allowed)).any(axis=1).sum()),
        "speed": int((np.abs(steps) > limits.max_step + ROUNDING).any(axis=1).sum()),
        "acceleration": int((np.abs(changes) > limits.max_change + ROUNDING).any(axis=1).sum()),
    }
