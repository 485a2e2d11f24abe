"""Sweeps on Ray Tune. All that a resume needs is in plain files beside the runs, and none of it in Tune's pickles."""

import json
import logging
import math
import shutil
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import yaml

import rl_node
from rl_node.config import Flat, resolve
from rl_node.config.layers import nest
from rl_node.errors import Busy, RlNodeError, needs_extra
from rl_node.evaluation.tables import Table, as_csv
from rl_node.extras import cluster
from rl_node.extras.series import series_folder
from rl_node.extras.sweep_file import Sweep
from rl_node.runs import durable
from rl_node.runs.identity import BUDGET, digest
from rl_node.runs.metrics import Metrics
from rl_node.statistics import half_width

with needs_extra("ray"):
    import optuna
    from ray import tune
    from ray.tune.search.optuna import OptunaSearch

log = logging.getLogger(__name__)

FAILED = -1e30  # a score
STOPPED = "stopped early"
RETRIES = 10  # of a trial whose worker or node has died
LOCK_SECONDS = 60  # for a dying worker to let go of its run


@dataclass(frozen=True)
class _Point:
    """One choice of settings. Its folder has a run for each seed, and notes on how each ended."""

    sweep: Sweep
    root: Path
    values: Flat

    @property
    def given(self) -> Flat:
        return self.sweep.base | self.values

    @property
    def folder(self) -> Path:
        lasting = {key: value for key, value in self.given.items() if key not in BUDGET or key in self.values}
        return self.root / f"trial-{digest(lasting)[:8]}"

    def note(self, name: str, facts: dict[str, Any]) -> None:
        durable.replace(self.folder / f"{name}.json", json.dumps(facts | {"settings": digest(self.given)}).encode())

    def noted(self, name: str) -> dict[str, Any] | None:
        """None if there is no such note for today's budget."""
        facts = json.loads(durable.read(self.folder / f"{name}.json") or "{}")
        return facts if facts.get("settings") == digest(self.given) else None

    def scores(self) -> list[dict[str, Any]]:
        notes = (self.noted(f"seed-{seed}") for seed in self.sweep.seeds)
        return [note for note in notes if note and "episodes" in note]


def _point(sweep: Sweep, root: Path, config: dict[str, Any]) -> tuple[_Point, list[int]]:
    """Choices travel as JSON, since Optuna takes no lists."""
    if "job" in config:
        values, seed = json.loads(config["job"])
        return _Point(sweep, root, values), [seed]
    values = {key: json.loads(config[key]) if isinstance(config[key], str) else config[key] for key in sweep.space}
    return _Point(sweep, root, values), sweep.seeds


def _trial(config: dict[str, Any], sweep: Sweep, root: Path) -> None:
    """Reports each evaluation in training, and then the mean score of its runs on unseen goals."""
    (point, seeds), finished = _point(sweep, root, config), list[float]()
    point.note(
        "point",
        {"values": point.values, "config": config, "time": (point.noted("point") or {}).get("time", time.time())},
    )
    for note in (point.noted(f"seed-{seed}") or {} for seed in seeds):
        if "stopped" in note:  # its evaluations, told again, could stop every trial that is still able to finish
            tune.report({"score": note.get("score", FAILED)})
            return
    for seed in seeds:
        note = _run(point, seed, finished)
        if "episodes" not in note:
            tune.report({"score": FAILED})
            return
        finished.append(note[sweep.file.metric] or 0)
    tune.report({"score": fmean(finished)})


def _run(point: _Point, seed: int, finished: list[float]) -> dict[str, Any]:
    name, given, reported = f"seed-{seed}", point.given | {"seed": seed}, 0

    def report(progress: dict[str, Any]) -> None:
        nonlocal reported
        rows = Metrics(point.folder / name).rows() if "return_mean" in progress else []
        for row in [row for row in rows if row["table"] == "evaluations"][reported:]:
            reported += 1
            tune.report({"score": fmean([*finished, row[point.sweep.file.metric] or 0])})

    note, deadline = point.noted(name), time.monotonic() + LOCK_SECONDS
    while not note:
        try:
            policy = rl_node.train(given, run_dir=point.folder / name, watchers=[report]).policy
            note = asdict(rl_node.evaluate(policy, given, episodes=resolve(given).eval.episodes, seed=0))
        except RlNodeError as error:
            if isinstance(error, Busy) and time.monotonic() < deadline:
                time.sleep(1)
            else:
                note = {"failure": str(error)}
    point.note(name, note)
    report({"return_mean": None})
    return note


class _Bookkeeper(tune.Callback):
    def __init__(self, sweep: Sweep, root: Path) -> None:
        self._sweep, self._root = sweep, root

    def on_trial_recover(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        log.warning(
            "a trial lost its worker, and resumes: %s", _point(self._sweep, self._root, trial.config)[0].folder.name
        )

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        """A run that has no note by now was stopped early, and stays so."""
        point, seeds = _point(self._sweep, self._root, trial.config)
        for name in [f"seed-{seed}" for seed in seeds if not point.noted(f"seed-{seed}")][:1]:
            point.note(name, {"stopped": True, "score": trial.last_result.get("score", FAILED)})
        log.info("finished %s, seed %s", _label(point.values) or "the settings", ", ".join(map(str, seeds)))


def run_sweep(path: Path, overrides: Flat, out: Path | None, address: str | None) -> tuple[Table, Path]:
    """Returns the ranking, and the folder that has it and `best.yaml`."""
    sweep = Sweep(path, overrides)
    root = series_folder("sweeps", {}, out or Path("runs", path.stem), "trial-*", "results.csv", "best.yaml").absolute()
    cluster.connect(address)
    durable.make_folder(root)
    for point in _known_points(sweep, root):
        for name in (f"seed-{seed}" for seed in sweep.seeds):
            if "failure" in (point.noted(name) or {}):  # its cause may have been mended
                (point.folder / f"{name}.json").unlink()
    space, options = _search(sweep, root) if sweep.file.search else _grid(sweep)
    if sweep.file.early_stopping or (sweep.file.early_stopping is None and sweep.file.search):
        options["scheduler"] = tune.schedulers.ASHAScheduler(max_t=10**9, grace_period=2, reduction_factor=2)
    trainable = tune.with_resources(lambda config: _trial(config, sweep, root), {"cpu": sweep.file.cpus})
    running = tune.RunConfig(
        ".tune", str(root), failure_config=tune.FailureConfig(RETRIES), verbose=0, callbacks=[_Bookkeeper(sweep, root)]
    )
    config = tune.TuneConfig(metric="score", mode="max", reuse_actors=True, **options)
    try:
        results = tune.Tuner(trainable, param_space=space, tune_config=config, run_config=running).fit()
    finally:
        shutil.rmtree(root / ".tune", ignore_errors=True)
    if results.num_terminated + results.num_errors < len(results):
        raise KeyboardInterrupt
    return _ranking(sweep, root), root


def _grid(sweep: Sweep) -> tuple[dict[str, Any], dict[str, Any]]:
    return {"job": tune.grid_search([json.dumps([point, seed]) for seed in sweep.seeds for point in sweep.grid()])}, {}


def _search(sweep: Sweep, root: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Points that an earlier call began come first, so that a resume finishes those."""
    ranges = {"uniform": tune.uniform, "log_uniform": tune.loguniform, "integers": lambda a, b: tune.randint(a, b + 1)}
    space: dict[str, Any] = {}
    for key, values in sweep.space.items():
        kind, ends = (None, None) if isinstance(values, list) else next(iter(values.items()))
        space[key] = ranges[kind](*ends) if kind else tune.choice([json.dumps(value) for value in values])  # type: ignore[operator,misc]
    notes = [json.loads((point.folder / "point.json").read_bytes()) for point in _known_points(sweep, root)]
    begun = [note["config"] for note in sorted(notes, key=lambda note: note["time"]) if "job" not in note["config"]]
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=len(begun), n_startup_trials=min(10, -(-sweep.file.trials // 3)))
    searcher = OptunaSearch(points_to_evaluate=begun, sampler=sampler)
    at_once = max(int(cluster.ray.cluster_resources().get("CPU", 1) / sweep.file.cpus), 1)
    return space, {"search_alg": searcher, "num_samples": sweep.file.trials, "max_concurrent_trials": at_once}


def _known_points(sweep: Sweep, root: Path) -> list[_Point]:
    notes = sorted(root.glob("trial-*/point.json"))
    points = {note.parent: _Point(sweep, root, json.loads(note.read_bytes())["values"]) for note in notes}
    return [p for folder, p in points.items() if p.folder == folder and p.values.keys() == sweep.space.keys()]


def _label(values: Flat) -> str:
    return " ".join(
        f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}" for key, value in values.items()
    )


def _ranking(sweep: Sweep, root: Path) -> Table:
    def mean(point: _Point, name: str) -> float:
        return fmean([score[name] or 0 for score in point.scores()] or [-math.inf])

    def cell(point: _Point, name: str) -> str:
        values = [score[name] for score in point.scores() if score[name] is not None]
        if len(values) < 2:
            return "".join(f"{value:.3f}" for value in values)
        ends = fmean(values) + half_width(values) * np.array([-1, 1])
        return "{:.3f} ({:.3f} to {:.3f})".format(fmean(values), *ends.clip(0, 1) if name == "success_rate" else ends)

    def remark(point: _Point) -> str:
        notes = [point.noted(f"seed-{seed}") or {"failure": "its worker kept dying"} for seed in sweep.seeds]
        first = next((note for note in notes if "episodes" not in note), None)
        return first.get("failure", STOPPED) if first else ""

    points = _known_points(sweep, root) if sweep.file.search else [_Point(sweep, root, v) for v in sweep.grid()]
    points.sort(key=lambda p: (not remark(p), mean(p, sweep.file.metric), mean(p, "return_mean")), reverse=True)
    if not points or not points[0].scores():
        cause = min(map(remark, points), key=STOPPED.__eq__, default="none could start")  # a failure, if there is one
        raise RlNodeError(f"no trial finished: {cause}")
    table = [["rank", "settings", "seeds", "success (95% interval)", "return (95% interval)", "folder", "remark"]]
    for rank, point in enumerate(points, 1):
        figures = [str(len(point.scores())), cell(point, "success_rate"), cell(point, "return_mean")]
        table.append([str(rank), _label(point.values), *figures, point.folder.name, remark(point)])
    durable.replace(root / "results.csv", as_csv(table).encode())
    best = resolve(points[0].given).flat(*points[0].given) if points[0].given else {"seed": 0}
    durable.replace(root / "best.yaml", yaml.safe_dump(nest(best), sort_keys=False).encode())
    return table
