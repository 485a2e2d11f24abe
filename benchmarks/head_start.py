"""What each way of bringing knowledge is worth, on three seeds: python benchmarks/head_start.py [PART ...]"""

import sys
import tempfile
from pathlib import Path

from arm_time import ON_TOPICS, TOLERANT, WORSE_ARM, first_good_checkpoint
from common import RL_NODE, ROOT, background, evaluate, private_namespace, rl_node, rows, table_head, table_row

from rl_node import Policy

SEEDS = range(3)
KEEP_ALL = ["checkpoint.every_steps=1", "checkpoint.keep=100", "eval.every_steps=0"]
EVERY_500 = ["train.log_every_steps=500", "checkpoint.every_steps=500"]
PICK = ["task.name=pick_place", "algo.guide=0", "train.stop_at_success=0.9", "eval.episodes=100"]


def arrival(run, threshold, factor=1):
    last = rows(run / "evaluations.csv")[-1]
    steps, rate = factor * int(last["steps"]), float(last["success_rate"])
    return f"{steps:,}" if rate >= threshold else f"{rate:.0%} at {steps:,}"


def trained(run, *settings):
    rl_node("train", "--run-dir", run, *settings)
    return run


def demos(scratch):
    table_head("seed", "pick and place, steps to 90%: with 20 demonstrations")
    for seed in SEEDS:
        rl_node("record", scratch / f"demos-{seed}", "task.name=pick_place", f"seed={seed}")
        shown = [f"train.demos={scratch / f'demos-{seed}'}", "eval.every_steps=1000", f"seed={seed}"]
        table_row(seed, arrival(trained(scratch / f"shown-{seed}", *PICK, *shown), 0.9))


def no_demos(scratch):
    table_head("seed", "pick and place, steps to 90%: with neither demonstrations nor a guide")
    for seed in SEEDS:
        table_row(seed, arrival(trained(scratch / f"alone-{seed}", *PICK, f"seed={seed}", "train.steps=15000"), 0.9))


def corrections(scratch):
    def over_topics(run, seed, operator):
        space, cell = ["--ros-args", *private_namespace()], ["--config", "kuka_insert", "ros.lockstep=true"]
        person = [ROOT / "examples/stand_in_operator.py", *space] if operator else ["-c", ""]
        with background(*RL_NODE, "sim", *cell, *space), background(sys.executable, *person):
            own = [f"seed={seed}", "train.steps=1500", "algo.guide=0", "algo.updates_per_step=4", "ros.reset=service"]
            trained(run, *ON_TOPICS, *cell, "ros.steer=steer", *own, *EVERY_500, *space)
        results = evaluate(run, "--checkpoints", "all", "--episodes", 40)["results"]
        return ", ".join(f"{result['success_rate']:.0%}" for result in results)

    table_head("seed", "insertion, no guide, at 500, 1,000, 1,500 steps: alone", "steered", "share steered")
    for seed in SEEDS:
        rates = [over_topics(scratch / f"steered-{seed}-{operator}", seed, operator) for operator in (False, True)]
        shares = [f"{float(row['value']):.0%}" for row in rows(scratch / f"steered-{seed}-True/details.csv")]
        table_row(seed, *rates, ", ".join(shares))


def meta(scratch):
    table_head("seed", "a slow arm, steps to 95%: from nothing", "from a plain run", "from the meta-learnt start")
    for seed in SEEDS:
        learnt = rl_node("meta", "--run-dir", scratch / f"meta-{seed}", f"seed={seed}", "eval.every_steps=0").strip()
        plain = trained(scratch / f"plain-{seed}", f"seed={seed}", "eval.every_steps=0")
        slow, cells = [f"seed={seed}", *WORSE_ARM, *TOLERANT, "algo.updates_per_step=16", *KEEP_ALL], []
        for index, source in enumerate([None, plain, learnt]):
            own = [f"train.init_from={source}", "train.steps=250"] if source else ["train.steps=700"]
            steps = first_good_checkpoint(trained(scratch / f"slow-{seed}-{index}", *slow, *own), WORSE_ARM + TOLERANT)
            before = source and evaluate(source, *WORSE_ARM, *TOLERANT)["success_rate"]
            cells.append(f"{steps} (from {before:.0%})" if source else steps)
        table_row(seed, *cells)


def algorithms(scratch):
    table_head("reach, steps to 95%", *(f"seed {seed}" for seed in SEEDS))
    until = ["train.stop_at_success=0.95", "eval.every_steps=250", "eval.episodes=100"]
    for name, noise in [*((name, "normal") for name in ("sac", "ddpg", "clac", "mirl")), ("ddpg", "parameter")]:
        own = [f"algo.name={name}", f"algo.noise={noise}"]
        runs = [trained(scratch / f"{name}-{noise}-{seed}", *own, *until, f"seed={seed}") for seed in SEEDS]
        table_row(name + ", parameter noise" * (noise != "normal"), *(arrival(run, 0.95) for run in runs))


def skills(scratch):
    table_head("seed", "skills, steps to 90% after the primitives'; success on 200 goals", "with look-ahead")
    for seed in SEEDS:
        first, cells = scratch / f"skills-{seed}-0", []
        for index, more in enumerate([[], ["--look-ahead", "--reach", first / "reach", "--grasp", first / "grasp"]]):
            run = scratch / f"skills-{seed}-{index}"
            rl_node("skills", "--run-dir", run, *more, f"seed={seed}", "train.stop_at_success=0.9", "eval.episodes=100")
            success = evaluate(run, "--episodes", 200)["success_rate"]
            cells.append(f"{arrival(run / 'meta', 0.9, 10)}; {success:.0%}")
        table_row(seed, *cells)
    print("The primitives took", sum(Policy.load(first / name / "last.onnx").card.steps for name in ("reach", "grasp")))


PARTS = {part.__name__: part for part in (demos, no_demos, corrections, meta, algorithms, skills)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](Path(scratch))
