"""What stages, meta-learning and skills share: a folder of ordinary runs, in simulation."""

import shutil
from pathlib import Path

from rl_node.config import Flat, validate
from rl_node.config.shipped import ARM_COPY
from rl_node.errors import Refused
from rl_node.runs import durable
from rl_node.runs.folder import BEST
from rl_node.runs.identity import BUDGET, digest


def series_folder(kind: str, given: Flat, run_dir: Path | None, *entries: str) -> Path:
    """`entries` are patterns for all that the folder may hold."""
    if validate(given).on_topics:
        raise Refused(f"{kind} run in simulation only: take their result to an arm with train.init_from")
    folder = run_dir or Path("runs", f"{kind}-{digest({k: v for k, v in given.items() if k not in BUDGET})[:8]}")
    known = (*entries, BEST, "arm", ".*")
    if folder.is_file() or any(not any(map(path.match, known)) for path in folder.glob("*")):
        raise Refused(f"{folder} holds other files than {kind}, so it is left alone: name an empty or new folder")
    return folder


def publish(folder: Path, policy: bytes, run: Path) -> None:
    """Give the folder its policy, and the files of the run's arm."""
    if (arm := (run / ARM_COPY).parent).exists():
        shutil.copytree(arm, folder / arm.name, dirs_exist_ok=True)
    durable.replace(folder / BEST, policy)
