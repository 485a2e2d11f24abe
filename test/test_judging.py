"""eval, watch, randomisation and the report."""

import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import gymnasium
import imageio.v3 as imageio
import numpy as np
import pytest
from commands import TOY, TOY_ENV, contents, rl_node, rows, wait_for
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import rl_node as package
from rl_node.evaluation.evaluate import pruned
from rl_node.learning.export import read_actor
from rl_node.statistics import half_width, rate_interval


def evaluation(*arguments):
    return json.loads(rl_node("eval", *arguments, "--json").stdout)


@given(st.integers(1, 500), st.floats(0, 1), st.lists(st.integers(-99, 99), min_size=2, max_size=40, unique=True))
def test_intervals_are_scipys(trials, share, values):
    expected = stats.binomtest(successes := round(share * trials), trials).proportion_ci(method="wilson")
    assert rate_interval(successes, trials) == pytest.approx(tuple(expected), abs=1e-6)
    assert half_width(values) == pytest.approx(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values), rel=2e-3)


def test_the_figures_are_those_of_the_steps_file_and_a_worst_seed_replays(toy_run):
    score = evaluation(toy_run, TOY_ENV, "--episodes", 30, "--sampled", "--steps-file", "steps.csv")
    steps = rows("steps.csv")
    actions = np.array([[row["action_0"], row["action_1"]] for row in steps], float).reshape(30, 20, 2)
    returns = np.array([row["reward"] for row in steps], float).reshape(30, 20).sum(axis=1)
    figures = [returns.mean(), returns.std(), returns.min(), returns.max(), 20]
    assert [score[key] for key in ("return_mean", "return_std", "return_min", "return_max", "length_mean")] == figures
    assert score["action_change_mean"] == pytest.approx(np.linalg.norm(np.diff(actions / 2, axis=1), axis=2).mean())
    worst = score["worst"][0]
    again = package.evaluate(toy_run, {"env.id": "toy_envs:Point-v0"}, episodes=30)
    assert again.action_change_mean < score["action_change_mean"]
    assert evaluation(toy_run, TOY_ENV, "--episodes", 1, "--sampled", "--seed", worst["seed"])["worst"] == [worst]


def test_checkpoints_are_played_on_the_same_goals(toy_run):
    results = evaluation(toy_run, TOY_ENV, "--checkpoints", "400:", "--steps-file", "steps.csv")["results"]
    assert [result["policy"] for result in results] == [f"{toy_run}@400", f"{toy_run}@600"]
    last = evaluation(toy_run / "last.onnx", TOY_ENV)
    assert (results[1]["return_mean"], results[1]["distance_mean"]) == (last["return_mean"], last["distance_mean"])
    first, second = np.reshape([row["desired_goal_0"] for row in rows("steps.csv")], (2, -1))
    assert first.tolist() == second.tolist()
    assert "it has 200, 400, 600" in rl_node("eval", toy_run, "--checkpoints", "700:", expect=2).stderr


def test_one_table_has_each_policy_at_each_level_along_a_setting_and_pruned():
    options = ["--episodes", 6, "--levels", "none,Extreme", "--vary", "sim.motor_gain=0.1", "--prune", 0.99]
    heading, *lines = rl_node("eval", "panda_reach", "kuka_reach", *options).stdout.split("\n\n")[1].splitlines()
    assert heading.split() == ["policy", "none", "extreme", "sim.motor_gain=0.1", "pruned", "99%"]
    for line in lines:
        rates = [int(word[:-1]) for word in line.split()[1::4]]
        assert rates[0] == 100 and max(rates[2:]) < 40


@pytest.mark.parametrize("option", [["--prune", "50"], ["--prune", "half"], ["--levels", "wild"], ["--vary", "seed"]])
def test_a_bad_option_is_refused(option):
    assert rl_node("eval", "panda_reach", *option, expect=2).stderr.startswith("error: ")


def test_pruning_zeroes_that_share_of_the_smallest_weights():
    policy = package.Policy.load("panda_reach")
    before, after = (
        np.concatenate([w for w, _ in read_actor(p.content).layers], None) for p in (policy, pruned(policy, 0.3))
    )
    assert (after == 0).mean() == pytest.approx(0.3, abs=1e-3)
    assert np.abs(before[after == 0]).max() <= np.abs(after[after != 0]).min()


def pushed(seed, **random):
    with gymnasium.make("rl_node/PandaPush-v0", random=random) as env:
        policy, (observation, _) = package.Policy.load("panda_push"), env.reset(seed=seed)
        goal, path = observation["desired_goal"], []
        for _ in range(60):
            observation, *_, info = env.step(policy.act(observation))
            path.append(info["state"])
    return goal.tolist(), np.array(path)


@pytest.mark.parametrize(
    "random", [{"mass": [5, 6]}, {"friction": 0.2}, {"motor_gain": [3, 4]}, {"delay": 0.1}, {"noise": 0.002}], ids=str
)
def test_each_range_changes_the_motion_repeatably_and_leaves_the_goals_alone(random):
    random = {key: np.atleast_1d(value) for key, value in random.items()}
    (goal, plain), (same_goal, varied) = pushed(3), pushed(3, **random)
    assert goal == same_goal
    assert np.abs(plain - varied).max() > 2e-3
    assert np.array_equal(varied, pushed(3, **random)[1])


def test_a_randomised_episode_does_not_depend_on_the_one_before():
    whole, alone = (package.compare(["panda_push"], levels=["extreme"], seed=s, episodes=3 - s)[0] for s in (0, 2))
    assert whole.outcomes[2] == alone.outcomes[0]


@pytest.mark.parametrize("name", ["both.gif", "both.MP4"])
def test_policies_are_filmed_side_by_side_with_the_goal_and_no_display(name, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    printed = rl_node("watch", "panda_reach", "kuka_reach", "--seed", 4, "--out", name, "task.episode_steps=6").stdout
    assert printed.startswith("panda_reach, seed 4: return -6.00")
    frames = imageio.imread(Path(name).read_bytes(), extension=name[-4:].lower(), index=...).astype(int)
    assert frames.shape[0] == 4 and frames.shape[2] == 960
    for half in np.split(frames, 2, axis=2):
        assert (half[0, ..., 1] > half[0, ..., 0] + 50).sum() > 30  # the green goal
        assert np.abs(half[0] - half[-1]).max() > 50
    assert "display" in rl_node("watch", "panda_reach", expect=2).stderr


def test_a_clip_is_saved_at_each_evaluation():
    rl_node(
        "train",
        "--run-dir",
        "run",
        "env.id=Pendulum-v1",
        "env.max_episode_steps=30",
        "train.steps=60",
        "eval.every_steps=30",
        "eval.episodes=2",
        "eval.clips=true",
    )
    assert [len(imageio.imread(f"run/clips/{steps}.gif", index=...)) for steps in (30, 60)] == [11, 11]
    assert [row["episodes"] for row in rows("run/evaluations.csv")] == ["2", "2"]


def in_browser(page):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not browser:
        pytest.skip("no Chromium on PATH")
    options = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    options += [
        "--no-first-run",
        f"--user-data-dir={Path('profile').absolute()}",
        *["--no-sandbox"] * (not os.geteuid()),
    ]
    return subprocess.check_output([browser, *options, "--dump-dom", page.absolute().as_uri()], text=True, timeout=90)


def test_the_report_opens_in_a_browser_with_names_as_text_and_groups_the_seeds(toy_run):
    name = '<b>"x"'
    short = [
        "train.steps=100",
        "task.episode_steps=10",
        "eval.every_steps=50",
        "eval.episodes=2",
        "train.log_every_steps=50",
    ]
    assert rl_node("train", "--run-dir", name, *short, "seed=0,1").stdout.split() == [
        f"{name}/seed-{n}/policy.onnx" for n in (0, 1)
    ]
    shutil.copytree(toy_run, "=1+1")
    before = contents(name)
    rl_node("report", name, "=1+1", "--episodes", 5)
    assert contents(name) == before

    curves = list(csv.DictReader(Path("report.csv").read_text().splitlines()))
    assert {(row["run"], row["group"]) for row in curves} == {
        (f"{name}/seed-0", "1"),
        (f"{name}/seed-1", "1"),
        ("'=1+1", "2"),
    }
    ours = [row["value"] for row in curves if (row["group"], row["name"]) == ("2", "evaluations/return_mean")]
    assert ours == [row["return_mean"] for row in rows(toy_run / "evaluations.csv")]
    page = in_browser(Path("report.html"))
    assert "<b>" not in page and '<td>&lt;b&gt;"x"/seed-1</td>' in page
    assert page.count("data:image/gif") == 2
    for words in ("progress/q_mean", "goals: met", "<th>algo.net_arch</th>", f"add {TOY_ENV}", "FillBetween"):
        assert words in page
    assert 'src="http' not in page and 'href="http' not in page


def test_a_run_that_is_still_training_is_reported(processes):
    trainer = processes.start("train", "--run-dir", "run", *TOY, "train.steps=1e9")
    wait_for(lambda: rows("run/evaluations.csv"))
    rl_node("report", "run", TOY_ENV, "--episodes", 3, "--out", "pages/live.html")
    assert "worst seeds" in Path("pages/live.html").read_text()
    assert trainer.poll() is None


def test_weights_and_biases_gets_every_row_offline(monkeypatch):
    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false", "CACHE_DIR": ".", "CONFIG_DIR": "."}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    rl_node("train", "--run-dir", "run", *TOY, "train.wandb=arms")
    (stream,) = Path("wandb").glob("offline-run-*/*.wandb")
    assert stream.read_bytes().count(b"evaluations/success_rate") >= 3
    assert b"algo.learning_rate" in stream.read_bytes()
    rl_node("verify", "run")
