"""The settings reference, generated from the schema."""

import json
from typing import Any

from rl_node.config.schema import Settings

INTRODUCTION = """\
# Settings

`rl_node settings` prints this page. Each key is the same dotted name in a YAML file, on the command line, as a
launch argument and as a ROS parameter. [Training](training.md#settings) says how they are layered.
A box is six numbers: x, y, z of its lowest corner, then of its highest, in the cell's frame, which is the
arm's base frame unless `scene.mount` is set. A pose is x, y, z (m), then roll, pitch and yaw (rad). A range is its
lowest and highest value.

| key | default | valid | meaning |
|---|---|---|---|
"""
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
KINDS = {"string": "text", "boolean": "true, false", "array": "list", "object": "mapping"}


def _valid(field: dict[str, Any]) -> str:
    field = field.get("anyOf", [field])[0]
    if "enum" in field:
        return ", ".join(field["enum"])
    bounds = [f"{sign} {field[name]:g}" for name, sign in BOUNDS.items() if name in field]
    return ", ".join([KINDS.get(field["type"], field["type"]), *bounds])


def reference() -> str:
    schema, rows = Settings.model_json_schema(), []
    for key, default in Settings().flat().items():
        field = schema
        for name in key.split("."):
            field = field["properties"][name]
            field = schema["$defs"][field["$ref"].rpartition("/")[2]] if "$ref" in field else field
        shown = "" if default is None else f"`{default if isinstance(default, str) else json.dumps(default)}`"
        rows.append(f"| `{key}` | {shown} | {_valid(field)} | {field['description']} |\n")
    return INTRODUCTION + "".join(rows)
