"""Draws recorded states as a GIF."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from rl_node.cell import Cell
from rl_node.control import State
from rl_node.film import Film


def write_gif(path: Path, cell: Cell, motions: Iterable[tuple[np.ndarray, Sequence[State]]]) -> None:
    """Each motion is a goal, and the states on the way to it."""
    film = Film([])
    with closing(cell.simulator("rgb_array")) as robot:
        for goal, states in motions:
            robot.show_goal(goal)
            stamps = [state.stamp for state in states]
            for moment in np.arange(stamps[0], stamps[-1] + 2 * film.frame_seconds, film.frame_seconds):
                robot.pose_as(states[min(int(np.searchsorted(stamps, moment)), len(states) - 1)])
                film.frames.append(robot.picture())
    path.write_bytes(film.encoded())
