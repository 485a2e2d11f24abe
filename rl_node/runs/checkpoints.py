"""Checkpoints: folders that appear whole or not at all, and are read only if every file verifies."""

import hashlib
import json
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import safetensors.numpy

from rl_node.errors import Refused
from rl_node.runs import durable

FORMAT = 3
MANIFEST = "manifest.json"
POSITION = "position.json"
LEARNER = "learner.safetensors"


class Damaged(Exception):
    pass


@dataclass(frozen=True)
class Position:
    """How far the learner has read in the episode log."""

    episodes: int = 0
    steps: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class Checkpoint:
    position: Position
    learner: dict[str, np.ndarray]
    policies: dict[str, bytes] = field(default_factory=dict)  # policy files, by name


def write_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    files = {
        POSITION: json.dumps(asdict(checkpoint.position)).encode(),
        LEARNER: safetensors.numpy.save(checkpoint.learner),
        **{f"{name}.onnx": content for name, content in checkpoint.policies.items()},
    }
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    files[MANIFEST] = json.dumps({"format": FORMAT, "sha256": digests}, indent=1).encode()
    temporary = folder.with_name(f".{folder.name}{durable.UNFINISHED}")
    shutil.rmtree(temporary, ignore_errors=True)
    durable.make_folder(temporary)
    try:
        for name, content in files.items():
            durable.write_synced(temporary / name, content)
        durable.sync_folder(temporary)
        _discard(folder)
        temporary.rename(folder)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
    durable.sync_folder(folder.parent)


def read_checkpoint(folder: Path) -> Checkpoint:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version, digests = int(manifest["format"]), dict(manifest["sha256"])
    except (OSError, ValueError, KeyError, TypeError):
        raise Damaged(f"{MANIFEST} is missing or unreadable") from None
    if version > FORMAT:
        raise Refused(f"{folder} has checkpoint format {version}; this rl_node reads {FORMAT}, so upgrade it")
    present = {path.name: path for path in folder.iterdir() if path.is_file()}
    files = {}
    for name in dict.fromkeys([POSITION, LEARNER, *digests]):
        if name not in present:
            raise Damaged(f"{name!r} is missing")
        files[name] = present[name].read_bytes()
        if hashlib.sha256(files[name]).hexdigest() != digests.get(name):
            raise Damaged(f"{name} {'does not match its checksum' if files[name] else 'is empty'}")
    position, learner = Position(**json.loads(files.pop(POSITION))), safetensors.numpy.load(files.pop(LEARNER))
    if not all(np.isfinite(array).all() for array in learner.values()):
        raise Damaged("it holds non-finite weights")
    return Checkpoint(position, learner, {name.removesuffix(".onnx"): content for name, content in files.items()})


def _discard(folder: Path) -> None:
    """Renames first, so that a kill leaves no half of a checkpoint behind."""
    if folder.exists():
        shutil.rmtree(folder.rename(folder.with_name(f".{folder.name}-old{durable.UNFINISHED}")))


class Checkpoints:
    def __init__(self, run: Path) -> None:
        self._run, self._folder = run, run / "checkpoints"

    def folders(self) -> list[Path]:
        """Newest first."""
        numbered = (path for path in self._folder.glob("*") if path.name.isdecimal() and path.is_dir())
        return sorted(numbered, key=lambda path: -int(path.name))

    def survey(self, every: bool) -> tuple[Checkpoint | None, dict[Path, str]]:
        """The newest checkpoint that verifies, and why those before it (or `every` other) do not."""
        newest, damaged = None, {}
        for folder in self.folders():
            try:
                checkpoint = read_checkpoint(folder)
                newest = newest or checkpoint
            except Damaged as cause:
                damaged[folder] = f"{folder.relative_to(self._run)} is damaged: {cause}"
            if newest and not every:
                break
        return newest, damaged

    def clear_unfinished(self) -> None:
        for leftover in self._folder.glob(f".*{durable.UNFINISHED}"):
            shutil.rmtree(leftover)

    def save(self, checkpoint: Checkpoint, keep: int) -> None:
        """Older checkpoints go only after this one has been read back and verifies."""
        folder = self._folder / str(checkpoint.position.steps)
        write_checkpoint(folder, checkpoint)
        try:
            read_checkpoint(folder)
        except Damaged as cause:
            raise OSError(f"{folder} does not read back as it was written: {cause}") from None
        for old in self.folders()[keep:]:
            _discard(old)
