"""Defaults that follow from other settings. What the user sets explicitly stands over them."""

from typing import Any

from rl_node.config.schema import Settings

# The papers' hyperparameters, as SB3 has them.
PUBLISHED = {
    **{"learning_rate": 3e-4, "net_arch": [256, 256], "batch_size": 256, "gamma": 0.99, "tau": 0.005},
    **{"policy_delay": 1, "updates_per_step": 1, "learning_starts": 100, "entropy_start": 1, "entropy_target": -1},
    **{"backup": "standard", "relabel": 0, "focus": 0, "guide": 0, "imitation": 0, "rest": 0, "smoothness": 0},
    **dict.fromkeys(("normalize", "differences", "approach", "filter", "features", "mirror"), False),
}
PUBLISHED_DETERMINISTIC = {"learning_rate": 1e-3, "net_arch": [400, 300], "noise_sigma": 0.1}


def implied(settings: Settings) -> dict[str, Any]:
    algo, values = settings.algo, dict[str, Any]()
    if algo.baseline:
        published = PUBLISHED if algo.stochastic else PUBLISHED | PUBLISHED_DETERMINISTIC
        values = {f"algo.{key}": value for key, value in published.items()} | {"train.policy_lag": 1}
    if algo.name in ("td3", "ddpg"):
        values["algo.policy_delay"] = 2 if algo.name == "td3" else 1
    if settings.ros.success:  # the distance to the goal then says nothing about the reward
        values["algo.relabel"] = 0
    return values
