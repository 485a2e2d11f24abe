import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from commands import ROOT, rl_node, wait_for
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from ros_probe import Served
from std_msgs.msg import Bool, Empty, Float64MultiArray, String
from std_srvs.srv import SetBool
from visualization_msgs.msg import MarkerArray

from rl_node import Policy
from rl_node.control.audit import violations
from rl_node.learning.export import export, read_actor
from rl_node.ros.runtime import LATCHED

POLICY = Policy.load("panda_reach")
CONTRACT = POLICY.cell({}).contract
GOAL = [0.4, -0.1, 0.1]


def test_the_arm_gets_to_a_published_goal_and_is_left_at_rest(ros):
    progress = ros.listen(String, "rl_policy/progress", lambda message: json.loads(message.data))
    markers = ros.listen(MarkerArray, "rl_policy/markers", qos=LATCHED)
    diagnostics = ros.listen(
        DiagnosticArray, "/diagnostics", lambda array: {v.key: v.value for v in array.status[0].values}
    )
    served = Served(ros, sim=["sim.shuffle=true"])
    served.assert_quiet()
    start = served.joints[-1]
    assert not served.commands

    assert served.result_of(GOAL)["result"] == "reached"
    served.assert_quiet()
    assert np.linalg.norm(CONTRACT.kinematics.tool(served.joints[-1]) - GOAL) < 0.02
    assert np.abs(served.commands[0] - start).max() < 0.011
    assert not any(violations(CONTRACT.limits, np.array(served.commands)).values())
    assert progress[0]["distance"] > 0.15 > 0.02 > progress[-1]["distance"]
    assert any(array.markers[1].pose.position.x == GOAL[0] for array in markers)
    assert {"rate_hz", "latency_ms", "state_age_ms", "limit_hits", "overruns"} <= set(diagnostics[-1])

    client = [sys.executable, ROOT / "examples/send_goal.py", "0.6", "0", "0.3", "--ros-args", *ros.args]
    assert "reached" in subprocess.check_output(client, text=True, timeout=60)


def test_each_goal_gets_exactly_one_result(ros):
    served = Served(ros)
    assert "out of reach" in served.result_of([2, 0, 0.2])["reason"]
    assert "out of reach" in served.result_of([np.nan, 0, 0.2])["reason"]
    assert "frame 'camera'" in served.result_of(GOAL, frame="camera")["reason"]
    assert not served.commands
    cancel = ros.publisher(Empty, "rl_policy/cancel")
    served.get_moving()
    served.send([0.36, -0.14, 0.06])
    wait_for(lambda: len(served.results) == 4)
    cancel.publish(Empty())
    served.assert_quiet()
    assert not any(violations(CONTRACT.limits, np.array(served.commands)).values())
    served.result_of(GOAL)
    endings = ["refused"] * 3 + ["replaced", "cancelled", "reached"]
    assert [(result["id"], result["result"]) for result in served.results] == list(enumerate(endings, 1))


def test_a_goal_that_takes_too_long_times_out(ros):
    served = Served(ros, "serve.goal_timeout=0.2")
    assert served.result_of(GOAL)["result"] == "timed_out"
    served.assert_quiet()


def test_nothing_moves_before_activation_which_discards_earlier_goals(ros):
    served = Served(ros, autostart=False)
    assert served.result_of(GOAL)["reason"] == "the node is not active"
    assert not ros.change_state("rl_policy", "configure")  # it is configured already, and survives being asked
    assert ros.change_state("rl_policy", "activate")
    served.assert_quiet()
    assert not served.commands
    served.send([0.36, -0.14, 0.06])
    wait_for(lambda: served.commands)
    assert ros.change_state("rl_policy", "deactivate")
    served.assert_quiet()
    assert served.results[-1]["result"] == "stopped"
    assert not any(violations(CONTRACT.limits, np.array(served.commands)).values())


def test_an_estop_holds_until_it_is_released_and_someone_activates(ros):
    served = Served(ros)
    estop = ros.publisher(Bool, "estop")
    served.get_moving()
    estop.publish(Bool(data=True))
    assert "estop" in served.await_status("stopped")
    served.assert_quiet()
    assert np.array_equal(served.commands[-1], served.commands[-2])
    assert served.results[-1]["result"] == "stopped"
    assert not ros.change_state("rl_policy", "activate")
    estop.publish(Bool(data=False))
    assert served.result_of(GOAL)["result"] == "refused"
    assert ros.change_state("rl_policy", "activate")
    assert served.result_of(GOAL)["result"] == "reached"


def test_a_latched_estop_blocks_autostart(ros):
    estop, statuses = ros.node.create_publisher(Bool, "estop", LATCHED), ros.statuses("rl_policy")
    estop.publish(Bool(data=True))
    ros.start("sim")
    ros.start("serve", "panda_reach", "autostart=true")
    wait_for(lambda: statuses and "estop is true" in statuses[-1])
    time.sleep(1)
    assert "active" not in statuses


def test_stale_state_holds_the_arm_and_its_return_starts_nothing(ros):
    served = Served(ros, "safety.speed_share=0.1")
    served.get_moving()
    ros.call(SetBool, "rl_sim/mute", data=True)
    assert "stale state" in served.await_status("stopped")
    ros.call(SetBool, "rl_sim/mute", data=False)
    served.assert_quiet()
    assert np.array_equal(served.commands[-1], served.commands[-2])
    assert served.statuses[-1].startswith("stopped")


def test_a_blocked_arm_is_held_where_it_is(ros):
    served = Served(ros)
    ros.call(SetBool, "rl_sim/block", data=True)
    assert "tracking error" in served.result_of(GOAL)["reason"]
    served.assert_quiet()
    assert served.commands[-1] == pytest.approx(served.joints[-1], abs=1e-3)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_however_the_node_ends_the_arm_comes_to_rest(ros, number):
    served = Served(ros)
    served.get_moving()
    served.process.send_signal(number)
    assert served.process.wait(5) == (-number if number == signal.SIGKILL else 0)
    served.assert_quiet()
    assert served.joints[-1] == pytest.approx(served.commands[-1], abs=1e-3)
    if number != signal.SIGKILL:
        assert np.array_equal(served.commands[-1], served.commands[-2])
        assert not any(violations(CONTRACT.limits, np.array(served.commands)).values())
        assert served.results[-1]["result"] == "stopped"
    served.sim.send_signal(signal.SIGINT)
    assert served.sim.wait(5) == 0


def test_a_policy_that_gives_nan_moves_nothing(ros):
    actor = read_actor(POLICY.content)
    weights, biases = actor.layers[-1]
    broken = actor._replace(layers=[*actor.layers[:-1], (weights, biases * np.nan)])
    Path("nan.onnx").write_bytes(export(broken, POLICY.card, 10, None))
    served = Served(ros, policy="nan.onnx")
    assert "not finite" in served.result_of(GOAL)["reason"]
    assert not served.commands


def test_a_dry_run_publishes_actions_only(ros):
    actions = ros.listen(Float64MultiArray, "rl_policy/action", lambda message: message.data)
    served = Served(ros, "serve.dry_run=true", "serve.goal_timeout=1")
    assert served.result_of(GOAL)["result"] == "timed_out"
    assert np.dot(actions[-1], GOAL - CONTRACT.kinematics.tool(served.joints[-1])) > 0.1
    assert not served.commands


def test_a_new_policy_is_loaded_and_a_bad_one_leaves_the_old_serving(ros):
    def load(name):
        parameter = Parameter("policy", value=name).to_parameter_msg()
        return ros.call(SetParameters, "rl_policy/set_parameters", parameters=[parameter]).results[0]

    rl_node("train", "--run-dir", "untrained", "train.steps=1")
    Path("cut.onnx").write_bytes(POLICY.content[:-9])
    served = Served(ros, "serve.goal_timeout=2", policy="untrained")
    assert served.result_of(GOAL)["result"] == "timed_out"
    assert load("panda_reach").successful
    assert "damaged" in load("cut.onnx").reason
    assert "joints or kinematics differ" in load("kuka_reach").reason
    assert served.result_of(GOAL)["result"] == "reached"


def test_a_policy_for_an_env_id_answers_observations(ros, toy_run):
    actions, statuses = ros.listen(Float64MultiArray, "rl_policy/action"), ros.statuses("rl_policy")
    ros.start("serve", ros_args=["-p", f"policy:={toy_run}", "-p", "autostart:=true"])
    observations, row = ros.publisher(Float64MultiArray, "observation"), np.arange(6) / 10
    wait_for(lambda: "active" in statuses)
    observations.publish(Float64MultiArray(data=row.tolist()))
    policy = Policy.load(toy_run)
    assert list(wait_for(lambda: actions)[0].data) == pytest.approx(policy.act(policy.interface.unflatten(row)))
    observations.publish(Float64MultiArray(data=[1.0]))
    wait_for(lambda: "has 1 values" in statuses[-1])


def test_bad_input_is_refused_before_a_node_starts():
    assert (
        "the nearest is autostart"
        in rl_node("serve", "panda_reach", "--ros-args", "-p", "autostrat:=true", expect=2).stderr
    )
    assert "name a policy" in rl_node("serve", expect=2).stderr
    assert "--ros-args" in rl_node("serve", "panda_reach", "--ros-args", "-r", "__ns:=no slash", expect=2).stderr
