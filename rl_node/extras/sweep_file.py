"""What a sweep's YAML file may say."""

import itertools
import json
import math
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from rl_node.config import Flat, flatten, override, read_configs, resolve
from rl_node.config.layers import PATH_KEYS, parse
from rl_node.config.schema import Keywords
from rl_node.config.section import Section
from rl_node.config.yaml_file import read_yaml
from rl_node.errors import Refused

MAX_RUNS = 10_000
RANGES = ("uniform", "log_uniform", "integers")


class _File(Section):
    config: list[str] = Field(default_factory=list)
    settings: Keywords = Field(default_factory=dict)
    seeds: list[Annotated[int, Field(ge=0)]] = Field([0], min_length=1)
    grid: Keywords = Field(default_factory=dict)
    search: Keywords = Field(default_factory=dict)
    trials: int = Field(16, ge=1)  # of a search
    early_stopping: bool | None = None  # a search does by default, and a grid does not
    metric: Literal["return_mean", "success_rate"] = "return_mean"
    cpus: float = Field(1, gt=0)  # that Ray reserves for each trial


def _by_key(values: dict[str, Any]) -> Flat:
    """Nested or dotted, in any letter case. A range such as `{uniform: [0, 1]}` stays one value."""
    flat: Flat = {}
    for key, value in flatten(values).items():
        setting, _, kind = key.rpartition(".")
        flat |= override(setting, {kind.lower(): value}) if kind.lower() in RANGES else override(key, value)
    return flat


class Sweep:
    def __init__(self, path: Path, overrides: Flat) -> None:
        values = read_yaml(path, free=("settings", "grid", "search"))
        try:
            self.file = file = parse(_File, values, _File.model_fields)
            names = [str(path.parent / name) if (path.parent / name).is_file() else name for name in file.config]
            own = _by_key(file.settings)
            own |= {key: str(path.parent / own[key]) for key in PATH_KEYS if (path.parent / str(own.get(key))).exists()}
            self.base = read_configs(names, "rl_train") | own | overrides
            self.seeds = list(dict.fromkeys(file.seeds))
            self.space = {
                key: [value] if not isinstance(value, list | dict) else value
                for key, value in _by_key(file.grid).items()
            }
            if ranges := [key for key, value in self.space.items() if not isinstance(value, list)]:
                raise Refused(f"{ranges[0]} in a grid needs a list of values")
            self.space |= _by_key(file.search)
            self._check()
        except Refused as error:
            raise Refused(f"{path}: {error}") from None
        paths = {key: Path(str(self.base.get(key))) for key in PATH_KEYS}
        self.base |= {key: str(place.absolute()) for key, place in paths.items() if place.exists()}

    def grid(self) -> list[Flat]:
        points = (dict(zip(self.space, values, strict=True)) for values in itertools.product(*self.space.values()))
        return list({json.dumps(point): point for point in points}.values())

    def _check(self) -> None:
        """Every value of every key, before anything runs."""
        if "seed" in self.space:
            raise Refused("list the seeds under `seeds`")
        options = {
            key: _ends(key, values) if isinstance(values, dict) else values for key, values in self.space.items()
        }
        if wrong := [key for key, values in options.items() if not (isinstance(values, list) and values)]:
            raise Refused(f"{wrong[0]} needs a list of values, or one of {', '.join(RANGES)} with its two ends")
        points = self.file.trials if self.file.search else math.prod(map(len, options.values()))
        if points * len(self.seeds) > MAX_RUNS:
            raise Refused(f"it asks for {points * len(self.seeds):,} runs; the limit is {MAX_RUNS:,}")
        first = {key: values[0] for key, values in options.items()}
        for point in [first, *(first | {key: value} for key, values in options.items() for value in values[1:])]:
            settings = resolve(self.base | point)
            if settings.on_topics:
                raise Refused("a sweep never runs on robot.backend=ros: it would move an arm unattended")
            if settings.train.stages:
                raise Refused("each trial of a sweep is one run, so it cannot have train.stages")


def _ends(key: str, described: dict[str, Any]) -> list[float]:
    match list(described.items()):
        case [(kind, [int(low) | float(low), int(high) | float(high)])] if kind in RANGES and low < high:
            if low > 0 or kind != "log_uniform":
                return [low, high]
    raise Refused(f"{key} needs one of {', '.join(RANGES)}, with a lower and a higher end (above 0 for a log)")
