"""Time to a working policy: rl_node, SB3 and SBX on the same envs, cores and evaluation goals.

    python benchmarks/race.py [WORK ...] [--seeds 5] [--ablate]

Each time is a whole process's, from its start until 100 episodes first show the threshold. Results are kept in
--results as they come, so the same command goes on where it stopped. Needs sbx-rl, panda-gym and matplotlib.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from common import RL_NODE, ROOT, table_head, table_row


class Work(NamedTuple):
    ours: list[str]
    peers_env: str
    knowledge: bool
    threshold: float = 0.9
    every: int = 2500  # steps between evaluations
    target_steps: int = 25_000
    patience: int = 5  # times our time, after which a peer is stopped


def panda_gym(name, **more):
    return Work([f"env.id=panda_gym:{name}"], f"panda_gym:{name}", False, **more)


def hinted(name):
    return Work([f"env.id=hinted_panda:Hinted{name}"], f"panda_gym:{name}", True, 0.9, 1250, 7500, 10)


def preset(name):
    return Work(["--config", name], f"rl_node:rl_node/{name.title().replace('_', '')}-v0", True)


WORKS = {
    "PandaReach": panda_gym("PandaReach-v3", threshold=0.95, every=250, target_steps=1500, patience=20),
    "PandaPush+hints": hinted("PandaPush-v3"),
    "PandaPickAndPlace+hints": hinted("PandaPickAndPlace-v3"),
    **{name: preset(name) for name in ("panda_push", "panda_pick_place", "kuka_push", "kuka_insert")},
    "PandaPush": panda_gym("PandaPush-v3", every=5000, target_steps=40_000),
}
PEERS = {"SB3": "stable_baselines3", "SBX": "sbx"}
ABLATIONS = [
    "features=false",
    "mirror=false",
    "guide=0",
    "filter=false",
    "focus=0",
    "backup=standard",
    "approach=false",
]
OURS = re.compile(r"evaluation at (\d+) steps: success (\d+)%")
THEIRS = re.compile(r'\{"steps": (\d+), "success_rate": ([\d.]+)')


def curve(command, pattern, scale, limit):
    """[seconds, steps, success] at each evaluation that the process prints, within `limit` seconds."""
    start, points = time.perf_counter(), []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        timer = threading.Timer(limit, process.kill)
        timer.start()
        for line in process.stdout:
            if found := pattern.search(line):
                points.append([round(time.perf_counter() - start, 2), int(found[1]), float(found[2]) / scale])
        timer.cancel()
    if process.returncode > 0:
        sys.exit(f"{command} failed: {line}")
    return {"points": points, "seconds": round(time.perf_counter() - start, 2)}


def run_ours(work, seed, *more):
    with tempfile.TemporaryDirectory() as folder:
        settings = [f"seed={seed}", f"train.stop_at_success={work.threshold}", f"train.steps={2 * work.target_steps}"]
        settings += [f"eval.every_steps={work.every}", "eval.episodes=100", *more]
        return curve([*RL_NODE, "train", "--run-dir", folder, *work.ours, *settings], OURS, 100, 3600)


def run_peer(work, library, style, limit):
    arguments = map(str, (library, style, work.peers_env, work.threshold, work.every, 0))
    return curve([sys.executable, str(ROOT / "benchmarks/peer.py"), *arguments], THEIRS, 1, limit)


def arrival(result, work):
    """Seconds and steps at the threshold; infinite if it was not reached."""
    return next(((s, n) for s, n, rate in result["points"] if rate >= work.threshold), (float("inf"),) * 2)


class Race:
    def __init__(self, path, seeds, limit):
        self._path, self._seeds, self._limit = path, seeds, limit
        self._results = json.loads(path.read_text()) if path.exists() else {}

    def _once(self, key, run, *arguments):
        if key not in self._results:
            self._results[key] = run(*arguments)
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_text(json.dumps(self._results))
        return self._results[key]

    def ours(self, name, *more, seeds=None):
        keys = {seed: " ".join([name, "rl_node", str(seed), *more]) for seed in range(seeds or self._seeds)}
        return [self._once(key, run_ours, WORKS[name], seed, *more) for seed, key in keys.items()]

    def _peer(self, name, peer, style):
        """A peer takes no hints, so one run of it serves every work on its env."""
        names = [other for other, work in WORKS.items() if work.peers_env == WORKS[name].peers_env]
        limit = max(WORKS[n].patience * median(arrival(run, WORKS[n])[0] for run in self.ours(n)) for n in names)
        work = WORKS[names[-1]]
        return self._once(f"{names[-1]} {peer} {style}", run_peer, work, PEERS[peer], style, min(limit, self._limit))

    def peer(self, name, peer):
        """With whichever settings got it there sooner on reach."""
        reach = WORKS["PandaReach"]
        style = min(("zoo-reach", "ours"), key=lambda style: arrival(self._peer("PandaReach", peer, style), reach))
        return self._peer(name, peer, style)


def describe_peer(result, work, our_seconds):
    seconds, steps = arrival(result, work)
    if steps < float("inf"):
        return f"{seconds:.1f} s, {steps:,} steps ({seconds / our_seconds:.1f}x)"
    then = "{2:.0%} at {1:,} steps".format(*result["points"][-1]) if result["points"] else "no evaluation"
    return f"not there yet at {result['seconds']:.0f} s: {then}"


def without(race, name, change, seeds):
    if change in (["approach=false"] if WORKS[name].knowledge else ["features=false", "mirror=false"]):
        return "unused"
    runs = race.ours(name, *[f"algo.{change}"] * bool(change), seeds=seeds)
    steps = median(arrival(run, WORKS[name])[1] for run in runs)
    return f"{steps:,.0f}" if steps < float("inf") else "{2:.0%} at {1:,}".format(*runs[-1]["points"][-1])


def plot(race, names, peers, path):
    from matplotlib.figure import Figure

    columns = min(len(names), 4)
    figure = Figure((3 * columns, 2.5 * -(-len(names) // columns)), layout="constrained")
    for index, name in enumerate(names):
        axes = figure.add_subplot(-(-len(names) // columns), columns, index + 1, title=name, xlabel="seconds")
        lines = [("rl_node", run) for run in race.ours(name)] + [(peer, race.peer(name, peer)) for peer in peers]
        for who, run in lines:
            seconds, _, rates = zip([0, 0, 0], *run["points"], strict=True)
            axes.plot(seconds, rates, ".-", label=who, color=f"C{['rl_node', *PEERS].index(who)}", linewidth=1)
        axes.axhline(WORKS[name].threshold, color="grey", linestyle=":")
        axes.set(ylim=(-0.03, 1.03), ylabel="success" if index % columns == 0 else "")
    handles = dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True))
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("works", nargs="*", metavar="WORK", help=", ".join(WORKS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--peers", nargs="*", default=list(PEERS), choices=PEERS)
    parser.add_argument("--ablate", type=int, nargs="?", const=3, metavar="SEEDS", help="also leave out each mechanism")
    parser.add_argument("--limit", type=float, default=3600, help="seconds after which any peer is stopped")
    parser.add_argument("--results", type=Path, default=Path("runs/race.json"))
    given = parser.parse_args()
    race, names = Race(given.results, given.seeds, given.limit), given.works or list(WORKS)

    table_head("work", "task knowledge", "threshold", "steps: median, worst", "rl_node", *given.peers)
    for name in names:
        work = WORKS[name]
        seconds, steps = zip(*(arrival(run, work) for run in race.ours(name)), strict=True)
        peers = (describe_peer(race.peer(name, peer), work, median(seconds)) for peer in given.peers)
        ours = (f"{median(steps):,.0f}, {max(steps):,.0f}", f"{median(seconds):.1f} s")
        table_row(name, "yes" if work.knowledge else "no", f"{work.threshold:.0%}", *ours, *peers)
    plot(race, names, given.peers, given.results.with_suffix(".png"))
    if given.ablate:
        table_head("left out (median steps)", *names)
        for change in ["", *ABLATIONS]:
            table_row(change or "nothing", *(without(race, name, change, given.ablate) for name in names))


if __name__ == "__main__":
    main()
