"""Makes .venv and installs rl_node into it, with the CPU build of torch and, unless ROS is sourced, ROS from wheels."""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

VENV = Path(".venv")
PIP = [str(VENV / "bin/python"), "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt"]
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
VERSION = "{}.{}".format(*sys.version_info)


def succeeds(*command: str) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


def run(*command: str) -> None:
    if subprocess.run(command).returncode:
        sys.exit(f"failed: {' '.join(command)}")


def require_compiler() -> None:
    if not shutil.which("c++"):
        how = "xcode-select --install" if sys.platform == "darwin" else "sudo apt install build-essential"
        sys.exit(f"PyBullet has no wheel for this Python and must be compiled, but there is no compiler: {how}")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        sys.exit(f"PyBullet must be compiled, but Python's headers are missing: sudo apt install python{VERSION}-dev")


def install_torch() -> None:
    """On Linux, PyPI's torch brings gigabytes of CUDA. PyTorch's own index has a CPU build."""
    cpu = [*PIP, "--no-deps", "torch", "--index-url", TORCH_CPU_INDEX, "--retries", "1"]
    if sys.platform == "linux" and not succeeds(*cpu):
        print("No CPU build of torch could be had, so PyPI's larger one is installed.", flush=True)
    run(*PIP, "torch")


def install_pybullet() -> None:
    """A build has to see numpy, or it gives each rendered frame as a tuple of ints."""
    run(*PIP, "--no-build-isolation", "pybullet")


def main() -> None:
    if VERSION not in ("3.10", "3.11", "3.12", "3.13", "3.14"):
        sys.exit(
            f"rl_node needs Python 3.10 to 3.14, for which ONNX Runtime and rclpy are built, and this is {VERSION}: "
            "install 3.14, or name another with make PYTHON=python3.12"
        )
    if not find_spec("ensurepip"):
        sys.exit(f"Python's venv module is incomplete: sudo apt install python{VERSION}-venv")
    has_wheel = (sys.platform, platform.machine()) == ("linux", "x86_64") and VERSION in ("3.10", "3.11")
    if not has_wheel:
        require_compiler()
    ros_is_sourced = bool(os.environ.get("AMENT_PREFIX_PATH") and find_spec("rclpy"))
    print("Installing into .venv" + ("" if has_wheel else "; compiling PyBullet takes some minutes"), flush=True)
    run(sys.executable, "-m", "venv", *["--system-site-packages"] * ros_is_sourced, str(VENV))
    (VENV / "COLCON_IGNORE").touch()
    run(*PIP, "--upgrade", "numpy", "setuptools", "wheel")
    with ThreadPoolExecutor() as pool:  # one downloads while the other compiles
        for installing in [pool.submit(install_torch), pool.submit(install_pybullet)]:
            installing.result()
    run(*PIP, "--editable", ".[report]" if ros_is_sourced else ".[report,ros-wheels]")


if __name__ == "__main__":
    main()
