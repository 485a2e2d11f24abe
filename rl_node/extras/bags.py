"""Makes episodes from a ROS 2 bag. Each new goal begins one, and the actions are those that explain the motion."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from rl_node.cell import Cell
from rl_node.config import Flat, resolve
from rl_node.control import Controller, State
from rl_node.env import ArmEnv
from rl_node.episode import Actor, Episode
from rl_node.errors import Refused
from rl_node.extras.bag_file import GOAL, OBJECT, Track, read_tracks
from rl_node.interface import Interface
from rl_node.learning.plan import portable_form
from rl_node.policy import CARRIED, Card
from rl_node.runs.recording import Recording, read_episodes

TOO_FAST = 1.5  # times what an action of 1 does
STILL = 0.02  # share of that below which the arm rests
FINGER_MOVES = 0.2  # share of the gripper's speed that shows a command


def import_bag(bag: Path, out: Path, given: Flat) -> tuple[int, int, Counter[str]]:
    """Adds to the recording. Returns the episodes and steps that were added, and a count of what was dropped."""
    settings, dropped = resolve(given), Counter[str]()
    if settings.env.id or (cell := Cell(settings)).contract.observed_senses:
        raise Refused("a bag gives an arm's joints, goals and object poses: env.id and senses.* are not supported")
    interface = Interface.of(ArmEnv(cell))
    carried = portable_form(cell.settings).flat(*CARRIED)
    recording = Recording(out, Card(steps=0, interface=interface, settings=carried, arm=cell.arm))
    episodes = list(_episodes(read_tracks(bag, cell, dropped), cell, interface, dropped))
    if not episodes:
        raise Refused(
            f"{bag} has no usable episode. Dropped: {'; '.join(f'{n} {why}' for why, n in (+dropped).items())}"
        )
    with recording.opened():
        known = {episode.states.tobytes() for episode in read_episodes(out)}
        new = [episode for episode in episodes if episode.states.tobytes() not in known]
        dropped["episodes that the recording has already"] = len(episodes) - len(new)
        for episode in new:
            recording.add(episode)
    return len(new), sum(episode.steps for episode in new), +dropped


def _episodes(tracks: dict[str, Track], cell: Cell, interface: Interface, dropped: Counter[str]) -> Iterator[Episode]:
    goals, period, clock = tracks.pop(GOAL), cell.contract.period, next(iter(tracks.values())).times
    new = np.append(True, np.diff(goals.values, axis=0).any(axis=1))  # a goal may be published over and over
    starts = goals.times[new].clip(max(track.times[0] for track in tracks.values()), clock[-1])
    dropped["periods before the first goal"] = int((starts[0] - clock[0]) / period)
    for goal, start, end in zip(goals.values[new], starts, [*starts[1:], clock[-1]], strict=True):
        times = np.arange(start, end, period)
        states, reason = _usable(times, tracks, cell)
        dropped[f"periods {reason}"] += len(times) - len(states)
        if len(states) > 1:
            yield _episode(states, goal, cell, interface)
        else:
            dropped["goals without a usable step"] += 1


def _usable(times: np.ndarray, tracks: dict[str, Track], cell: Cell) -> tuple[list[State], str]:
    """The states at those times, up to the first fault, and what that is."""
    if len(times) < 2:
        return [], "of goals that were replaced at once"
    contract, settings, count = cell.contract, cell.settings, len(cell.arm.joints)
    faults, columns, object_poses = {}, [], None
    for name, track in tracks.items():
        last = np.searchsorted(track.times, times, "right") - 1
        timeout = settings.ros.object_timeout if name == OBJECT else settings.robot.state_timeout
        gaps = np.append(np.diff(track.times[last[0] : last[-1] + 2]), 0)[last - last[0]]
        faults[f"from a gap in {name} on"] = np.maximum(gaps, times - track.times[last]) > timeout
        if name == OBJECT:
            object_poses = track.values[last]
        else:
            near = slice(last[0], last[-1] + 2)
            columns.append(np.interp(times, track.times[near], track.values[near]))
    positions = np.array(columns).T
    joints = positions[:, :count]
    if contract.moves_tool:
        speeds = np.linalg.norm(np.diff(contract.kinematics.tool(joints), axis=0), axis=1) / contract.tool_step
    else:
        speeds = np.abs(np.diff(joints, axis=0)).max(axis=1) / contract.joint_step
    faults["from a motion on that is faster than an action can be"] = np.append(False, speeds > TOO_FAST)
    faults["from where the arm leaves its limits on"] = np.array([bool(contract.outside(row)) for row in joints])
    moved_until = np.flatnonzero(np.append(True, speeds > STILL))[-1]
    faults["at rest after an episode's length"] = np.arange(len(times)) > max(moved_until, cell.task.episode_steps)
    stop, reason = min((int(np.append(found, True).argmax()), why) for why, found in faults.items())
    fingers = positions[:, count] if positions.shape[1] > count else [None] * stop
    poses = [None] * stop if object_poses is None else object_poses
    return [State(*parts) for parts in zip(times[:stop], joints, fingers, poses, strict=False)], reason


def _episode(states: list[State], goal: np.ndarray, cell: Cell, interface: Interface) -> Episode:
    """The controller follows the recorded motion, so the observations are those that it would have made."""
    contract, controller, gripper = cell.contract, Controller(cell.contract), cell.arm.gripper
    controller.begin(states[0])
    rows, actions, commands = [interface.flatten(controller.observe(states[0], goal))], [], []
    for before, after in pairwise(states):
        action, target = np.zeros(contract.action_size), controller.limiter.target
        if contract.moves_tool:
            action[:3] = np.subtract(*contract.kinematics.tool(np.array([after.joints, target]))) / contract.tool_step
        else:
            action[: len(target)] = (after.joints - target) / contract.joint_step
        action /= max(np.abs(action).max(), 1.0)
        if gripper and before.finger is not None and after.finger is not None:
            share = (after.finger - before.finger) / (gripper.speed * contract.period)
            action[-1] = 1 if (share > 0 if abs(share) > FINGER_MOVES else controller.open) else -1
        actions.append(action)
        commands.append(controller.command(action).row())
        rows.append(interface.flatten(controller.observe(after, goal)))
    seen = interface.unflatten(np.array(rows[1:]))
    return Episode(
        observations=np.array(rows),
        actions=np.array(actions, np.float32),
        rewards=np.asarray(cell.task.reward(seen["achieved_goal"], seen["desired_goal"]), np.float32),
        actors=np.full(len(actions), Actor.PERSON, np.uint8),
        states=np.array([state.row() for state in states]),
        commands=np.array(commands),
        seed=0,
        success=bool(cell.task.success(seen["achieved_goal"][-1], goal)),
        duration=len(actions) * contract.period,
    )
