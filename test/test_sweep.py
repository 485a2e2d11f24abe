"""Sweeps and collectors, on real Ray."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from commands import TOY, descendants, outcome, rl_node, rows, wait_for

from rl_node import Refused
from rl_node.config import parse_overrides, read_configs, resolve
from rl_node.errors import RlNodeError
from rl_node.extras.sweep import _Point, _ranking
from rl_node.extras.sweep_file import Sweep

SETTINGS = parse_overrides([*TOY, "train.steps=400", "eval.every_steps=100"])
TWO_NODES = """
import sys
from ray.cluster_utils import Cluster
cluster = Cluster(True, head_node_args={"num_cpus": 1, "include_dashboard": False, "node_ip_address": "127.0.0.1"})
node = cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1")
print(cluster.address, flush=True)
for line in sys.stdin:
    cluster.remove_node(node, allow_graceful=False)
    print("killed", flush=True)
cluster.shutdown()
"""


@pytest.fixture
def cluster():
    environment = os.environ | {"RAY_USAGE_STATS_ENABLED": "0", "RAY_health_check_period_ms": "500"}
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": environment}
    with subprocess.Popen([sys.executable, "-c", TWO_NODES], **options) as process:
        process.address = process.stdout.readline().strip()
        yield process


def write(**content):
    Path("sweep.yaml").write_text(yaml.safe_dump({"settings": SETTINGS} | content))


def test_collectors_give_one_result_wherever_they_run_and_a_sweep_outlives_a_node(cluster, processes, toy_run):
    for name, where in {"local": [], "remote": [f"train.address={cluster.address}"]}.items():
        rl_node("train", "--run-dir", name, *TOY, "train.collectors=2", *where)
        assert outcome(name) == outcome(toy_run)

    write(seeds=[0, 1], grid={"algo": {"name": ["sac", "td3"], "learning_rate": ["1e-3", "1e-8"]}})
    sweep = processes.start("sweep", "sweep.yaml", "--address", cluster.address)
    wait_for(lambda: len(list(Path("runs/sweep").glob("*/*/episodes.csv"))) >= 4, 120)
    print(file=cluster.stdin, flush=True)
    assert cluster.stdout.readline() == "killed\n"
    assert sweep.wait(200) == 0

    ranked = rows("runs/sweep/results.csv")
    assert [(row["seeds"], row["remark"], "1e-08" in row["settings"]) for row in ranked] == [
        ("2", "", n > 1) for n in range(4)
    ]
    assert " to " in ranked[0]["return (95% interval)"]
    assert "lost its worker" in sweep.output()
    best = resolve(read_configs(["runs/sweep/best.yaml"], ""))
    assert best.algo.learning_rate == 1e-3 and f"algo.name={best.algo.name}" in ranked[0]["settings"]
    straight = rl_node("train", "--config", "runs/sweep/best.yaml", "seed=1").stdout.strip()
    assert outcome(Path(straight).parent) == outcome(Path("runs/sweep", ranked[0]["folder"], "seed-1"))

    # A trial that was stopped before a resume must not stop the only one that can still finish.
    folders = {row["settings"]: Path("runs/sweep", row["folder"]) for row in ranked}
    runs = {rate: folders[f"algo.learning_rate={rate:g} algo.name=sac"] / "seed-0" for rate in (1e-3, 1e-8)}
    better, worse = sorted(runs, key=lambda rate: -float(rows(runs[rate] / "evaluations.csv")[1]["return_mean"]))
    note = runs[better].with_suffix(".json")
    note.write_text(json.dumps({"stopped": True, "settings": json.loads(note.read_text())["settings"]}))
    runs[worse].with_suffix(".json").unlink()
    shutil.rmtree(runs[worse])
    write(seeds=[0], grid={"algo": {"name": ["sac"], "learning_rate": [better, worse]}}, early_stopping=True)
    rl_node("sweep", "sweep.yaml", "--address", cluster.address)
    assert [row["remark"] for row in rows("runs/sweep/results.csv")] == ["", "stopped early"]


def test_a_search_stops_poor_trials_early_and_resumes_after_a_kill(processes):
    search = {"algo.learning_rate": {"log_uniform": ["1e-6", 0.01]}, "algo.net_arch": [[16], [32, 32]]}
    Path("sweep.yaml").write_text(
        re.sub("'(1e-6)'", r"\1", yaml.safe_dump({"settings": SETTINGS, "search": search, "trials": 6}))
    )
    sweep = processes.start("sweep", "sweep.yaml", "train.steps=800")
    wait_for(lambda: list(Path("runs/sweep").glob("*/seed-0.json")), 120)
    for pid in [sweep.pid, *descendants(sweep.pid)]:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    begun = {folder.name for folder in Path("runs/sweep").glob("trial-*")}
    rl_node("sweep", "sweep.yaml", "train.steps=800")
    ranked = rows("runs/sweep/results.csv")
    assert len(ranked) == 6 and begun < {row["folder"] for row in ranked}
    assert {row["remark"] for row in ranked} == {"", "stopped early"}


def test_when_the_leading_trial_fails_the_error_names_its_failure():
    Path("sweep.yaml").write_text("grid: {algo.tau: [0.1, 0.2, 0.3]}")
    sweep, root = Sweep(Path("sweep.yaml"), {}), Path.cwd()
    for values, note in zip(
        sweep.grid(), [{"stopped": True}, {"failure": "no gripper"}, {"stopped": True}], strict=True
    ):
        _Point(sweep, root, values).note("seed-0", note)
    with pytest.raises(RlNodeError, match="no trial finished: no gripper"):
        _ranking(sweep, root)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("config: franka_ros2", "never runs on robot.backend=ros"),
        ("grid: {robot.backend: [sim, ROS]}", "never runs on robot.backend=ros"),
        ("grid: {algo.learning_rte: [1]}", "the nearest is algo.learning_rate"),
        ("grid: {algo.tau: [0.1, 7]}", "algo.tau=7"),
        ("grid: {seed: [1, 2]}", "under `seeds`"),
        ("grid: {algo.tau: []}", "needs a list"),
        ("search: {algo.tau: {log_uniform: [0, 1]}}", "above 0"),
        ("search: {algo.tau: {uniform: [0.1, 1]}}\ntrials: 1e6", "the limit is 10,000"),
        ("sedes: [1]", "the nearest is seeds"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_runs(text, complaint):
    Path("sweep.yaml").write_text(text)
    with pytest.raises(Refused, match=re.escape(complaint)):
        Sweep(Path("sweep.yaml"), {})
