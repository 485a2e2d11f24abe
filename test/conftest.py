import ctypes
import fcntl
import itertools
import os
import shutil
import socket
import struct
import sys
from pathlib import Path

import pytest
from commands import TOY, Processes, rl_node
from hypothesis import HealthCheck, settings

CLONE_NEWNET, SET_INTERFACE_FLAGS, UP_WITH_MULTICAST = 0x40000000, 0x8914, 0x1001

# ROS traffic stays on this machine. A network of our own is the better way, where we may make one: the
# LOCALHOST range turns on Fast DDS's shared memory, which now and then stalls a node past robot.state_timeout.
if sys.platform == "linux" and ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0:
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP_WITH_MULTICAST))
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET"
else:
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"  # Jazzy would serialise a float32 in a float64 field as garbage
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of hundreds of processes would compile the package
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


# Fast DDS stalls for a second on the shared memory of a killed process, so no test inherits another's DDS domain.
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
DOMAINS = itertools.cycle(range(1 + WORKER % 4, 101, 4))


@pytest.fixture(autouse=True)
def own_domain(monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", str(next(DOMAINS)))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as started:
        yield started


@pytest.fixture(scope="session")
def toy_run(tmp_path_factory):
    """A finished run of 600 steps. Tests leave it as it is."""
    folder = tmp_path_factory.mktemp("toy") / "run"
    rl_node("train", "--run-dir", folder, *TOY)
    return folder


@pytest.fixture
def run(toy_run, tmp_path):
    """A copy of that run."""
    return shutil.copytree(toy_run, tmp_path / "run")


@pytest.fixture
def ros(processes):
    from ros_probe import Probe

    with Probe(processes) as probe:
        yield probe
