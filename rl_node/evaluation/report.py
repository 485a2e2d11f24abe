"""One self-contained page on some runs, and their curves as a tidy CSV file. It only reads the runs."""

import base64
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

import numpy as np

from rl_node.config import Flat
from rl_node.errors import Refused
from rl_node.evaluation import plots
from rl_node.evaluation.evaluate import Condition, Evaluation, Trial, evaluate, site_for
from rl_node.evaluation.tables import Table, as_csv, summary
from rl_node.evaluation.watch import play_shown
from rl_node.policy import Policy
from rl_node.runs import durable
from rl_node.runs.identity import BUDGET, read_identity
from rl_node.runs.metrics import Metrics, Row, numbers_of

LEARNING = [f"{table}/{name}" for table in ("evaluations", "progress") for name in ("success_rate", "return_mean")]
UNPLOTTED = ("/seconds", "/episodes", "/updates", "/learning_rate")
HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>rl_node report</title>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 14px system-ui, sans-serif; max-width: 1560px; margin: 2em auto; padding: 0 1em; color: #222 }
table { border-collapse: collapse; margin: 1em 0; display: block; overflow-x: auto }
th, td { padding: .25em .7em; border-bottom: 1px solid #ddd; text-align: left }
svg, img { width: 384px; height: auto }
figure { display: inline-block; margin: 0 }
h2 { margin-top: 2em }
</style><h1>rl_node report</h1>"""


@dataclass(frozen=True)
class _Run:
    name: str
    settings: Flat
    rows: list[Row]
    group: int  # runs that differ only in their seed and budget share one


def write_report(folders: Sequence[Path], out: Path, given: Flat, seeds: Sequence[int]) -> list[Path]:
    """Each run's best policy plays those seeds in the simulator, and each group's first run gets clips."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise Refused(f"{out} must end in .html")
    runs = _read(folders)
    parts = [HEAD, _legend(runs), "<h2>Learning</h2><p>A band spans the seeds of a group.</p>"]
    for label in ("steps", "minutes"):
        parts += ["<div>", *_curves(runs, LEARNING, label), "</div>"]
    others = dict.fromkeys(name for run in runs for row in run.rows for name in numbers_of(row))
    names = [name for name in others if name not in LEARNING and not name.endswith(UNPLOTTED)]
    parts += ["<h2>Losses, values and the env's info</h2>", *_curves(runs, names, "steps")]
    if seeds:
        parts += _evaluations(runs, given, seeds)
    parts += ["<h2>Settings that differ</h2>", _differences(runs)]
    durable.replace(out, "\n".join(parts).encode(errors="replace"))
    durable.replace(out.with_suffix(".csv"), as_csv(_tidy(runs)).encode(errors="replace"))
    return [out, out.with_suffix(".csv")]


def _read(folders: Sequence[Path]) -> list[_Run]:
    runs, kinds = [], dict[str, int]()
    for folder in dict.fromkeys(folders):
        inside = [] if (folder / "config.yaml").exists() else sorted(folder.glob("**/run.json"))
        for path in [found.parent for found in inside] or [folder]:
            if not (identity := read_identity(path)[0]):
                raise Refused(f"{path} holds no run")
            kind = json.dumps({key: value for key, value in identity.settings.items() if key not in ("seed", *BUDGET)})
            runs.append(_Run(str(path), identity.settings, Metrics(path).rows(), kinds.setdefault(kind, len(kinds))))
    return runs


def _table(table: Table) -> str:
    def row(cells: Iterable[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return "<table>" + row(table[0], "th") + "".join(row(cells, "td") for cells in table[1:]) + "</table>"


def _legend(runs: Sequence[_Run]) -> str:
    groups = {run.group: ", ".join(other.name for other in runs if other.group == run.group) for run in runs}
    swatch = '<span style="color: {}">&#9632;</span>'
    return "".join(f"<div>{swatch.format(plots.colour(n))} {escape(names)}</div>" for n, names in groups.items())


def _curves(runs: Sequence[_Run], names: Sequence[str], label: str) -> list[str]:
    lines: dict[str, dict[int, list[plots.Curve]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        points = defaultdict(list)
        for row in run.rows:
            for name, value in numbers_of(row).items():
                points[name].append((row["steps"] if label == "steps" else row["seconds"] / 60, value))
        for name, pairs in points.items():
            x, y = np.array(pairs).T
            lines[name][run.group].append((x, y))
    return [plots.bands(name, label, lines[name]) for name in names if name in lines]


def _evaluations(runs: Sequence[_Run], given: Flat, seeds: Sequence[int]) -> list[str]:
    judged: list[Evaluation] = []
    parts, shown = [], set()
    for run in runs:
        try:
            policy = Policy.load(run.name)
            site = site_for(policy, given | {"robot.backend": "sim"})
            judged += evaluate([Trial(run.name, Condition(), policy, site)], seeds)
            if run.group not in shown:
                shown.add(run.group)
                parts.append(f"<h3>{escape(run.name)}</h3>")
                parts += _goal_maps(judged[-1])
                parts += _clips(policy, given, judged[-1])
        except Refused as reason:
            parts.append(f"<p>Left out for {escape(run.name)}: {escape(str(reason))}</p>")
    heading = f"<h2>The best policy of each run, on {len(seeds)} unseen episodes</h2>"
    return [heading, _table(summary(judged)) if judged else "", *parts]


def _goal_maps(evaluation: Evaluation) -> list[str]:
    goals = [outcome.goal for outcome in evaluation.outcomes if outcome.goal]
    varied = [axis for axis, spread in enumerate(np.ptp(goals, axis=0)[:3]) if axis and spread > 1e-6] if goals else []
    return ["<div>", *(plots.goal_map(evaluation.outcomes, axis) for axis in varied), "</div>"]


def _clips(policy: Policy, given: Flat, evaluation: Evaluation) -> list[str]:
    ranked = sorted(evaluation.outcomes, key=lambda outcome: outcome.rank)
    played = play_shown({"": policy}, given | {"robot.backend": "sim"}, [ranked[-1].seed, ranked[0].seed], filmed=True)
    figure = '<figure><img alt="{0} episode" src="data:image/gif;base64,{1}"><figcaption>{0}: {2}</figcaption></figure>'
    return [
        figure.format(which, base64.b64encode(e.film.encoded()).decode(), f"seed {e.seed}, return {e.total_reward:.2f}")
        for which, e in zip(("best", "worst"), played[""], strict=True)
        if e.film
    ]


def _differences(runs: Sequence[_Run]) -> str:
    keys = [key for key, value in runs[0].settings.items() if any(run.settings[key] != value for run in runs)]
    rows = [[run.name, *(str(run.settings[key]) for key in keys)] for run in runs]
    return _table([["run", *keys], *rows]) if keys else "<p>None.</p>"


def _tidy(runs: Sequence[_Run]) -> Table:
    table = [["run", "group", "seed", "steps", "minutes", "name", "value"]]
    for run in runs:
        for row in run.rows:
            start = [
                run.name,
                *map(str, (run.group + 1, run.settings["seed"], row["steps"])),
                f"{row['seconds'] / 60:.4f}",
            ]
            table += [
                [*start, name, f"{value:.7g}"] for name, value in numbers_of(row).items() if name[-8:] != "/seconds"
            ]
    return table
