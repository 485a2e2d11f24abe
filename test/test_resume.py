"""Stopping and going on, by choice or by fault."""

import os
import random
import resource
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from commands import TOY, TOY_ENV, children, contents, is_running, newest_checkpoint, outcome, rl_node, rows, wait_for
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rl_node as package
from rl_node.config import parse_overrides
from rl_node.runs.episode_log import EpisodeLog

TRAIN = ["train", "--run-dir", "run", *TOY]


@pytest.mark.parametrize("algorithm", [["algo.name=sac"], ["algo.name=td3", "algo.noise=ou"]])
def test_a_run_that_is_killed_again_and_again_ends_bit_identical(algorithm, processes):
    settings = [*algorithm, "train.steps=1800", "train.log_every_steps=60", "checkpoint.every_steps=100"]
    rl_node("train", "--run-dir", "calm", *TOY, *settings)
    rng = random.Random(0)
    for _ in range(4):
        logged, trainer = len(rows("run/episodes.csv")), processes.start(*TRAIN, *settings)
        wait_for(lambda: len(rows("run/episodes.csv")) > logged + 5 or trainer.poll() is not None)  # noqa: B023
        time.sleep(rng.uniform(0, 0.15))
        trainer.kill()
        trainer.wait()
    rl_node(*TRAIN, *settings)
    assert outcome("run") == outcome("calm")
    steps = [event.step for event in EventAccumulator("run/tensorboard").Reload().Scalars("progress/return_mean")]
    assert steps == list(range(60, 1801, 60))
    assert len(list(Path("run/checkpoints").iterdir())) == 3
    rl_node("verify", "run")


def test_a_finished_run_does_nothing_and_a_larger_budget_continues_it(toy_run):
    rl_node(*TRAIN, "train.steps=250")
    before = contents("run")
    assert "already finished" in rl_node(*TRAIN, "train.steps=250").stderr
    assert contents("run") == before
    Path("run").rename("déplacé, with spaces")
    rl_node("train", "--run-dir", "déplacé, with spaces", TOY_ENV, "train.steps=600")
    assert outcome("déplacé, with spaces") == outcome(toy_run)


def test_a_run_that_stopped_at_success_stays_stopped():
    arguments = [*TRAIN, "train.steps=20000", "train.stop_at_success=0.8"]
    rl_node(*arguments)
    assert float(rows("run/evaluations.csv")[-1]["success_rate"]) >= 0.8
    assert "already finished" in rl_node(*arguments).stderr


def test_without_a_folder_the_same_settings_resume_and_others_do_not():
    first, longer, other = (
        package.train(parse_overrides([*TOY, *more])).run_dir
        for more in (["train.steps=20"], ["train.steps=40", "autostart=true"], ["train.steps=20", "seed=1"])
    )
    assert first == longer != other
    assert "autostart" not in (first / "config.yaml").read_text()


def test_a_new_learning_rate_takes_effect_and_is_recorded(run):
    before = outcome(run)["learner"]["critics"]
    assert (
        "learning_rate changes from 0.001 to 1e-12"
        in rl_node(*TRAIN, "train.steps=700", "algo.learning_rate=1e-12").stderr
    )
    critics = [np.frombuffer(weights, np.float32) for weights in (before, outcome(run)["learner"]["critics"])]
    assert critics[0] == pytest.approx(critics[1], abs=1e-8)
    assert [row["learning_rate"] for row in rows(run / "progress.csv")[-2:]] == ["0.001", "1e-12"]


def test_a_change_that_voids_the_data_is_refused_by_name():
    package.train({"train.steps": 50}, run_dir="run")
    before = contents("run")
    for key, value in {
        "robot.name": "kuka_iiwa",
        "task.name": "push",
        "control.action": "joint",
        "algo.net_arch": [8],
        "seed": 1,
    }.items():
        with pytest.raises(package.Refused, match=key):
            package.train({key: value}, run_dir="run")
    assert contents("run") == before


@pytest.mark.parametrize("name", ["thesis.tex", "config.yaml", "run.json", "checkpoints/100/model.pt", "replay/a.log"])
def test_a_folder_with_other_peoples_files_is_left_alone(name):
    path = Path("run", name)
    path.parent.mkdir(parents=True)
    path.write_text("{}")
    with pytest.raises(package.Refused, match="left alone"):
        package.train(parse_overrides(TOY), run_dir="run")
    assert [file for file in Path("run").rglob("*") if file.is_file()] == [path]


def test_other_peoples_files_inside_a_run_stay(run):
    (run / "checkpoints/my-favourite").mkdir()
    (run / "notes.txt").write_text("mine")
    rl_node(*TRAIN, "train.steps=1000", "checkpoint.keep=1")
    assert sorted(path.name for path in (run / "checkpoints").iterdir()) == ["1000", "my-favourite"]
    assert (run / "notes.txt").read_text() == "mine"


def test_a_second_trainer_is_refused_and_no_process_outlives_a_killed_one(processes):
    trainer = processes.start(*TRAIN, "train.steps=1e9")
    wait_for(lambda: rows("run/evaluations.csv"))
    assert "another trainer" in rl_node(*TRAIN, expect=2).stderr
    workers = children(trainer)
    assert len(workers) == 2
    trainer.kill()
    wait_for(lambda: not any(map(is_running, workers)), 5)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_exits_in_the_middle_of_a_long_batch_of_updates(number, processes):
    slow = [
        "algo.updates_per_step=100",
        "algo.net_arch=[512,512]",
        "algo.batch_size=1024",
        "checkpoint.every_steps=9999",
    ]
    trainer = processes.start(*TRAIN, *slow)
    wait_for(lambda: len(rows("run/episodes.csv")) >= 4)
    time.sleep(0.3)
    trainer.send_signal(number)
    assert trainer.wait(5) == 0
    assert newest_checkpoint("run").name == "40"
    rl_node("verify", "run")


def test_a_full_disk_stops_the_run_and_leaves_it_whole(toy_run):
    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    assert "cannot write to run" in rl_node(*TRAIN, expect=3, preexec_fn=fill_up).stderr
    rl_node(*TRAIN)
    assert outcome("run") == outcome(toy_run)


def test_a_crashed_simulator_is_restarted_and_its_episode_played_again(toy_run):
    assert "playing its episode again" in rl_node(*TRAIN, "env.id=toy_envs:CrashOnce-v0").stderr
    assert outcome("run")["learner"] == outcome(toy_run)["learner"]


def test_a_simulator_that_keeps_crashing_ends_the_run_with_its_cause():
    failed = rl_node(*TRAIN, "env.id=toy_envs:AlwaysRaise-v0", "train.max_restarts=1", expect=3)
    assert "crashed 2 times" in failed.stderr
    assert "the physics server is gone" in failed.stderr


def test_a_non_finite_observation_never_enters_the_log():
    assert "non-finite" in rl_node(*TRAIN, "env.id=toy_envs:SometimesNan-v0", "train.steps=200").stderr
    episodes = list(EpisodeLog(Path("run")).episodes())
    assert {episode.steps for episode in episodes} == {4, 20}
    assert all(np.isfinite(episode.observations).all() for episode in episodes)


def test_a_non_finite_loss_never_enters_a_checkpoint():
    huge = ["env.id=toy_envs:HugeReward-v0", "algo.backup=standard", "checkpoint.every_steps=20"]
    assert "non-finite" in rl_node(*TRAIN, *huge, expect=3).stderr
    assert newest_checkpoint("run").name == "40"
    rl_node("verify", "run")


def test_files_are_synced_before_they_are_renamed_and_folders_after(monkeypatch):
    from rl_node.runs import durable

    synced, sync = [], os.fsync

    def note(descriptor):
        synced.append((Path(f"/proc/self/fd/{descriptor}").readlink().name, Path("file").exists()))
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", note)
    durable.replace(Path("file"), b"content")
    assert synced == [(".file.unfinished", False), (Path.cwd().name, True)]
