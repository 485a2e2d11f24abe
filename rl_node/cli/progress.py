"""Training's progress: a bar on a terminal, plain lines elsewhere."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Progress = dict[str, Any]


def _describe(progress: Progress) -> str:
    rate = progress.get("success_rate")
    shares = {"success": rate, "steered": progress.get("details", {}).get("progress/steered_share")}
    parts = [f"{name} {share:.0%}" for name, share in shares.items() if share is not None]
    return ", ".join([f"return {progress['return_mean']:.2f}", *parts])


def _print_line(progress: Progress) -> None:
    if "return_mean" in progress:
        print(f"{progress['steps']} steps, {progress['seconds']:.1f} s: {_describe(progress)}", file=sys.stderr)


@contextmanager
def progress_display() -> Iterator[Callable[[Progress], None]]:
    if not sys.stderr.isatty():
        yield _print_line
        return
    from rich import progress as rich
    from rich.console import Console

    columns = (rich.BarColumn(), rich.MofNCompleteColumn(), rich.TimeRemainingColumn(), "{task.description}")
    with rich.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("starting", total=None)

        def show(progress: Progress) -> None:
            description = _describe(progress) if "return_mean" in progress else None
            bar.update(task, completed=progress["steps"], total=progress["budget"], description=description)

        yield show
