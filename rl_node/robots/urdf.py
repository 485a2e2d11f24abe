"""Gets a URDF from where ROS users have it: a file, a xacro file in a package, or a running driver."""

import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pybullet_data

from rl_node.errors import Refused

BUNDLED, PACKAGE, TOPIC = "pybullet_data://", "package://", "topic://"


def find_package(name: str, near: Path) -> Path:
    """A package's folder: beside or above `near`, installed in a sourced workspace, or on ROS_PACKAGE_PATH."""

    def listed(variable: str) -> list[Path]:
        return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]

    for folder in (near, *near.parents):
        with suppress(OSError, ElementTree.ParseError):
            if ElementTree.parse(folder / "package.xml").findtext("name") == name:
                return folder
    shares = [prefix / "share" for prefix in listed("AMENT_PREFIX_PATH")]
    for folder in (near, *shares, *listed("ROS_PACKAGE_PATH"), *near.parents):
        if (folder / name).is_dir():
            return folder / name
    raise Refused(f"the package {name} is not found: source its workspace, or add its parent to ROS_PACKAGE_PATH")


def locate_file(address: str, near: Path) -> Path:
    if address.startswith(BUNDLED):
        return Path(pybullet_data.getDataPath(), address.removeprefix(BUNDLED))
    if address.startswith(PACKAGE):
        package, _, rest = address.removeprefix(PACKAGE).partition("/")
        return find_package(package, near) / rest
    return near / Path(address.removeprefix("file://")).expanduser()


def read_urdf(
    address: str, near: Path, xacro_args: Mapping[str, Any], stored: bool
) -> tuple[ElementTree.Element, Path]:
    """The robot, and the folder that its meshes are looked for from. `stored`: a run folder asks, not the user."""
    path = locate_file(address, near)
    is_xacro = path.suffix.lower() == ".xacro"
    if stored and (is_xacro or address.startswith(TOPIC)):
        raise Refused("a run's copy of an arm is a plain URDF, since xacro runs code; give your own file another name")
    try:
        if address.startswith(TOPIC):
            return ElementTree.fromstring(_from_driver(address.removeprefix(TOPIC))), near
        text = _expanded(path, xacro_args) if is_xacro else path.read_bytes()
        return ElementTree.fromstring(text), path.parent
    except (OSError, ElementTree.ParseError) as error:
        raise Refused(f"cannot read {address}: {error}") from None


def _expanded(path: Path, arguments: Mapping[str, Any]) -> str:
    import xacro
    from xacro import substitution_args

    mappings = {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in arguments.items()}
    installed_only = substitution_args._eval_find
    substitution_args._eval_find = lambda package: str(find_package(package, path.parent))
    try:
        return xacro.process_file(str(path), mappings=mappings).toxml()
    except Exception as error:  # xacro lets through whatever its expressions raise
        files = getattr(xacro, "filestack", None) or [path]
        cause = error.__context__ if isinstance(error.__context__, Refused) else error
        raise Refused(f"xacro fails in {files[-1]}: {' '.join(str(cause).split())}") from None
    finally:
        substitution_args._eval_find = installed_only


def _from_driver(topic: str) -> str:
    """In a process of its own, which keeps ROS out of this one."""
    done = subprocess.run([sys.executable, "-m", "rl_node.ros.description", topic], capture_output=True, text=True)
    if done.returncode:
        raise Refused(done.stderr.strip().rpartition("\n")[2])
    return done.stdout
