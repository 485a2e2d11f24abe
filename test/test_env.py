import json
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pybullet_data
import pytest
import stable_baselines3 as sb3
from commands import ROOT, contents, rl_node
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from rl_node import Policy, Refused
from rl_node.rollout import play

IDS = [name for name in gymnasium.registry if name.startswith("rl_node/")]


@pytest.mark.parametrize("action", ["tool", "joint"])
@pytest.mark.parametrize("name", IDS)
def test_both_env_checkers_pass(name, action):
    with gymnasium.make(name, control={"action": action}) as env:
        check_env(env.unwrapped, skip_render_check=True)
        sb3_check_env(env)


@pytest.mark.parametrize("name", IDS)
def test_an_episode_is_the_same_whatever_came_before(name):
    with gymnasium.make(name) as env:
        policy = Policy.load(env.spec.kwargs["preset"])
        first, other, again = (play(env, lambda: policy, seed) for seed in (1, 2, 1))
    assert np.array_equal(first.states, again.states)
    assert not np.array_equal(first.observations[0], other.observations[0])


@pytest.mark.parametrize("name", IDS)
def test_the_shipped_policy_solves_what_doing_nothing_does_not(name):
    with gymnasium.make(name) as env:
        policy = Policy.load(env.spec.kwargs["preset"])
        assert sum(play(env, lambda: policy, seed).success for seed in range(20)) >= 18
        for seed in range(3):
            _, info = env.reset(seed=seed)
            assert not info["is_success"]
            steps = [env.step(np.zeros(env.action_space.shape)) for _ in range(env.unwrapped.task.episode_steps)]
            assert not steps[-1][4]["is_success"]
            assert [step[2:4] for step in steps] == [(False, False)] * (len(steps) - 1) + [(False, True)]


@pytest.mark.parametrize("name", ["rl_node/PandaReach-v0", "rl_node/KukaReach-v0"])
def test_no_link_touches_the_table(name):
    rng, lowest = np.random.default_rng(0), np.inf
    with gymnasium.make(name, **{"control.action": "joint", "task.episode_steps": 200}) as env:
        robot = env.unwrapped.robot
        for seed in range(10):
            env.reset(seed=seed)
            for _ in range(5):
                action = rng.uniform(-1, 1, 7) + [0, 0.5, 0, 0, 0, 0, 0]  # leaning down
                for _ in range(40):
                    env.step(action)
                    near = robot.bullet.getClosestPoints(robot.body, robot.table, 0.05)
                    lowest = min([lowest, *(point[8] for point in near if point[3] > 0)])
    assert 0 < lowest < 0.045


def test_a_picture_shows_the_goal():
    with gymnasium.make("rl_node/PandaReach-v0", render_mode="rgb_array") as env:
        pictures = [env.reset(seed=seed) and env.render() for seed in range(3)]  # the arm can hide one
    red, green, blue = np.array(pictures, int).transpose(3, 0, 1, 2)
    assert ((green > red + 60) & (green > blue + 60)).sum() > 20


def test_a_window_without_a_display_is_refused(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(Refused, match="DISPLAY"):
        gymnasium.make("rl_node/PandaReach-v0", render_mode="human").reset()


def test_the_dense_reward_is_minus_the_distance():
    with gymnasium.make("rl_node/PandaReach-v0", task={"reward": "dense"}) as env:
        env.reset(seed=0)
        observation, reward, *_ = env.step(np.zeros(3))
    assert reward == pytest.approx(-np.linalg.norm(observation["achieved_goal"] - observation["desired_goal"]))


def test_stock_sb3_trains_with_its_her_buffer():
    with gymnasium.make("rl_node/KukaReach-v0") as env:
        model = sb3.SAC("MultiInputPolicy", env, replay_buffer_class=sb3.HerReplayBuffer, buffer_size=1000, seed=0)
        batch = model.learn(150).replay_buffer.sample(500)
    assert model._n_updates == 50
    assert set(batch.rewards.ravel().tolist()) == {-1.0, 0.0}
    assert not batch.dones.any()


def test_a_users_own_arm_travels_with_the_run():
    shutil.copytree(Path(pybullet_data.getDataPath(), "kuka_iiwa"), "mine")
    text = (ROOT / "config/robots/kuka_iiwa.yaml").read_text().replace("pybullet_data://kuka_iiwa/", "")
    Path("mine/arm.yaml").write_text(text.replace("name: kuka_iiwa", "name: mine"))
    rl_node("train", "--run-dir", "run", f"robot.name={Path('mine/arm.yaml').resolve()}", "train.steps=50")
    shutil.rmtree("mine")
    Path("run").rename("moved")
    assert not any(str(Path.cwd()).encode() in content for content in contents("moved").values())
    rl_node("train", "--run-dir", "moved", "train.steps=100")
    assert json.loads(rl_node("eval", "moved", "--episodes", 2, "--json").stdout)["episodes"] == 2
