"""What a command was asked for, gathered from its arguments, its config files and its ROS parameters."""

from collections.abc import Sequence
from pathlib import Path

from rl_node.config import Flat, parse_overrides, read_configs
from rl_node.errors import Refused

TAKE_A_POLICY = ("rl_policy", "rl_eval", "rl_sil", "rl_check")


class Request:
    def __init__(self, node: str, arguments: Sequence[str], configs: Sequence[str], ros_args: Sequence[str] | None):
        overrides: Flat = {}
        if ros_args:
            from rl_node.ros.runtime import given_parameters

            overrides = given_parameters(node, ros_args, "/sim" if node == "rl_sim" else None)
        if node in TAKE_A_POLICY and arguments and ("=" not in arguments[0] or Path(arguments[0]).exists()):
            overrides["policy"], *arguments = arguments
        overrides |= parse_overrides(arguments)
        listed = overrides.pop("config", [])
        names = [*(filter(None, listed.split(",")) if isinstance(listed, str) else listed), *configs]
        self.given = read_configs(names, node) | overrides
        self.ros_args = ros_args or []

    def take(self, name: str) -> str | None:
        """Remove what is no setting, but stands in for an argument where there are only ROS parameters."""
        return str(self.given.pop(name, "")) or None

    def policy(self) -> str:
        if name := self.take("policy"):
            return name
        raise Refused("name a policy: a file, a run folder or a shipped one, such as panda_reach")
