"""What a run is: its format, its arm, and its settings with each change to them."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from rl_node.config import Flat, Settings, validate
from rl_node.config.layers import nest
from rl_node.config.yaml_file import read_yaml
from rl_node.errors import Refused
from rl_node.policy import SHAPE
from rl_node.runs import durable
from rl_node.runs.metrics import JOURNAL
from rl_node.runs.records import holds_records

FORMAT = 3
IDENTITY = "run.json"
CONFIG = "config.yaml"
LOCK = ".lock"

BUDGET = ("train.steps", "train.minutes", "train.stop_at_success")
# A run's data and weights mean nothing under other values of these.
FROZEN = (
    *("seed", "robot.backend", "control.", "scene.", "senses.", "task.", "env.", "ros.success"),
    *("train.policy_lag", "train.init_", "train.demos", "algo.baseline", *SHAPE),
)
LIMITS = ("low", "high", "speed")  # of the arm; like `safety.*`, they may change
# Where and how a run is played and watched. They change no result, and are not stored.
MEANS = ("train.collectors", "train.address", "train.wandb")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def storable(settings: Settings) -> Flat:
    """No stored file may make an arm move, so `autostart` and steering are left out, with what others read."""
    left_out = ("autostart", "sil.", "serve.", "ros.steer", *MEANS)
    return {key: value for key, value in settings.flat().items() if not key.startswith(left_out)}


def default_folder(preset: str, settings: Settings) -> Path:
    defaults = Settings().flat()  # leaving these out keeps the name when a release adds a setting
    chosen = {key: value for key, value in storable(settings).items() if key not in BUDGET and value != defaults[key]}
    return Path("runs") / f"{preset}-{digest(chosen)[:8]}"


@dataclass
class Identity:
    settings: Flat
    arm: dict[str, Any] | None
    changes: list[dict[str, Any]] = field(default_factory=list)

    def write(self, run: Path) -> None:
        content = {"format": FORMAT, **vars(self)}
        durable.replace(run / IDENTITY, json.dumps(content | {"sha256": digest(content)}, indent=1).encode())
        durable.replace(run / CONFIG, yaml.safe_dump(nest(self.settings), sort_keys=False).encode())

    def refuse_conflicts(self, new: "Identity", run: Path) -> None:
        conflicts = [change for change in self._differences(new) if change[0].startswith(FROZEN)]
        if self.arm and (self.arm | dict.fromkeys(LIMITS)) != ((new.arm or {}) | dict.fromkeys(LIMITS)):
            conflicts.insert(0, ("robot.name", self.arm["name"], f"the arm of {new.settings['robot.name']}"))
        if conflicts:
            listed = "; ".join(f"{key} is {old} there, not {value}" for key, old, value in conflicts)
            raise Refused(f"{run} holds another run: {listed}. Use another --run-dir; train.init_from keeps weights")

    def changed_to(self, new: "Identity", steps: int) -> "Identity":
        changes = [{"steps": steps, "key": key, "from": old, "to": value} for key, old, value in self._differences(new)]
        return Identity(new.settings, new.arm, self.changes + changes)

    def _differences(self, new: "Identity") -> list[tuple[str, Any, Any]]:
        return [(key, old, new.settings[key]) for key, old in self.settings.items() if new.settings[key] != old]


def read_identity(run: Path) -> tuple[Identity | None, list[str]]:
    """The identity and what is wrong with its files; None for a folder that is free. Refuses any other folder."""
    if run.exists() and not run.is_dir():
        raise Refused(f"{run} is a file, not a run folder")
    if not any(path.name != LOCK and path.suffix != durable.UNFINISHED for path in run.glob("*")):
        return None, []
    if identity := _read_json(run):
        edited = (run / CONFIG).exists() and _read_config(run) != identity.settings
        return identity, [f"{CONFIG} differs from the settings in {IDENTITY}, which are the ones in force"] * edited
    logs = [*run.glob(JOURNAL), *run.glob("replay/*.log")]
    if not any(holds_records(path) for path in logs):
        raise Refused(f"{run} holds files but no rl_node run, so it is left alone: name an empty or new folder")
    if not (settings := _read_config(run)):
        raise Refused(f"{run}: both {IDENTITY} and {CONFIG} are missing or damaged, so its settings are unknown")
    return Identity(settings, None), [f"{IDENTITY} is missing or damaged; the settings come from {CONFIG}"]


def _read_config(run: Path) -> Flat | None:
    try:
        return storable(validate(read_yaml(run / CONFIG)))
    except (OSError, Refused):
        return None


def _read_json(run: Path) -> Identity | None:
    try:
        content = json.loads((run / IDENTITY).read_bytes())
        version, checksum = int(content["format"]), content.pop("sha256")
    except (OSError, ValueError, KeyError, TypeError):
        return None
    if version > FORMAT:
        raise Refused(f"{run} has run format {version}; this rl_node reads {FORMAT}, so upgrade it")
    if digest(content) != checksum:
        return None
    return Identity(storable(validate(content["settings"])), content["arm"], content["changes"])
