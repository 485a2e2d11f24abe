"""What checkpoints cost at 10,000 and 1,000,000 stored steps, and whether 100 kills change a run."""

import dataclasses
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
import psutil
import stable_baselines3 as sb3
from common import RL_NODE, ROOT, background, rl_node, rows, table_head, table_row, timed

import rl_node as package
from rl_node.learning.trainer import Trainer
from rl_node.runs.episode_log import EpisodeLog

sys.path.append(str(ROOT / "test"))
from commands import outcome

KILLS = 50  # for each algorithm


def grown_run(folder, steps):
    """A real run of 1,000 steps, whose episodes are repeated until the log has `steps`, and then learnt from."""
    settings = {"algo.net_arch": [128, 128], "eval.every_steps": 0}
    package.train(settings | {"train.steps": 1000}, run_dir=folder)
    log = EpisodeLog(folder)
    log.survey(repair=False)
    played = list(log.episodes())
    for number in range(len(played), steps // 50):
        log.append(dataclasses.replace(played[number % len(played)], number=number, total_steps=50 * (number + 1)))
    package.train(
        {"train.steps": steps, "algo.updates_per_step": 0.02, "checkpoint.every_steps": 10**9}, run_dir=folder
    )


def checkpoint_delay(folder, steps):
    """The time (s) that the training thread spends on a checkpoint, plus what the next episode takes longer."""
    marks, saves, save = [], [], Trainer._save
    Trainer._save = lambda trainer: saves.append(timed(save, trainer))
    settings = {"train.steps": steps + 3000, "algo.updates_per_step": 2, "checkpoint.every_steps": 200}
    package.train(settings, run_dir=folder, watchers=[lambda _: marks.append(time.perf_counter())])
    Trainer._save = save
    gaps = np.diff(marks)
    return np.median(saves), np.median(gaps[3::4]) - np.median(np.delete(gaps, np.s_[3::4]))


def sb3_save(folder, steps):
    model = sb3.SAC("MultiInputPolicy", gymnasium.make("rl_node/PandaReach-v0"), policy_kwargs={"net_arch": [128, 128]})
    model.replay_buffer.pos = steps - 1
    return timed(lambda: (model.save(folder / "model"), model.save_replay_buffer(folder / "buffer")))


def costs(scratch):
    table_head("stored steps", "in the training thread", "episode delayed by", "SB3's save", "on disk", "resume")
    for steps in (10_000, 1_000_000):
        folder = scratch / str(steps)
        grown_run(folder, steps)
        size = sum(path.stat().st_size for path in folder.rglob("*"))
        own, delay = checkpoint_delay(folder, steps)
        resume = timed(rl_node, "train", "--run-dir", folder, f"train.steps={steps + 3050}")
        times = (f"{1e3 * seconds:.1f} ms" for seconds in (own, delay, sb3_save(scratch, steps)))
        table_row(f"{steps:,}", *times, f"{size / 1e6:.1f} MB", f"{resume:.1f} s")


def memory(scratch):
    table_head("steps, with a replay of 5,000", "trainer's memory")
    settings = ["algo.buffer_size=5000", "train.steps=1e9", "algo.updates_per_step=0.1", "eval.episodes=2"]
    with background(*RL_NODE, "train", "--run-dir", scratch / "memory", *settings) as trainer:
        for steps in (10_000, 30_000, 100_000):
            while len(rows(scratch / "memory/progress.csv")) < steps / 500:
                time.sleep(0.2)
            table_row(f"{steps:,}", f"{psutil.Process(trainer.pid).memory_info().rss / 2**20:.1f} MiB")


def kills(scratch):
    table_head("algorithm", "kills", "of them during start-up", "identical to the undisturbed run")
    rng = random.Random(0)
    for name in ("sac", "td3"):
        settings = [f"algo.name={name}", "algo.updates_per_step=1", "checkpoint.every_steps=150", "eval.episodes=5"]
        settings += ["eval.every_steps=500", "train.log_every_steps=100"]
        killed, early = scratch / f"killed-{name}", 0
        for _ in range(KILLS):
            logged = len(rows(killed / "episodes.csv"))
            with background(*RL_NODE, "train", "--run-dir", killed, *settings, "train.steps=1e9") as trainer:
                if rng.random() < 0.25:
                    early += 1
                    time.sleep(rng.uniform(0.3, 1.5))
                else:
                    while len(rows(killed / "episodes.csv")) == logged:
                        time.sleep(0.01)
                    time.sleep(rng.uniform(0, 0.4))
                trainer.kill()
        total = f"train.steps={int(rows(killed / 'episodes.csv')[-1]['steps']) + 500}"
        for folder in (killed, scratch / f"calm-{name}"):
            subprocess.run([*RL_NODE, "train", "--run-dir", folder, *settings, total], check=True, capture_output=True)
        table_row(name, KILLS, early, outcome(killed) == outcome(scratch / f"calm-{name}"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ("costs", "memory", "kills"):
            {"costs": costs, "memory": memory, "kills": kills}[part](Path(scratch))
