"""Teach a robot arm a task by reinforcement learning, and serve the policy over ROS 2."""

from importlib import import_module
from typing import Any

import gymnasium

PRESETS = ("panda_reach", "panda_push", "panda_pick_place", "kuka_reach", "kuka_push", "kuka_insert")

# Imported on first use, so that `import rl_node` loads neither torch nor ROS.
_HOMES = {
    "train": "api",
    "evaluate": "api",
    "compare": "api",
    "Policy": "policy",
    "SAC": "learning.sb3",
    "TD3": "learning.sb3",
    "Hints": "tasks",
    "RlNodeError": "errors",
    "Refused": "errors",
    "Stopped": "errors",
}
__all__ = list(_HOMES)

for _preset in PRESETS:
    gymnasium.register(
        f"rl_node/{_preset.title().replace('_', '')}-v0",
        "rl_node.api:make_env",
        kwargs={"preset": _preset},
        order_enforce=False,  # the env does so itself, and SB3's checker fails on a wrapped goal env
        disable_env_checker=True,
    )


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rl_node' has no attribute {name!r}")
    return getattr(import_module(f"rl_node.{_HOMES[name]}"), name)
