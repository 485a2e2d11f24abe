import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rl_node
from rl_node.config import resolve
from rl_node.config.schema import AlgoSettings
from rl_node.episode import Episode
from rl_node.interface import Interface
from rl_node.learning.features import Mirrors
from rl_node.learning.learner import Learner
from rl_node.learning.replay import Replay
from rl_node.policy import Policy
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


@pytest.mark.parametrize(("name", "mover"), [("PandaPush-v3", slice(6, 9)), ("PandaReach-v3", None)])
def test_what_the_actions_move_is_found_and_brought_to_the_object(name, mover):
    with gymnasium.make(f"panda_gym:{name}") as env:
        learner = Learner(resolve({"env.id": name, "algo.learning_starts": 200}), env, None)
        policy = Policy(learner.policy(0))
        for seed in range(8):
            episode = play(env, lambda: policy, seed, Exploration("random"))
            episode.total_steps = len(learner.replay) + episode.steps
            learner.add(episode)
        assert (learner.approach and learner.approach.columns) == mover
        if mover:
            guided = [
                play(env, lambda: policy, seed, Exploration("random", 1.0, learner.approach)) for seed in range(9)
            ]
            ends = np.array([episode.observations[(episode.actors == 2).sum()] for episode in guided])
            assert np.median(np.linalg.norm(ends[:, mover] - ends[:, :3], axis=1)) < 0.08
            assert np.flatnonzero(learner.state()["normaliser.emphasis"] > 1).tolist() == list(range(18, 24))


def test_a_step_into_the_force_limit_is_worth_the_worst_return_whatever_its_goal():
    with gymnasium.make("toy_envs:Point-v0") as env:
        learner = Learner(resolve({"algo.gamma": 0.9}), env, None)
        episode = play(env, lambda: Policy(learner.policy(0)), 0, Exploration("random"))
    episode.overloaded = True
    learner.add(episode)
    samples = learner.replay.sample(2000, np.random.default_rng(0))
    last = (samples.actions == episode.actions[-1]).all(axis=1)
    assert last.any() and samples.terminal.tolist() == last.tolist()
    assert samples.rewards[last] == pytest.approx(-10)
