"""The CSV files and TensorBoard events. They are views of the logs, so a resume simply writes them again."""

import csv
import io
import json
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from rl_node.runs import durable
from rl_node.runs.records import Scan, append_record, scan

JOURNAL = "journal.log"
EVENTS = "tensorboard/events.out.tfevents.0.rl_node"
COLUMNS = {
    "episodes": ("episode", "steps", "seconds", "return", "success"),
    "evaluations": ("steps", "seconds", "success_rate", "return_mean", "return_std", "episodes"),
    "progress": (
        *("steps", "seconds", "success_rate", "return_mean", "cut_short"),
        *("updates", "critic_loss", "actor_loss", "q_mean", "entropy_coefficient", "learning_rate"),
    ),
}
DETAILS = "details"  # a progress row's further numbers, by name: from the env's info, from steering, from callbacks
Row = dict[str, Any]


def _rows(journal: Scan) -> list[Row]:
    return [json.loads(bytes(payload)) for payload in journal.payloads]


def _line(values: Iterable[Any]) -> bytes:
    cells = ("" if v is None else f"{v:.7g}" if isinstance(v, float) else str(v) for v in values)
    return (",".join(cells) + "\n").encode()


def _episode_line(facts: Row) -> bytes:
    success = None if facts["success"] is None else int(facts["success"])
    return _line((facts["number"] + 1, facts["total_steps"], facts["total_seconds"], facts["return"], success))


def _row_line(row: Row) -> bytes:
    return _line(row.get(column) for column in COLUMNS[row["table"]])


def _detail_lines(row: Row) -> bytes:
    text = io.StringIO()
    details = row.get(DETAILS, {}).items()
    csv.writer(text, lineterminator="\n").writerows((row["steps"], name, f"{value:.7g}") for name, value in details)
    return text.getvalue().encode()


def numbers_of(row: Row) -> dict[str, float]:
    """What a row has to plot against its steps."""
    named = {f"{row['table']}/{column}": row.get(column) for column in COLUMNS[row["table"]][1:]}
    return {name: value for name, value in named.items() if value is not None} | row.get(DETAILS, {})


def _events(rows: list[Row]) -> bytes:
    from tensorboard.compat.proto.event_pb2 import Event  # slow to import, and not needed to start training
    from tensorboard.summary.writer.record_writer import RecordWriter

    buffer = io.BytesIO()
    writer = RecordWriter(buffer)
    for row in rows:
        event = Event(wall_time=row["time"], step=row["steps"])
        for name, value in numbers_of(row).items():
            event.summary.value.add(tag=name, simple_value=value)
        writer.write(event.SerializeToString())
    return buffer.getvalue()


class Metrics:
    def __init__(self, run: Path) -> None:
        self._run = run
        self._lock = threading.Lock()
        self.latest: dict[str, Row] = {}  # the newest row of each table in the journal
        self.listeners: list[Callable[[Row], None]] = []  # of each new row

    def rows(self) -> list[Row]:
        return _rows(scan(self._run / JOURNAL))

    def survey(self, episodes: list[Row], repair: bool) -> list[str]:
        """Compare each view with its log. One that merely lags is no damage: a kill leaves it so."""
        journal = scan(self._run / JOURNAL)
        rows = _rows(journal)
        self.latest = {row["table"]: row for row in rows}
        lines = {table: [_row_line(row) for row in rows if row["table"] == table] for table in COLUMNS}
        lines["episodes"] = [_episode_line(facts) for facts in episodes]
        views = {f"{table}.csv": _line(COLUMNS[table]) + b"".join(lines[table]) for table in COLUMNS}
        views[f"{DETAILS}.csv"] = b"steps,name,value\n" + b"".join(map(_detail_lines, rows))
        views[EVENTS] = _events(rows) if rows else b""
        problems = journal.problems(self._run)
        for name, content in views.items():
            path = self._run / name
            if not content.startswith(durable.read(path) or b""):
                problems.append(f"{name} does not agree with the logs that it is written from")
                if repair:
                    path.rename(durable.aside(self._run, path))
            if repair:
                durable.replace(path, content)
        if repair:
            journal.drop_tail(self._run)
        return problems

    def add_episode(self, facts: Row) -> None:
        self._append("episodes.csv", _episode_line(facts))

    def add(self, table: str, row: Row) -> bool:
        """Record a row, unless this stretch of the run was recorded before a resume went back over it."""
        with self._lock:
            if table in self.latest and row["steps"] <= self.latest[table]["steps"]:
                return False
            row = self.latest[table] = row | {"table": table, "time": time.time()}
            append_record(self._run / JOURNAL, json.dumps(row).encode())
            self._append(f"{table}.csv", _row_line(row))
            self._append(f"{DETAILS}.csv", _detail_lines(row))
            self._append(EVENTS, _events([row]))
            for listener in self.listeners:
                listener(row)
            return True

    def _append(self, name: str, content: bytes) -> None:
        with (self._run / name).open("ab") as file:
            file.write(content)
