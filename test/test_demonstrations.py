"""Recordings, bags, steering and success marks."""

import json
import time
from pathlib import Path

import gymnasium
import minari
import numpy as np
import pytest
from commands import TOY, contents, outcome, rl_node, rows, wait_for
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped, Vector3
from rclpy.serialization import serialize_message
from ros_probe import PANDA, Served
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import Bool

import rl_node as package
from rl_node.config import parse_overrides, resolve
from rl_node.control.audit import violations
from rl_node.episode import Actor
from rl_node.extras.bags import import_bag
from rl_node.learning.learner import Learner
from rl_node.rollout import play
from rl_node.ros.runtime import best_effort, pose_message, to_stamp
from rl_node.runs.recording import read_episodes


def recorded(folder):
    return list(read_episodes(Path(folder)))


@pytest.mark.parametrize("preset", ["panda_reach", "panda_push", "panda_pick_place", "kuka_insert"])
def test_each_tasks_script_solves_it(preset):
    rl_node("record", "demos", "--config", preset, "--episodes", 6)
    assert sum(episode.success for episode in recorded("demos")) >= 5
    assert {actor for episode in recorded("demos") for actor in episode.actors} == {Actor.GUIDE}


def test_a_recording_goes_on_where_it_stopped_and_takes_nothing_else():
    for folder, counts in {"straight": [3], "resumed": [1, 3]}.items():
        for count in counts:
            rl_node("record", folder, "--policy", "panda_reach", "--episodes", count)
    assert [e.actions.tolist() for e in recorded("straight")] == [e.actions.tolist() for e in recorded("resumed")]
    before = contents("resumed")
    assert "task.tolerance" in rl_node("record", "resumed", "task.tolerance=0.01", expect=2).stderr
    assert (
        "train.demos: task.name is reach there"
        in rl_node("train", "task.name=push", "train.demos=resumed", expect=2).stderr
    )
    assert "left alone" in rl_node("record", ".", expect=2).stderr
    assert contents("resumed") == before


def test_half_of_each_batch_is_demonstrations_and_steered_steps_join_them():
    settings = resolve(parse_overrides([*TOY, "algo.gamma=0.9", "algo.filter=false"]))
    learner = Learner(settings, env := gymnasium.make("toy_envs:Point-v0"), None)
    episode = play(env, lambda: package.Policy(learner.policy(0)), 0)
    episode.actions[:], episode.actions[3:5], episode.actors[3:5] = 0, 1, Actor.PERSON
    learner.add(episode)
    assert len(learner.demos) == 2
    steered = learner._sample(10_000, np.random.default_rng(0)).actions[:, 0] == 1
    assert steered[:5000].mean() == pytest.approx(0.55, abs=0.04)


def test_an_earlier_run_serves_as_demonstrations_and_the_new_one_resumes_without_it(run, toy_run):
    def train(folder, steps):
        return package.train(
            parse_overrides([*TOY, f"train.demos={run}", f"train.steps={steps}"]), run_dir=folder
        ).run_dir

    straight, resumed = train("straight", 200), train("resumed", 100)
    run.rename("gone")
    assert outcome(train(resumed, 200))["learner"] == outcome(straight)["learner"]
    assert rows(straight / "progress.csv", "seconds")[1] != rows(toy_run / "progress.csv", "seconds")[1]


def test_minari_loads_the_episodes(toy_run, monkeypatch):
    rl_node("export", toy_run, "sets/point-v0")
    monkeypatch.setenv("MINARI_DATASETS_PATH", "sets")
    dataset, ours = minari.load_dataset("point-v0"), recorded(toy_run)
    assert (dataset.total_episodes, dataset.total_steps) == (30, 600)
    assert np.array_equal(dataset[7].actions, 2 * ours[7].actions)
    assert np.array_equal(dataset[7].observations["desired_goal"], ours[7].observations[:, 4:])
    assert (dataset[7].truncations[-1], dataset[7].terminations.any()) == (True, False)
    assert "exists already" in rl_node("export", toy_run, "sets/point-v0", expect=2).stderr


def write_bag(messages, storage="MCAP"):
    """Each is a time (s), a topic and a message."""
    with Writer(Path("bag"), version=9, storage_plugin=StoragePlugin[storage]) as writer:
        connections = {}
        for moment, topic, message in sorted(messages, key=lambda entry: entry[0]):
            kind = f"{type(message).__module__.partition('.')[0]}/msg/{type(message).__name__}"
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=get_typestore(Stores.LATEST))
            writer.write(connections[topic], round(moment * 1e9), serialize_message(message))
    return Path("bag")


def test_a_bag_of_rl_sim_imports_to_the_episodes_that_were_played_and_trains(ros):
    heard = [
        ros.listen(kind, topic, lambda message, topic=topic: (time.time(), f"/sim/{topic}", message), best_effort(100))
        for topic, kind in {"joint_states": JointState, "goal": PoseStamped}.items()
    ]
    served, goals = Served(ros), [[0.6, 0.1, 0.3], [0.4, -0.1, 0.1]]
    time.sleep(0.5)
    assert [served.result_of(goal)["result"] for goal in goals] == ["reached"] * 2
    time.sleep(0.3)
    printed = rl_node("import", write_bag(heard[0] + heard[1]), "demos").stdout
    assert "added 2 episodes" in printed and "periods before the first goal" in printed

    episodes = recorded("demos")
    assert [episode.observations[0, 3:6] for episode in episodes] == [pytest.approx(goal) for goal in goals]
    assert all(episode.success for episode in episodes)
    path = package.Policy.load("panda_reach").cell({}).contract.kinematics.tool(np.array(served.commands))
    for position in np.concatenate([episode.observations[:, :3] for episode in episodes]):
        assert np.linalg.norm(path - position, axis=1).min() < 0.016  # one step
    assert sum(np.linalg.norm(e.actions, axis=1).sum() for e in episodes) * 0.015 == pytest.approx(
        np.linalg.norm(np.diff(path, axis=0), axis=1).sum(), rel=0.15
    )
    assert "added 0 episodes" in rl_node("import", "bag", "demos").stdout
    assert package.train({"train.demos": "demos", "train.steps": 250}).steps == 250


def picking_bag():
    """The shipped policy's episode as a driver and a camera would publish it, on simulated time."""
    with gymnasium.make("rl_node/PandaPickPlace-v0") as env:
        episode = play(env, lambda: package.Policy.load("panda_pick_place"), 1)
    messages = [(100.0, "/goal", pose_message(episode.observations[0, 3:6].astype(float), "", to_stamp(0)))]
    for row in episode.states:
        state = JointState(name=["panda_finger_joint1", *PANDA], position=[row[8], *row[1:8]])
        state.header.stamp = stamp = to_stamp(5 + row[0])
        messages += [
            (100 + row[0], "/joint_states", state),
            (100 + row[0] - 1e-4, "/object_pose", pose_message(row[9:], "panda_link0", stamp)),
        ]
    return episode, messages


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_the_actions_that_a_bag_gives_play_the_episode_again(storage):
    original, messages = picking_bag()
    bag = write_bag(messages, storage)
    (bag / "metadata.yaml").unlink()
    import_bag(next(bag.iterdir()), Path("demos"), {"task.name": "pick_place"})
    (episode,) = recorded("demos")
    assert episode.steps >= 99 and episode.rewards.tolist() == original.rewards[: episode.steps].tolist()
    with gymnasium.make("rl_node/PandaPickPlace-v0") as env:
        env.reset(seed=1)
        assert [env.step(action)[4]["is_success"] for action in episode.actions][-1]


def test_a_bag_says_what_was_dropped_or_why_it_cannot_be_used():
    _, messages = picking_bag()
    messages[11][2].position[3] = np.nan
    gapped = [entry for entry in messages if not (102 < entry[0] < 103 and entry[1] == "/joint_states")]
    printed = rl_node("import", write_bag(gapped), "demos", "task.name=pick_place").stdout
    assert "dropped 1 values of panda_joint3 that are not finite" in printed
    assert "periods from a gap in panda_finger_joint1 on" in printed
    assert 38 <= recorded("demos")[0].steps <= 40
    assert "lbr_iiwa_joint_1" in rl_node("import", "bag", "other", "robot.name=kuka_iiwa", expect=2).stderr
    Path("torn.mcap").write_bytes(next(Path("bag").glob("*.mcap")).read_bytes()[:5000])
    assert "cannot read torn.mcap" in rl_node("import", "torn.mcap", "other", expect=2).stderr
    assert not Path("other").exists()


STEERING = {
    Twist: Twist(linear=Vector3(y=5.0)),
    TwistStamped: TwistStamped(twist=Twist(linear=Vector3(y=0.3))),
    Joy: Joy(axes=[1.0, 0.0, 0.0, 0.0, 0.0], buttons=[0, 0, 0, 0, 1]),
}
ON_TOPICS = ["robot.backend=ros", "autostart=true", "task.episode_steps=20"]


@pytest.mark.parametrize("kind", [Twist, Joy])
def test_a_person_is_recorded_within_the_limits_and_the_arm_rests_when_they_do(ros, kind):
    ros.start("sim")
    commands, publisher = ros.commands(), ros.node.create_publisher(kind, "steer", 1)
    goals = ros.listen(PoseStamped, "rl_record/goal")
    recorder = ros.start(
        "record", "demos", "--person", "--episodes", 1, *ON_TOPICS, "task.start_region=0.5,-0.1,0.2,0.5,-0.1,0.2"
    )
    wait_for(lambda: goals)
    for _ in range(6):
        time.sleep(0.03)
        publisher.publish(STEERING[kind])
    assert recorder.wait(20) == 0
    (episode,) = recorded("demos")
    assert set(episode.actors) == {Actor.PERSON}
    assert {tuple(action) for action in episode.actions} == {(0, 0, 0), (0, 1, 0)}
    assert not episode.actions[-5:].any()
    assert 0.04 < episode.observations[-1, 1] + 0.1 < 0.15
    assert not any(violations(package.Policy.load("panda_reach").cell({}).contract.limits, np.array(commands)).values())


def test_steering_overrides_training_while_it_lasts_and_a_mark_is_the_only_success(ros):
    ros.start("sim")
    steer, marks = ros.node.create_publisher(TwistStamped, "steer", 1), ros.node.create_publisher(Bool, "done", 1)
    goals = ros.listen(PoseStamped, "rl_train/goal")
    trainer = ros.start(
        "train",
        "--run-dir",
        "run",
        *ON_TOPICS,
        "ros.steer=steer",
        "ros.success=done",
        "train.steps=25",
        "train.log_every_steps=20",
    )
    wait_for(lambda: goals)
    time.sleep(0.2)
    steer.publish(STEERING[TwistStamped])
    wait_for(lambda: len(goals) == 2)
    time.sleep(0.45)
    marks.publish(Bool(data=True))
    assert trainer.wait(30) == 0

    first, second = recorded("run")
    steered = first.actors == Actor.PERSON
    assert 3 <= steered.sum() <= 6 and not (steered[0] or steered[-1])
    assert first.actions[steered] == pytest.approx(np.tile([0, 1, 0], (steered.sum(), 1)))
    assert float(rows("run/details.csv")[0]["value"]) == pytest.approx(steered.mean())
    assert (first.success, second.success, second.terminated) == (False, True, True)
    assert second.rewards.tolist() == [-1] * (second.steps - 1) + [0]
    stored = json.loads(Path("run/run.json").read_text())["settings"]
    assert stored["algo.relabel"] == 0 and "ros.steer" not in stored
