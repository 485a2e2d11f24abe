"""Writes that survive a kill or a power cut."""

import itertools
import os
from pathlib import Path

UNFINISHED = ".unfinished"
DAMAGED = "damaged"


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        folder.mkdir(parents=True)
        sync_folder(folder.parent)


def write_synced(path: Path, content: bytes, mode: str = "wb") -> None:
    with path.open(mode) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def replace(path: Path, content: bytes) -> None:
    """A reader finds the old content or the new, never a mix. The same content is left untouched."""
    if read(path) == content:
        return
    make_folder(path.parent)
    temporary = path.with_name(f".{path.name}{UNFINISHED}")
    try:
        write_synced(temporary, content)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    sync_folder(path.parent)


def append(path: Path, content: bytes) -> None:
    is_new = not path.exists()
    make_folder(path.parent)
    write_synced(path, content, "ab")
    if is_new:
        sync_folder(path.parent)


def read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def aside(run: Path, path: Path) -> Path:
    """A free name in the run's `damaged` folder, for keeping `path` there."""
    make_folder(run / DAMAGED)
    name = "-".join(path.relative_to(run).parts)
    return next(place for n in itertools.count(1) if not (place := run / DAMAGED / f"{n}-{name}").exists())
