import subprocess
import sys
from pathlib import Path

import pytest
from commands import ROOT, rl_node
from hypothesis import given
from hypothesis import strategies as st

import rl_node as package
from rl_node.cli.request import Request
from rl_node.config import Settings, read_configs, resolve
from rl_node.config.reference import reference
from rl_node.config.shipped import MODELS, PRESETS, shipped
from rl_node.errors import Refused

CLEAN = "algo:\n  name: td3\n  learning_rate: 0.0003\n  net_arch: [32, 16]\ntrain:\n  steps: 10000\n"


def load(content, node="rl_train"):
    Path("settings.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return resolve(read_configs(["settings.yaml"], node))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.upper().replace("TD3", "Td3"),
        CLEAN.replace("0.0003", "3e-4").replace("10000", "1.0e4"),
        CLEAN.replace("10000", "10_000").replace("[32, 16]", "\n    - 32\n    - '16'"),
        CLEAN.replace("10000", "010000") + "eval:\n",
        "algo.name: td3\nalgo.learning_rate: 3E-4\nalgo.net_arch: 32, 16\ntrain: {steps: 10000, minutes: ~}",
        "/**:\n  ros__parameters:\n" + "".join(f"    {line}\n" for line in CLEAN.splitlines()),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(content):
    settings = load(content)
    assert settings == load(CLEAN)
    assert (settings.algo.learning_rate, settings.algo.net_arch, settings.train.steps) == (3e-4, [32, 16], 10_000)


def test_a_params_file_gives_each_node_its_own_values():
    text = "/**:\n  ros__parameters: {seed: 1}\n/cell/rl_sim:\n  ros__parameters: {seed: 2}\n"
    assert (load(text, "rl_train").seed, load(text, "rl_sim").seed) == (1, 2)


def test_the_command_line_overrides_files_which_override_the_preset():
    Path("mine.yaml").write_text("seed: 3\ntrain: {steps: 77}")
    settings = resolve(Request("rl_train", ["seed:=4"], ["kuka_reach", "mine.yaml"], None).given)
    assert (settings.seed, settings.train.steps, settings.robot.name) == (4, 77, "kuka_iiwa")


def test_the_preset_follows_the_task():
    assert resolve({"task.name": "push", "robot.name": "kuka_iiwa"}) == resolve(read_configs(["kuka_push"], ""))


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("algo: {learning_rte: 1}", "'algo.learning_rte'; the nearest is algo.learning_rate"),
        ("steps: 5", "the nearest is train.steps"),
        ("train: {steps: many}", "train.steps='many': Input should be a valid integer"),
        ("train: {steps: 1.5}", "train.steps"),
        ("train: {stop_at_success: 95}", "less than or equal to 1"),
        ("algo: {name: ppo}", "on-policy training and recurrent policies are not supported"),
        ("algo: {learning_rate: nan}", "finite"),
        ("algo: {learning_rate: '0,001'}", "valid number"),
        ("safety: {workspace: [1, 0, 0, 0, 1, 1]}", "lowest corner"),
        ("ros: {goal: my goal}", "a ROS name"),
        ("seed: 1\nSeed: 2", "line 2: seed is given twice"),
        ("train:\n\tsteps: 1", "line 2"),
        ("", "holds no settings"),
        ("- seed", "key: value"),
        ("a: &a [*a]", "nested"),
        ("[" * 5000, "nested"),
        ("#" * 300_000, "larger than"),
        (b"seed: \xff", "settings.yaml"),
        ("env: {id: Pendulum-v1}\nrobot: {backend: ros}", "cannot be combined"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_its_cause(content, complaint):
    with pytest.raises(Refused) as refusal:
        load(content)
    assert complaint in str(refusal.value)


@given(
    st.sampled_from(sorted(Settings().flat())),
    st.text(max_size=8) | st.floats() | st.booleans() | st.lists(st.integers()),
)
def test_any_value_is_either_taken_whole_or_refused_by_its_key(key, value):
    try:
        settings = resolve({key: value})
    except Refused as refusal:
        assert key in str(refusal)
    else:
        assert resolve(settings.flat()) == settings


def test_a_refusal_comes_before_anything_is_written():
    assert "train.steps" in rl_node("train", "train.step=5", expect=2).stderr
    assert "cannot put its tool" in rl_node("train", "task.goal_region=1,0,0.1,2,0,0.2", expect=2).stderr
    assert not list(Path().iterdir())


def test_no_shipped_file_starts_an_arm_or_stops_a_run_early():
    for name in shipped(PRESETS):
        assert not {"autostart", "train.stop_at_success"} & set(read_configs([name], ""))


def test_every_preset_has_an_id_and_a_model():
    assert set(package.PRESETS) == set(shipped(("config/*.yaml",))) == set(shipped(MODELS))


def test_the_reference_is_the_schemas():
    assert (ROOT / "docs/settings.md").read_text() == reference()


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        ("import rl_node.cli.main", {"torch", "rclpy", "pybullet", "onnxruntime", "pydantic"}),
        ("import rl_node; rl_node.Policy.load('panda_reach').cell({})", {"torch", "rclpy", "pybullet"}),
    ],
)
def test_imports_stay_light(code, heavy):
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True)
    assert not heavy & set(loaded.split())
