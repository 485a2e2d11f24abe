"""Finds the presets, arms and models that come with the package, wherever it is installed."""

from functools import cache
from pathlib import Path

from rl_node.errors import Refused, RlNodeError

PRESETS = ("config/*.yaml", "config/hardware/*.yaml")
ARMS = ("config/robots/*.yaml",)
MODELS = ("models/*.onnx",)
ARM_COPY = "arm/arm.yaml"  # where a run folder keeps a user's own arm


@cache
def share_folder() -> Path:
    """The source tree, or `share/rl_node` under the prefix that pip or colcon installed to."""
    package = Path(__file__).resolve().parents[1]
    for folder in (package.parent, *(prefix / "share" / "rl_node" for prefix in package.parents)):
        if (folder / "config" / "panda_reach.yaml").is_file():
            return folder
    raise RlNodeError(f"no share/rl_node folder above {package}: install rl_node again")


def shipped(patterns: tuple[str, ...]) -> dict[str, Path]:
    return {path.stem: path for pattern in patterns for path in sorted(share_folder().glob(pattern))}


def stored_arm_name(name: str) -> str:
    """What a run or a policy calls the arm: no path from this machine."""
    return name.lower() if name.lower() in shipped(ARMS) and not Path(name).is_file() else ARM_COPY


def locate(name: str, patterns: tuple[str, ...], what: str) -> Path:
    """The user's file at `name`, or else the shipped file of that name."""
    path, known = Path(name).expanduser(), shipped(patterns)
    if path.is_file():
        return path
    if name.lower() in known:
        return known[name.lower()]
    raise Refused(f"{what} {name!r} is neither a file nor one of: {', '.join(known)}")
