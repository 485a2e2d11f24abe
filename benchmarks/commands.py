"""Whole processes of each command, on a small input and on one at least ten times larger; and eval against SB3's."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from common import rl_node, table_head, table_row, timed

SB3 = """import sys, gymnasium, rl_node, stable_baselines3 as sb3
from stable_baselines3.common.evaluation import evaluate_policy
evaluate_policy(sb3.SAC.load(sys.argv[1]), gymnasium.make("rl_node/PandaReach-v0"), 1000, warn=False)"""
QUICK = ["algo.updates_per_step=0.02", "eval.every_steps=0"]


def main(scratch):
    runs = {steps: scratch / f"run-{steps}" for steps in (2000, 50_000)}
    small, large = runs.values()
    table_head("command", "small", "", "large", "")

    def row(name, *cases):
        table_row(name, *(cell for label, *call in cases for cell in (label, f"{timed(rl_node, *call):.1f} s")))

    train = [(f"{n:,} steps", "train", "--run-dir", run, f"train.steps={n}", *QUICK) for n, run in runs.items()]
    row("`train`, with few updates", *train)
    row("`train`, when finished", *train)
    row("`verify`", *((f"{n:,} steps", "verify", run) for n, run in runs.items()))
    row("`eval`", *((f"{n} episodes", "eval", "panda_push", "--episodes", n) for n in (10, 300)))
    row(
        "`watch`",
        *((f"{n} episodes", "watch", "panda_reach", "--episodes", n, "--out", scratch / "a.gif") for n in (1, 10)),
    )
    for copy in range(20):
        shutil.copytree(large, scratch / "many" / str(copy), ignore=shutil.ignore_patterns("replay"))
    page = ["--out", scratch / "report.html", "--episodes"]
    row(
        "`report`",
        ("1 run", "report", small, *page, 100),
        ("20 long runs, no evaluation", "report", scratch / "many", *page, 0),
    )
    row("`record`", *((f"{n} episodes", "record", scratch / f"demos-{n}", "--episodes", n) for n in (20, 200)))
    row("`export` to Minari", *((f"{n:,} steps", "export", run, scratch / f"data-v{n}") for n, run in runs.items()))
    model = scratch / "model.zip"
    row(
        "`export`, `import` of a zip",
        ("export", "export", "panda_reach", model),
        ("import", "import", model, scratch / "p.onnx", "--trust-pickle"),
    )

    ours = timed(rl_node, "eval", "panda_reach", "--episodes", 1000)
    theirs = timed(subprocess.check_call, [sys.executable, "-c", SB3, model])
    print(f"\n1,000 episodes: rl_node eval {ours:.1f} s, SB3's evaluate_policy {theirs:.1f} s ({theirs / ours:.1f}x)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
