"""What `rl_policy` costs: compute, start-up, memory and CPU, and how soon an arm rests when the node is killed."""

import json
import sys
import tempfile
import time

import gymnasium
import numpy as np
import psutil
import stable_baselines3 as sb3
from common import RL_NODE, ROOT, background, private_namespace, rl_node, table_head, table_row
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from rl_node import Policy
from rl_node.control import Controller, State
from rl_node.ros.runtime import LATCHED, RELIABLE, best_effort, drain, inbox, plain_node, pose_message, to_stamp


def compute(pause):
    """From a state to a limited command (µs), with this pause (s) between steps."""
    policy, rng, times = Policy.load("panda_reach"), np.random.default_rng(0), []
    cell = policy.cell({})
    controller = Controller(cell.contract)
    for _ in range(4 if pause else 200):
        state, goal = State(0.0, cell.draw_start(rng).joints), cell.task.propose_goal(rng, None)
        controller.begin(state)
        for _ in range(50):
            if pause:
                time.sleep(pause)
            start = time.perf_counter()
            controller.watch(state)
            command = controller.command(policy.act(controller.observe(state, goal)))
            times.append(time.perf_counter() - start)
            state = State(0.0, command.joints)
    return "{:.0f} µs, p99 {:.0f} µs".format(*1e6 * np.quantile(times, [0.5, 0.99]))


def await_status(statuses, wanted=""):
    while not any(message.data.startswith(wanted) for message, _ in drain(statuses)):
        time.sleep(0.005)


def start_up(*command):
    """Seconds until another node hears its status, and its memory (MiB) then."""
    samples = []
    for _ in range(5):
        space = private_namespace()
        with plain_node("probe", space) as (node, _):
            statuses, start = inbox(node, String, "rl_policy/status", LATCHED), time.perf_counter()
            with background(*command, "--ros-args", *space) as process:
                await_status(statuses)
                samples.append((time.perf_counter() - start, psutil.Process(process.pid).memory_info().rss / 2**20))
    return "{:.2f} s, {:.0f} MiB".format(*np.median(samples, axis=0))


def idle_then_killed(rate):
    space = private_namespace()
    with (
        background(*RL_NODE, "sim", f"sim.state_rate={rate}", "--ros-args", *space),
        background(*RL_NODE, "serve", "panda_reach", "autostart=true", "--ros-args", *space) as server,
        plain_node("probe", space) as (node, _),
    ):
        goals = node.create_publisher(PoseStamped, "goal", RELIABLE)
        await_status(inbox(node, String, "rl_policy/status", LATCHED), "active")
        load = psutil.Process(server.pid).cpu_percent(10)
        states = inbox(node, JointState, "joint_states", best_effort(5000))
        goals.publish(pose_message(np.array([0.64, 0.14, 0.34]), "", to_stamp(0)))
        time.sleep(0.4)
        server.kill()
        killed = time.monotonic()
        time.sleep(0.6)
        moving = [arrived for message, arrived in drain(states) if np.abs(message.velocity).max() > 0.01]
    return f"{load:.1f}% of a core", f"{1e3 * (moving[-1] - killed):.0f} ms"


def main():
    table_head("measure", "result")
    table_row("state to command, back to back", compute(0))
    table_row("state to command, at 20 Hz with cold caches", compute(0.05))
    table_row("start-up and memory of `rl_policy`", start_up(*RL_NODE, "serve", "panda_reach"))
    with tempfile.TemporaryDirectory() as folder:
        env = gymnasium.make("rl_node/PandaReach-v0")
        sb3.SAC("MultiInputPolicy", env, policy_kwargs={"net_arch": [64, 64]}).save(f"{folder}/model")
        table_row(
            "those of a node that calls SB3's `predict`",
            start_up(sys.executable, ROOT / "benchmarks/sb3_node.py", f"{folder}/model"),
        )
    for rate in (100, 1000):
        load, rest = idle_then_killed(rate)
        report = json.loads(rl_node("sil", "panda_reach", "--json", "sil.goals=15", f"sim.state_rate={rate}"))
        table_row(f"idle, with joint states at {rate} Hz", load)
        table_row("commands then", f"{report['rate_hz']} Hz, 99% within {report['period_error_p99_ms']} ms")
        table_row("from SIGKILL in mid-motion until every joint is under 0.01 rad/s", rest)


if __name__ == "__main__":
    main()
