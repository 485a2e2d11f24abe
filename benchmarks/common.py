"""What the benchmarks share."""

import csv
import json
import os
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RL_NODE = [sys.executable, "-m", "rl_node"]

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT / "examples"), os.environ.get("PYTHONPATH")]))


def rl_node(*arguments, allow=(0,)):
    done = subprocess.run([*RL_NODE, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode not in allow:
        sys.exit(done.stderr)
    return done.stdout


def evaluate(policy, *arguments):
    return json.loads(rl_node("eval", policy, "--json", *arguments))


@contextmanager
def background(*command):
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def private_namespace():
    return ["-r", f"__ns:=/bench_{uuid.uuid4().hex[:8]}"]


def timed(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines())) if Path(path).exists() else []


def table_row(*cells):
    print(
        "| " + " | ".join(f"{cell:,.4g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def table_head(*cells):
    print()
    table_row(*cells)
    print("|" + "---|" * len(cells))
