"""Reads a YAML file into dotted keys. Values stay text, so that the schema alone decides their type."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from rl_node.errors import Refused

MAX_BYTES = 256 * 1024
MAX_DEPTH = 8
MAX_VALUES = 20_000


def read_yaml(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise Refused(f"{path} is larger than the {MAX_BYTES // 1024} KiB that a settings file may be")
    try:
        root = yaml.compose(content, yaml.BaseLoader)
        if root is None or not root.value:
            raise ValueError("the file holds no settings")  # a failed save, which must not pass for the defaults
        if not isinstance(root, yaml.MappingNode):
            raise ValueError("expected lines of the form `key: value`")
        return _Walk().mapping(root)
    except (yaml.YAMLError, ValueError) as error:
        raise Refused(f"{path}: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise Refused(f"{path}: nested more than {MAX_DEPTH} deep") from None


class _Walk:
    """One pass over a document, which aliases could otherwise make endless."""

    def __init__(self) -> None:
        self._visited = 0

    def mapping(self, root: yaml.MappingNode) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, line, value in self._entries(root, "", 0):
            if key in values:
                raise ValueError(f"line {line}: {key} is given twice")
            values[key] = value
        return values

    def _entries(self, node: yaml.MappingNode, prefix: str, depth: int) -> Iterator[tuple[str, int, Any]]:
        self._visit(depth)
        for name, child in node.value:
            key = prefix + str(self._value(name, depth)).strip().lower()
            if isinstance(child, yaml.MappingNode):
                yield from self._entries(child, key + ".", depth + 1)
            else:
                yield key, name.start_mark.line + 1, self._value(child, depth)

    def _value(self, node: yaml.Node, depth: int) -> Any:
        self._visit(depth)
        if isinstance(node, yaml.MappingNode):
            raise ValueError(f"line {node.start_mark.line + 1}: a list cannot hold `key: value` lines")
        return node.value if isinstance(node.value, str) else [self._value(item, depth + 1) for item in node.value]

    def _visit(self, depth: int) -> None:
        self._visited += 1
        if depth > MAX_DEPTH or self._visited > MAX_VALUES:
            raise ValueError(f"nested more than {MAX_DEPTH} deep, or more than {MAX_VALUES} values")
