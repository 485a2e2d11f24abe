"""Draws recorded states as a GIF."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

import imageio.v3 as imageio
import numpy as np

from rl_node.cell import Cell
from rl_node.control import State
from rl_node.robots.simulated import SimulatedRobot

FRAME_SECONDS = 0.1


def write_gif(path: Path, cell: Cell, motions: Iterable[tuple[np.ndarray, Sequence[State]]]) -> None:
    """Each motion is a goal, and the states on the way to it."""
    frames = []
    with closing(SimulatedRobot(cell.contract, cell.settings, cell.task.prop)) as robot:
        for goal, states in motions:
            robot.show_goal(goal)
            stamps = [state.stamp for state in states]
            for moment in np.arange(stamps[0], stamps[-1] + 2 * FRAME_SECONDS, FRAME_SECONDS):
                robot.pose_as(states[min(int(np.searchsorted(stamps, moment)), len(states) - 1)])
                frames.append(robot.picture())
    imageio.imwrite(path, frames, duration=1000 * FRAME_SECONDS, loop=0)
