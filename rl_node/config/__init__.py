"""The one settings schema, and how files and overrides are layered onto it."""

from rl_node.config.layers import Flat, flatten, override, parse_overrides, read_configs, resolve, validate
from rl_node.config.schema import Settings

__all__ = ["Flat", "Settings", "flatten", "override", "parse_overrides", "read_configs", "resolve", "validate"]
