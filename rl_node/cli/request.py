"""What a command was asked for, gathered from its arguments, its config files and its ROS parameters."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rl_node.config import Flat, parse_overrides, read_configs, resolve, validate
from rl_node.errors import Refused

if TYPE_CHECKING:
    from rl_node.cell import Cell

TAKE_A_POLICY = ("rl_policy", "rl_eval", "rl_sil", "rl_check", "rl_sim")


class Request:
    def __init__(self, node: str, arguments: Sequence[str], configs: Sequence[str], ros_args: Sequence[str] | None):
        overrides: Flat = {}
        if ros_args:
            from rl_node.ros.runtime import given_parameters

            overrides = given_parameters(node, ros_args, "/sim" if node == "rl_sim" else None)
        names = [name for name in arguments if "=" not in name or os.path.lexists(name)]
        self._names = names if node in TAKE_A_POLICY else []
        if len(self._names) > 1 and node != "rl_eval":
            raise Refused(f"expected KEY=VALUE, such as seed=1, but got {self._names[1]!r}")
        overrides |= parse_overrides(argument for argument in arguments if argument not in self._names)
        listed = overrides.pop("config", [])
        names = [*(filter(None, listed.split(",")) if isinstance(listed, str) else listed), *configs]
        self.given = read_configs(names, node) | overrides
        self.ros_args = ros_args or []

    def take(self, name: str) -> str | None:
        """Remove what is no setting, but stands in for an argument where there are only ROS parameters."""
        return str(self.given.pop(name, "")) or None

    def take_seeds(self) -> list[int]:
        """Remove `seed` if it lists several."""
        seeds = self.given.get("seed")
        if isinstance(seeds, str) and "," in seeds:
            seeds = [seed for seed in seeds.strip(" []").split(",") if seed.strip()]
        if not (isinstance(seeds, list) and seeds):
            return []
        del self.given["seed"]
        return list(dict.fromkeys(validate({"seed": seed}).seed for seed in seeds))

    def policies(self, what: str = "a policy: a file, a run folder or a shipped one, such as panda_reach") -> list[str]:
        parameter = self.take("policy")
        if not (self._names or parameter):
            raise Refused(f"name {what}")
        return self._names or [str(parameter)]

    def policy(self) -> str:
        return self.policies()[0]

    def cell(self) -> "Cell":
        """The policy's if one is named, or else the one that the settings describe."""
        from rl_node.cell import Cell

        if self._names or self.given.get("policy"):
            from rl_node.policy import Policy

            return Policy.load(self.policy()).cell(self.given)
        self.take("policy")
        return Cell(resolve(self.given))
