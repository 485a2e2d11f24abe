"""Tells rl_node what a person knows about panda-gym's object tasks.

cd examples && python -m rl_node train env.id=hinted_panda:HintedPandaPush-v3
"""

import gymnasium
import numpy as np

from rl_node import Hints

STEP = 0.05  # m that panda-gym moves the tool for an action of 1


def move_to(observation, point, *grip):
    for _ in range(8):
        error = point - observation["observation"][:3]
        if np.linalg.norm(error) < 0.015:
            break
        observation = yield np.append(error / STEP, grip)
    return observation


def push_guide(observation, rng):
    """Come down behind the cube, roughly as seen from the goal."""
    cube = observation["achieved_goal"]
    x, y, _ = observation["desired_goal"] - cube
    angle = np.arctan2(y, x) + rng.normal(0, 0.4)
    forward = np.array([np.cos(angle), np.sin(angle), 0])
    observation = yield from move_to(observation, cube - 0.055 * forward + [0, 0, 0.05])
    yield from move_to(observation, cube - 0.055 * forward)
    for _ in range(rng.integers(6)):
        yield 0.5 * forward


def pick_guide(observation, rng):
    """Come down around the cube; then, most times, grasp it and lift it a little."""
    cube = observation["achieved_goal"]
    observation = yield from move_to(observation, cube + [0, 0, 0.05], 1)
    yield from move_to(observation, cube, 1)
    if rng.random() < 0.7:
        for action in [[0, 0, 0, -1]] * 2 + [[*rng.uniform(-1, 1, 2), rng.random(), -1]] * 3:
            yield np.array(action)


def hinted(name, cube, guide):
    """`cube` is where the cube's position, rotation, velocity and spin begin in the observation."""
    env = gymnasium.make(f"panda_gym:{name}").unwrapped
    rotation, spin = range(cube + 3, cube + 6), range(cube + 9, cube + 12)
    env.hints = Hints(
        tool=0, object=cube, ignore=[*rotation, *spin], mirrors={0: 0.0, 1: 0.0}, vectors=[3, cube + 6], guide=guide
    )
    return env


for name, cube, guide in [("PandaPush-v3", 6, push_guide), ("PandaPickAndPlace-v3", 7, pick_guide)]:
    gymnasium.register(
        f"Hinted{name}", hinted, max_episode_steps=50, kwargs={"name": name, "cube": cube, "guide": guide}
    )
