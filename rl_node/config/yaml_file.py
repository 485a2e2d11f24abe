"""Reads YAML into dotted keys. Values stay text, so that the schema alone decides their type.

Free-form settings, such as an env's keywords, have no schema. They are kept whole, and typed by how they look.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from rl_node.errors import Refused

MAX_BYTES = 256 * 1024
MAX_DEPTH = 8
MAX_VALUES = 20_000
PARAMETERS = ".ros__parameters."
FREE_FORM = ("env.kwargs", "env.wrappers", "algo.policy_kwargs", "senses.arrays", "train.callbacks", "train.stages")
WORDS = {"true": True, "yes": True, "false": False, "no": False, "null": None, "~": None, "": None}


def free_form_owner(key: str, free: Sequence[str] = FREE_FORM) -> str | None:
    """The free-form setting that a key is, or lies within."""
    return next((name for name in free if f"{key.lower()}.".startswith(f"{name}.")), None)


def lowered(key: str, free: Sequence[str] = FREE_FORM) -> str:
    """Keys ignore letter case, except within a free-form setting."""
    owner = free_form_owner(key, free)
    return owner + key[len(owner) :] if owner else key.lower()


def read_yaml(path: Path, free: Sequence[str] = FREE_FORM) -> dict[str, Any]:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise Refused(f"{path} is larger than the {MAX_BYTES // 1024} KiB that a settings file may be")
    with _faults_of(str(path)):
        root = yaml.compose(content, yaml.BaseLoader)
        if root is None or not root.value:
            raise ValueError("the file holds no settings")  # a failed save, which must not pass for the defaults
        if not isinstance(root, yaml.MappingNode):
            raise ValueError("expected lines of the form `key: value`")
        return _Walk(free).mapping(root)


def read_free_form(key: str, text: str) -> Any:
    with _faults_of(key):
        root = yaml.compose(text, yaml.BaseLoader)
        return root and _Walk(()).typed(root, 0)


@contextmanager
def _faults_of(source: str) -> Iterator[None]:
    try:
        yield
    except (yaml.YAMLError, ValueError) as error:
        raise Refused(f"{source}: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise Refused(f"{source}: nested more than {MAX_DEPTH} deep") from None


def _by_its_looks(text: str) -> Any:
    for number in (int, float):
        with suppress(ValueError, OverflowError):
            if math.isfinite(number(text)):
                return number(text)
    return None if text == "None" else WORDS.get(text.lower(), text)


def _unique(entries: Iterator[tuple[str, yaml.Node, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, name, value in entries:
        if key in values:
            raise ValueError(f"line {name.start_mark.line + 1}: {key} is given twice")
        values[key] = value
    return values


class _Walk:
    """One pass over a document, which aliases could otherwise make endless."""

    def __init__(self, free: Sequence[str]) -> None:
        self._free, self._visited = free, 0

    def mapping(self, root: yaml.MappingNode) -> dict[str, Any]:
        return _unique(self._entries(root, "", 0))

    def typed(self, node: yaml.Node, depth: int) -> Any:
        self._visit(depth)
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else _by_its_looks(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [self.typed(item, depth + 1) for item in node.value]
        return _unique((str(self._text(name, depth)), name, self.typed(item, depth + 1)) for name, item in node.value)

    def _entries(self, node: yaml.MappingNode, prefix: str, depth: int) -> Iterator[tuple[str, yaml.Node, Any]]:
        self._visit(depth)
        for name, child in node.value:
            *owner, setting = (prefix + str(self._text(name, depth)).strip()).rpartition(PARAMETERS)
            key = "".join(owner).lower() + lowered(setting, self._free)
            if free_form_owner(setting, self._free):
                yield key, name, self.typed(child, 0)
            elif isinstance(child, yaml.MappingNode):
                yield from self._entries(child, key + ".", depth + 1)
            else:
                yield key, name, self._text(child, depth)

    def _text(self, node: yaml.Node, depth: int) -> Any:
        self._visit(depth)
        if isinstance(node, yaml.MappingNode):
            raise ValueError(f"line {node.start_mark.line + 1}: a list cannot hold `key: value` lines")
        return node.value if isinstance(node.value, str) else [self._text(item, depth + 1) for item in node.value]

    def _visit(self, depth: int) -> None:
        self._visited += 1
        if depth > MAX_DEPTH or self._visited > MAX_VALUES:
            raise ValueError(f"nested more than {MAX_DEPTH} deep, or more than {MAX_VALUES} values")
