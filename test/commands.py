"""Running rl_node as a user does, and reading what it leaves behind."""

import csv
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from safetensors.numpy import load_file

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "rl_node"]
TOY_ENV = "env.id=toy_envs:Point-v0"
TOY = [
    TOY_ENV,
    *("train.steps=600", "train.log_every_steps=100", "checkpoint.every_steps=200"),
    *("eval.every_steps=200", "eval.episodes=10"),
    *("algo.net_arch=[32,32]", "algo.batch_size=64", "algo.learning_starts=40", "algo.updates_per_step=1"),
]


def rl_node(*arguments, expect=0, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == expect, done.stderr + done.stdout
    assert "Traceback" not in done.stderr, done.stderr
    return done


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)
    return result


def rows(path, *without):
    if not Path(path).exists():
        return []
    with Path(path).open() as file:
        return [{key: value for key, value in row.items() if key not in without} for row in csv.DictReader(file)]


def newest_checkpoint(run):
    return max((Path(run) / "checkpoints").glob("[0-9]*"), key=lambda folder: int(folder.name))


def outcome(run):
    """All of a run that must not depend on how often it was interrupted."""
    run = Path(run)
    state = load_file(newest_checkpoint(run) / "learner.safetensors")
    return {
        "learner": {name: array.tobytes() for name, array in state.items()},
        **{name: (run / name).read_bytes() for name in ("policy.onnx", "last.onnx")},
        **{name: rows(run / name, "seconds") for name in ("episodes.csv", "evaluations.csv", "progress.csv")},
    }


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock"}


def children(process):
    tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(pid) for task in tasks for pid in task.read_text().split()]


def descendants(pid):
    own = children(SimpleNamespace(pid=pid))
    return [*own, *(below for child in own for below in descendants(child))]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Processes:
    """Background commands, which end with the test and must never print a traceback."""

    def __init__(self, folder):
        self._folder, self._started = folder, []

    def start(self, *arguments):
        log = self._folder / f"process-{len(self._started)}.log"
        with log.open("w") as output:
            process = subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=output, stderr=output)
        process.output = log.read_text
        self._started.append(process)
        return process

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.terminate()
        for process in self._started:
            try:
                process.wait(10)
            finally:
                process.kill()
            print(process.output())
        assert not any("Traceback" in process.output() for process in self._started)
