"""Settings come in layers of dotted keys: a preset, config files, then overrides."""

import reprlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from rl_node.config import own_code
from rl_node.config.implied import implied
from rl_node.config.schema import Settings
from rl_node.config.shipped import PRESETS, locate, shipped
from rl_node.config.yaml_file import PARAMETERS, free_form_owner, lowered, read_free_form, read_yaml
from rl_node.errors import Refused, nearest

Flat = dict[str, Any]
Model = TypeVar("Model", bound=BaseModel)

PATH_KEYS = ("robot.name", "train.init_from", "train.demos")


def flatten(values: Mapping[str, Any], prefix: str = "") -> Flat:
    flat: Flat = {}
    for key, value in values.items():
        if isinstance(value, Mapping) and not free_form_owner(f"{prefix}{key}"):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = _as_data(value)
    return flat


def _as_data(value: Any) -> Any:
    """Python's paths, arrays and classes, as a file would hold them."""
    if isinstance(value, Mapping):
        return {_as_data(key): _as_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_data(item) for item in value]
    if hasattr(value, "__qualname__"):
        return own_code.name_of(value)
    return str(value) if isinstance(value, Path) else value.tolist() if hasattr(value, "tolist") else value


def nest(flat: Flat) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    return nested


def parse_overrides(arguments: Iterable[str]) -> Flat:
    """Read `KEY=VALUE` arguments; `KEY:=VALUE`, as launch spells them, works too."""
    overrides: Flat = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not equals:
            raise Refused(f"expected KEY=VALUE, such as train.steps=5000, but got {argument!r}")
        overrides |= override(key.removesuffix(":").strip(), value)
    return overrides


def override(key: str, value: Any) -> Flat:
    free_form = free_form_owner(key) and isinstance(value, str)
    return {lowered(key): read_free_form(key, value) if free_form else value}


def read_configs(names: Iterable[str], node: str) -> Flat:
    """Merge presets and files, later over earlier. From a ROS params file, take what it says to `node`."""
    merged: Flat = {}
    for name in names:
        path = locate(name, PRESETS, "config")
        values = _for_node(read_yaml(path), node, path)
        for key in PATH_KEYS:  # a file's paths are relative to the file
            if isinstance(values.get(key), str) and values[key] and (path.parent / values[key]).exists():
                values[key] = str(path.parent / values[key])
        merged |= values
    return merged


def _for_node(values: Flat, node: str, path: Path) -> Flat:
    by_node: dict[str, Flat] = {}
    plain: Flat = {}
    for key, value in values.items():
        owner, found, name = key.partition(PARAMETERS)
        if found:
            by_node.setdefault(owner.replace(".", "/").rpartition("/")[2].replace("**", "*"), {})[name] = value
        else:
            plain[key] = value
    if len(by_node) == 1:
        return plain | next(iter(by_node.values()))
    if by_node and not by_node.keys() & {"*", node}:
        raise Refused(f"{path} has parameters for {', '.join(by_node)}, but none for {node} or /**")
    return plain | by_node.get("*", {}) | by_node.get(node, {})


def default_preset(given: Flat) -> str | None:
    """The preset beneath the given settings: the one for their arm and task, or the nearest."""
    settings = validate(given)
    if settings.env.id:
        return None
    task = settings.task.name
    if ":" in task:
        task = getattr(own_code.load(task, "task.name"), "family", "reach")
    preferred = f"{settings.robot.name.lower().partition('_')[0]}_{task}"
    fitting = [name for name in shipped(PRESETS) if name.endswith(f"_{task}")] or ["panda_reach"]
    return preferred if preferred in fitting else fitting[-1]


def resolve(given: Flat) -> Settings:
    preset = default_preset(given)
    return validate((read_yaml(shipped(PRESETS)[preset]) if preset else {}) | implied(validate(given)) | given)


def validate(flat: Flat) -> Settings:
    return parse(Settings, _gathered(flat), Settings().flat())


def _gathered(flat: Flat) -> Flat:
    """With each key such as `env.kwargs.g` put into its free-form setting."""
    gathered: Flat = {}
    for key, value in flat.items():
        owner = free_form_owner(key)
        if owner and key != owner:
            whole = gathered.get(owner)
            gathered[owner] = (whole if isinstance(whole, dict) else {}) | {key[len(owner) + 1 :]: value}
        elif not (owner and value is None):
            gathered[key] = value
    return gathered


def parse(model: type[Model], flat: Flat, valid: Iterable[str]) -> Model:
    """Build `model`, or refuse with every key that is at fault and what would be valid there."""
    valid = list(valid)
    sections = {key.rpartition(".")[0] for key in valid}
    flat = {key: value for key, value in flat.items() if not (key in sections and value in ("", None))}
    faults = [f"unknown setting {key!r}; the nearest is {_suggest(key, valid)}" for key in flat if key not in valid]
    if not faults:
        try:
            return model.model_validate(nest(flat))
        except ValidationError as error:
            faults = [_describe(fault, flat) for fault in error.errors()]
    raise Refused("\n".join(faults[:10]))


def _suggest(key: str, valid: list[str]) -> str:
    same_ending = [name for name in valid if name.rpartition(".")[2] == key.rpartition(".")[2]]
    return nearest(key, same_ending or valid)


def _describe(fault: Mapping[str, Any], flat: Flat) -> str:
    key = ".".join(part for part in fault["loc"] if isinstance(part, str))
    key = free_form_owner(key) or key
    reason = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "string_pattern_mismatch":
        reason = "a ROS name has letters, digits and underscores, in parts joined by /"
    if key == "algo.name":
        reason += "; on-policy training and recurrent policies are not supported"
    return f"{key}={reprlib.repr(flat[key])}: {reason}" if key in flat else f"{key}: {reason}".removeprefix(": ")
