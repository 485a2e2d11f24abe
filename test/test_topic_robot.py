import json
import signal
import threading
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from commands import children, is_running, rl_node, rows, wait_for
from geometry_msgs.msg import PoseStamped
from ros_probe import PANDA
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String
from std_srvs.srv import Trigger

from rl_node import Policy, Stopped
from rl_node.control import State
from rl_node.control.audit import violations
from rl_node.ros.runtime import pose_message, to_stamp
from rl_node.runs.episode_log import EpisodeLog

CONTRACT = Policy.load("panda_reach").cell({}).contract
HOME = CONTRACT.joints_for(np.array([0.5, 0, 0.2]))
LOCKSTEP = {"ros.lockstep": True}
FAST = ["robot.backend=ros", "ros.lockstep=true", "algo.updates_per_step=0.2"]


def topic_env(ros, name="PandaReach", **settings):
    settings = {"robot.backend": "ros", "autostart": True} | settings
    return ros.enter_context(gymnasium.make(f"rl_node/{name}-v0", ros_args=ros.args, **settings))


def observed(env):
    """What the env makes of the topics, with no motion."""
    robot = env.unwrapped.robot
    robot.activate()
    return env.unwrapped.controller.observe(robot.link.take_over(), np.zeros(3))["observation"]


def test_a_script_publishes_nothing_until_it_activates(ros):
    commands = ros.commands()
    ros.start("sim", "ros.lockstep=true")
    env = topic_env(ros, autostart=False, **LOCKSTEP)
    resetting = threading.Thread(target=env.reset)
    resetting.start()
    time.sleep(2)
    assert not commands
    wait_for(lambda: ros.change_state("rl_env", "activate"))
    resetting.join(30)
    assert commands


@pytest.mark.parametrize("controller", ["trajectory", "position"])
def test_lockstep_plays_the_simulators_episode_whatever_the_agents_delays(ros, controller):
    ros.start("sim", "ros.lockstep=true", "sim.shuffle=true")
    actions = np.random.default_rng(0).uniform(-1, 1, (20, 3))

    def tool_path(env, delays):
        path = [env.reset(seed=3)[0]["achieved_goal"]]
        for action, delay in zip(actions, delays, strict=True):
            time.sleep(delay)
            path.append(env.step(action)[0]["achieved_goal"])
        return np.array(path)

    with gymnasium.make("rl_node/PandaReach-v0") as simulated:
        expected = tool_path(simulated, [0] * 20)
    env = topic_env(ros, **LOCKSTEP, **{"ros.controller": controller})
    assert tool_path(env, [0, 0.02, 0, 0.4] * 5) == pytest.approx(expected, abs=1e-3)


def test_fifty_resets_in_mid_motion_each_end_at_home_within_the_limits(ros):
    commands = ros.commands()
    ros.start("sim", "ros.lockstep=true")
    env, rng = topic_env(ros, **LOCKSTEP), np.random.default_rng(0)
    for seed in range(50):
        _, info = env.reset(seed=seed)
        home = env.unwrapped.cell.draw_start(gymnasium.utils.seeding.np_random(seed)[0]).joints
        assert info["state"][1:8] == pytest.approx(home, abs=0.004)
        assert env.step(np.zeros(3))[4]["command"] == pytest.approx(home, abs=0.002)
        for action in [rng.uniform(-1, 1, 3)] * 5:
            env.step(action)
    assert not any(violations(CONTRACT.limits, np.array(commands)).values())


def test_a_reset_goes_up_first_and_slowly_and_can_be_aborted(ros):
    commands = ros.commands()
    ros.start("sim")
    env = topic_env(ros, **{"task.start_region": [0.65, 0.15, 0.05, 0.65, 0.15, 0.05]})
    resetting = threading.Thread(target=env.reset)
    resetting.start()
    wait_for(lambda: len(commands) > 10)
    assert ros.change_state("rl_env", "deactivate")
    time.sleep(0.3)
    tools = CONTRACT.kinematics.tool(np.array(commands))
    time.sleep(0.5)
    assert len(commands) == len(tools)
    assert tools[6] - tools[0] == pytest.approx([0, 0, 0.04], abs=0.008)
    assert np.linalg.norm(np.diff(tools, axis=0), axis=1).max() * 20 < 0.16
    assert ros.change_state("rl_env", "activate")
    resetting.join(30)
    assert CONTRACT.kinematics.tool(commands[-1]) == pytest.approx([0.65, 0.15, 0.05], abs=0.002)


def test_a_step_returns_a_state_measured_after_its_command(ros):
    ros.start("sim", "sim.latency=0.2")
    env = topic_env(ros, **{"robot.state_timeout": 0.6})
    env.reset(seed=0)
    for _ in range(3):
        before = time.time()
        assert env.step(np.ones(3))[4]["state"][0] > before


def test_a_late_step_ends_the_episode_and_sends_nothing(ros):
    commands = ros.commands()
    ros.start("sim")
    env = topic_env(ros)
    env.reset(seed=0)
    env.step(np.ones(3))
    time.sleep(0.5)
    count = len(commands)
    *_, truncated, info = env.step(np.ones(3))
    time.sleep(0.2)
    assert (truncated, info["late"], len(commands)) == (True, True, count)
    env.reset(seed=0)


def test_closing_after_a_pause_sends_nothing_to_an_arm_that_others_may_have_moved(ros):
    commands = ros.commands()
    ros.start("sim")
    env = topic_env(ros)
    env.reset(seed=0)
    for _ in range(4):
        env.step(np.ones(3))
    time.sleep(1)
    count = len(commands)
    env.close()
    time.sleep(0.2)
    assert len(commands) == count


def test_a_forward_controller_gets_small_steps(ros):
    commands = ros.listen(Float64MultiArray, "forward_position_controller/commands", lambda message: message.data)
    ros.start("sim")
    env = topic_env(ros, **{"ros.controller": "position"})
    env.reset(seed=0)
    for _ in range(8):
        env.step(np.array([0, 1, 0]))
    env.close()
    assert (np.abs(np.diff(commands, axis=0)) <= CONTRACT.limits.max_step / 5 + 1e-9).all()
    assert not any(violations(CONTRACT.limits, np.array(commands), parts=5).values())


def test_a_clock_that_jumps_back_ends_the_episode_and_one_that_freezes_stops_the_arm(ros):
    sim = ros.start("sim", "use_sim_time=true")
    env = topic_env(ros, use_sim_time=True)
    env.reset(seed=0)
    ros.node.create_client(Trigger, "rl_sim/restart").wait_for_service(10)
    restart = threading.Thread(target=ros.call, args=(Trigger, "rl_sim/restart"))
    restart.start()
    while not (step := env.step(np.zeros(3)))[3]:
        pass
    restart.join()
    assert step[4]["ending"] == "the clock jumped back"
    assert env.reset(seed=1)[1]["state"][0] < 10
    sim.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(Stopped, match="stale state"):
            for _ in range(10):
                env.step(np.zeros(3))
    finally:
        sim.send_signal(signal.SIGCONT)


def test_joints_are_matched_by_name_across_messages_and_a_quarter_turn_is_read_as_one(ros):
    arm = dict(reversed([*zip(PANDA, HOME, strict=True), ("conveyor", np.nan)]))
    ros.pose_as_driver({"parts": [arm, {"panda_finger_joint1": 0.03}]})
    ros.commands()
    ros.listen(Float64MultiArray, "gripper_controller/commands")
    pose, poses = (
        np.array([0.5, 0.1, 0.02, 0, 0, 0.5**0.5, 0.5**0.5]),
        ros.node.create_publisher(PoseStamped, "object_pose", 1),
    )
    frame = ["panda_link0"]
    ros.node.create_timer(0.02, lambda: poses.publish(pose_message(pose, frame[0], to_stamp(time.time()))))
    env = topic_env(ros, "PandaPickPlace")
    with gymnasium.make("rl_node/PandaPickPlace-v0") as simulated:
        direct = simulated.unwrapped
        simulated.reset()
        direct.robot.pose_as(State(0.0, HOME, 0.03, pose))
        direct.controller.begin(direct.robot.state())
        expected = direct.controller.observe(direct.robot.state(), np.zeros(3))["observation"]
    assert observed(env) == pytest.approx(expected, abs=1e-6)
    assert expected[-3:] == pytest.approx([0, 1, 0], abs=1e-6)

    link = env.unwrapped.robot.link
    frame[0] = "camera"
    time.sleep(0.1)
    with pytest.raises(Stopped, match="frame 'camera'"):
        link.read()
    frame[0], arm["panda_joint4"] = "panda_link0", np.nan
    time.sleep(0.1)
    with pytest.raises(Stopped, match="non-finite value for panda_joint4"):
        link.read()


def test_a_hold_keeps_the_grip(ros):
    grips = ros.listen(Float64MultiArray, "gripper_controller/commands", lambda message: message.data[0])
    ros.start("sim", "--config", "panda_pick_place", "ros.lockstep=true")
    env = topic_env(ros, "PandaPickPlace", **LOCKSTEP)
    env.reset(seed=0)
    for _ in range(5):
        env.step(np.array([0, 0, 1, -1]))
    with pytest.raises(Stopped, match="not finite"):
        env.step(np.full(4, np.inf))
    time.sleep(0.2)
    assert grips == [0.04, 0.0]


def test_a_reset_calls_the_users_service(ros):
    ros.start("sim", "--config", "panda_push", "ros.lockstep=true")
    env = topic_env(ros, "PandaPush", **LOCKSTEP, **{"ros.reset": "service"})
    first, second = (env.reset(seed=0)[0]["achieved_goal"] for _ in range(2))
    assert np.linalg.norm(first - second) > 0.01


def test_a_reset_waits_for_the_operator(ros):
    statuses = ros.statuses("rl_env")
    ros.start("sim", "ros.lockstep=true")
    resetting = threading.Thread(target=topic_env(ros, **LOCKSTEP, **{"ros.reset": "operator"}).reset)
    resetting.start()
    wait_for(lambda: statuses and "operator" in statuses[-1])
    resetting.join(0.5)
    assert resetting.is_alive()
    ros.call(Trigger, "rl_env/proceed")
    resetting.join(10)
    assert not resetting.is_alive()


def test_eval_runs_on_topics(ros):
    ros.start("sim", "ros.lockstep=true")
    done = rl_node("eval", "panda_reach", *FAST, "autostart=true", "--episodes", 5, "--json", "--ros-args", *ros.args)
    assert json.loads(done.stdout)["success_rate"] == 1


def test_training_on_topics_pauses_loses_no_episode_and_never_restarts_by_itself(ros):
    commands, statuses = ros.commands(), ros.statuses("rl_train")
    sim = ros.start("sim", "ros.lockstep=true")
    trainer = ros.start("train", "--run-dir", "run", *FAST, "autostart=true", "train.steps=1e6")
    wait_for(lambda: len(rows("run/episodes.csv")) >= 3)

    sim.terminate()
    wait_for(lambda: statuses and statuses[-1].startswith("stopped"))
    ros.start("sim", "ros.lockstep=true")
    time.sleep(0.3)
    count, logged = len(commands), len(rows("run/episodes.csv"))
    time.sleep(2.5)
    assert len(commands) == count
    wait_for(lambda: ros.change_state("rl_train", "activate"))
    wait_for(lambda: len(rows("run/episodes.csv")) > logged + 1)

    workers = children(trainer)
    trainer.kill()
    wait_for(lambda: not any(map(is_running, workers)), 5)
    finished = rows("run/episodes.csv")
    assert "robot.backend=ros" in rl_node("train", "--run-dir", "run", expect=2).stderr
    resumed = ros.start(
        "train", "--run-dir", "run", "robot.backend=ros", f"train.steps={int(finished[-1]['steps']) + 100}"
    )
    wait_for(lambda: "waiting to be activated" in resumed.output())
    wait_for(lambda: ros.change_state("rl_train", "activate"))
    assert resumed.wait(60) == 0
    assert rows("run/episodes.csv")[: len(finished)] == finished
    assert not rows("run/evaluations.csv")


def test_slow_updates_do_not_hold_up_an_arm_in_real_time(ros):
    ros.start("sim")
    slow = ["algo.net_arch=[512,512]", "algo.batch_size=4096", "algo.learning_starts=0", "checkpoint.every_steps=10"]
    trainer = ros.start(
        "train",
        "--run-dir",
        "run",
        "robot.backend=ros",
        "autostart=true",
        "task.episode_steps=20",
        *slow,
        "algo.updates_per_step=100",
    )
    wait_for(lambda: len(rows("run/episodes.csv")) >= 4, 90)
    trainer.terminate()
    assert trainer.wait(10) == 0
    for episode in EpisodeLog(Path("run")).episodes():
        assert (episode.steps, episode.ending) == (20, "")  # no step was late, with 2000 updates owed for each episode


def test_simulated_training_shows_itself_on_private_topics(ros):
    states, progress = ros.listen(JointState, "rl_train/joint_states"), ros.listen(String, "rl_train/progress")
    Path("params.yaml").write_text("/**:\n  ros__parameters:\n    run_dir: run\n    algo: {net_arch: [16, 16]}\n")
    trainer = ros.start(
        "train", ros_args=["--params-file", "params.yaml", "-p", "train.steps:=1e6", "-p", "algo.tau:=1"]
    )
    assert json.loads(wait_for(lambda: progress)[0].data)["steps"] % 500 == 0
    assert states[0].name == PANDA
    assert not ros.node.count_publishers("joint_states")
    assert ros.change_state("rl_train", "deactivate")
    time.sleep(1)
    count = len(rows("run/episodes.csv"))
    time.sleep(1)
    assert len(rows("run/episodes.csv")) == count
    trainer.send_signal(signal.SIGINT)
    assert trainer.wait(5) == 0
    assert Policy.load("run").card.settings["algo.net_arch"] == [16, 16]
