import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rl_node
from rl_node.config.schema import AlgoSettings
from rl_node.episode import Episode
from rl_node.interface import Interface
from rl_node.learning.features import Mirrors
from rl_node.learning.replay import Replay
from rl_node.rollout import Exploration, play

LINE = Interface(sizes={"achieved_goal": 1, "desired_goal": 1}, action_low=[-1], action_high=[1], action_shape=[1])


def reward(achieved, goal):
    return -(np.abs(achieved - goal)[:, 0] > 0.5).astype(np.float32)


def walk(positions, goal=-1.0, **facts):
    observations = np.array([[position, goal] for position in positions], np.float32)
    steps, nothing = len(positions) - 1, np.zeros(0)
    rewards = reward(observations[1:, :1], observations[1:, 1:])
    return Episode(observations, np.zeros((steps, 1)), rewards, np.zeros(steps), nothing, nothing, 0, **facts)


def sample(*episodes, count=2000, **algo):
    replay = Replay(LINE, AlgoSettings(**{"buffer_size": 100, "filter": False, "focus": 0} | algo), reward)
    for episode in episodes:
        replay.add(episode)
    samples = replay.sample(count, np.random.default_rng(0))
    return samples.pairs[0, :, 0], samples.pairs[1, :, 0], samples.pairs[0, :, 1], samples


@given(st.lists(st.integers(1, 150), min_size=1, max_size=8))
def test_a_relabelled_goal_comes_later_in_its_own_episode_however_the_ring_wraps(lengths):
    episodes = [walk(1000 * number + np.arange(length + 1)) for number, length in enumerate(lengths)]
    before, after, goal, samples = sample(*episodes)
    relabelled = goal >= 0
    assert relabelled.mean() == pytest.approx(0.8, abs=0.05)
    assert (after == before + 1).all()
    assert ((goal >= after) & (goal // 1000 == before // 1000))[relabelled].all()
    assert (samples.rewards == -1.0 * (goal != after)).all()


def test_a_time_limit_is_not_terminal_and_nor_is_success_where_it_ends_nothing():
    assert not sample(walk([0, 1, 2], goal=2, success=True))[3].terminal.any()


def test_where_success_ends_an_episode_termination_follows_the_new_goal():
    _, after, goal, samples = sample(walk([0, 1, 2, 3], goal=3, success=True, terminated=True))
    assert (samples.terminal == (after == goal)).all()
    assert samples.terminal[after == 1].any()


def test_a_failure_is_terminal_whatever_the_goal():
    _, after, _, samples = sample(walk([0, 1, 2], success=False, terminated=True))
    assert (samples.terminal == (after == 2)).all()


def test_the_filter_and_the_focus_favour_steps_that_teach():
    idle = [walk([5] * 30), walk([0, 1, 2, 3])]
    shares = [(sample(*idle, **algo)[0] != 5).mean() for algo in ({}, {"filter": True}, {"focus": 0.5})]
    assert shares == pytest.approx([0.09, 0.3, 0.55], abs=0.04)


@pytest.mark.parametrize("name", ["rl_node/PandaPickPlace-v0", "rl_node/KukaPush-v0"])
def test_a_mirrored_step_is_as_possible_as_the_real_one(name):
    with gymnasium.make(name) as env:
        policy = rl_node.Policy.load(env.spec.kwargs["preset"])
        episode, arm_env = play(env, lambda: policy, 0, Exploration("sampled", guide=1.0)), env.unwrapped
    interface, layout = policy.interface, arm_env.cell.contract.layout
    pairs, actions = np.array([episode.observations[:-1], episode.observations[1:]]), episode.actions.copy()
    Mirrors(interface, arm_env.hints).flip(pairs, actions, np.random.default_rng(0))
    before, after = (interface.unflatten(rows) for rows in pairs)

    assert 0.3 < (pairs[0] != episode.observations[:-1]).any(axis=1).mean() < 1
    assert np.array_equal(arm_env.compute_reward(after["achieved_goal"], after["desired_goal"]), episode.rewards)
    target_before, target_after = (
        o["observation"][:, layout["tool"]] + o["observation"][:, layout["lag"]] for o in (before, after)
    )
    step = after["observation"][:, layout["last_step"]]
    assert target_after - target_before == pytest.approx(step, abs=1e-5)
    real_step = interface.unflatten(episode.observations[1:])["observation"][:, layout["last_step"]]
    assert step * actions[:, :3] == pytest.approx(real_step * episode.actions[:, :3], abs=1e-6)
