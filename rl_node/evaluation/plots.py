"""The report's plots, as SVG."""

import io
from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from rl_node.scores import Outcome

Curve = tuple[np.ndarray, np.ndarray]
MAX_POINTS = 300  # of a line
STYLE = {"svg.fonttype": "none", "text.parse_math": False, "font.size": 9, "axes.spines.top": False}


def colour(group: int) -> str:
    return matplotlib.colors.to_hex(f"C{group}")


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]


def _figure(title: str, label: str) -> tuple[Figure, "matplotlib.axes.Axes"]:
    figure = Figure((4.0, 2.7))
    figure.subplots_adjust(0.16, 0.17, 0.97, 0.9)
    return figure, figure.add_subplot(title=title, xlabel=label)


@matplotlib.rc_context(STYLE)  # type: ignore[arg-type]
def bands(title: str, label: str, groups: Mapping[int, Sequence[Curve]]) -> str:
    """For each group, its runs' mean, within their lowest and highest, over the runs that have got that far."""
    figure, axes = _figure(title, label)
    for group, curves in groups.items():
        grid = np.unique(np.concatenate([x for x, _ in curves]))
        grid = grid if len(grid) <= MAX_POINTS else np.linspace(grid[0], grid[-1], MAX_POINTS)
        values = np.array([np.interp(grid, x, y, left=np.nan, right=np.nan) for x, y in curves])
        covered = np.isfinite(values).any(axis=0)
        grid, values = grid[covered], values[:, covered]
        axes.plot(grid, np.nanmean(values, axis=0), ".-" if len(grid) < 20 else "-", color=colour(group))
        if len(curves) > 1:
            low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
            axes.fill_between(grid, low, high, color=colour(group), alpha=0.2, linewidth=0)
    return _svg(figure)


@matplotlib.rc_context(STYLE)  # type: ignore[arg-type]
def goal_map(outcomes: Sequence[Outcome], axis: int) -> str:
    """Goals by their x and one other coordinate."""
    figure, axes = _figure("goals: met (dots) and missed (crosses)", "x")
    axes.set_ylabel("xyz"[axis])
    for success, style in ((True, "g."), (False, "rx")):
        points = [(o.goal[0], o.goal[axis]) for o in outcomes if o.goal and bool(o.success) == success]
        axes.plot(*np.reshape(points, (-1, 2)).T, style)
    return _svg(figure)
