"""Evaluations as rows of text, for the terminal and for the report; and every step as a CSV file."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rl_node.episode import Episode
from rl_node.errors import Refused
from rl_node.evaluation.evaluate import Evaluation, Trial
from rl_node.scores import Score

Table = list[list[str]]  # the first row is the heading


def as_text(cell: str) -> str:
    """So that a spreadsheet does not take a name for a formula."""
    formula = cell.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(
        r"-[\d.e+-]+( \(-?[\d.]+ to -?[\d.]+\))?", cell
    )
    return f"'{cell}" if formula else cell


def as_csv(table: Table) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([as_text(cell) for cell in row] for row in table)
    return text.getvalue()


def aligned(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def _success(score: Score) -> str:
    if score.success_rate is None or score.success_interval is None:
        return ""
    return "{:.0%} ({:.0%} to {:.0%})".format(score.success_rate, *score.success_interval)


def summary(evaluations: Sequence[Evaluation]) -> Table:
    rows = [["policy", "condition", "success (95% interval)", "return", "min", "max", "length", "distance"]]
    rows[0] += ["action change", "cut short", "steps/s", "worst seeds"]
    for evaluation in evaluations:
        score = evaluation.score
        rows.append(
            [
                *(evaluation.policy, evaluation.condition, _success(score)),
                *(f"{score.return_mean:.2f} ± {score.return_std:.2f}", f"{score.return_min:.2f}"),
                *(f"{score.return_max:.2f}", f"{score.length_mean:.1f}"),
                "" if score.distance_mean is None else f"{score.distance_mean:.4f}",
                *(f"{score.action_change_mean:.3f}", str(score.cut_short or ""), f"{evaluation.steps_per_second:.0f}"),
                " ".join(str(episode["seed"]) for episode in score.worst),
            ]
        )
    filled = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*filled, strict=True)]


def by_condition(evaluations: Sequence[Evaluation]) -> Table:
    """A row for each policy and a column for each condition: success, or else the return."""
    cells = {(e.policy, e.condition): _success(e.score) or f"{e.score.return_mean:.2f}" for e in evaluations}
    policies, conditions = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    return [["policy", *conditions], *([name, *(cells[name, column] for column in conditions)] for name in policies)]


class StepWriter:
    """A row for each step: the observation before it, the action in the env's units, and the reward."""

    def __init__(self, path: Path, trials: Sequence[Trial]) -> None:
        interface = trials[0].policy.interface
        if path.suffix.lower() != ".csv" or any(trial.policy.interface != interface for trial in trials):
            raise Refused(f"{path} must end in .csv, and takes only policies with the same observations and actions")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("w", encoding="utf-8", errors="replace")
        self._writer = csv.writer(self._file, lineterminator="\n")
        sizes = interface.sizes | {"action": interface.action_size}
        names = [as_text(f"{key}_{index}") for key, size in sizes.items() for index in range(size)]
        self._writer.writerow(["policy", "condition", "seed", "step", *names, "reward"])

    def __enter__(self) -> "StepWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __call__(self, trial: Trial, episode: Episode) -> None:
        factor, offset = trial.policy.interface.scaling()
        start = [as_text(trial.name), as_text(trial.condition.label)]
        for step, action in enumerate(episode.actions):
            numbers: list[Any] = [*episode.observations[step], *action * factor + offset, episode.rewards[step]]
            self._writer.writerow([*start, episode.seed, step, *numbers])
