import dataclasses
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from commands import ROOT, TOY, contents, outcome, rl_node, rows
from hypothesis import given, settings
from hypothesis import strategies as st

import rl_node as package
from rl_node.config import parse_overrides
from rl_node.runs.checkpoints import read_checkpoint, write_checkpoint
from rl_node.runs.folder import verify

TRAIN = ["train", "--run-dir", "run", *TOY]
DAMAGE = {
    "flip": lambda content, at: content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :],
    "cut": lambda content, at: content[:at],
    "empty": lambda content, at: b"",
    "delete": None,
}


def damage(path, kind, share=0.5):
    if content := DAMAGE[kind]:
        path.write_bytes(content(path.read_bytes(), int(share * path.stat().st_size)))
    else:
        path.unlink()


def resume(folder, steps):
    return package.train(parse_overrides([*TOY, f"train.steps={steps}"]), run_dir=folder).run_dir


@pytest.fixture(scope="module")
def longer(toy_run, tmp_path_factory):
    return outcome(resume(shutil.copytree(toy_run, tmp_path_factory.mktemp("longer") / "run"), 640))


@settings(max_examples=20)
@given(data=st.data(), kind=st.sampled_from(sorted(DAMAGE)), share=st.floats(0, 0.999))
def test_any_damage_is_reported_or_harmless_and_never_learnt_from(toy_run, longer, data, kind, share):
    run = shutil.copytree(toy_run, Path(tempfile.mkdtemp(dir=".")) / "run")
    name = data.draw(
        st.sampled_from(sorted(path.relative_to(run) for path in contents(run) if "200" not in path.parts))
    )
    damage(run / name, kind, share)
    before = contents(run)
    try:
        reported = verify(run).problems
    except package.Refused as refusal:
        assert "format" in str(refusal)
        return
    assert contents(run) == before
    after = outcome(resume(run, 640))
    if name.parts[0] == "replay":
        assert reported
        assert all(row in longer["episodes.csv"] for row in after["episodes.csv"] if int(row["steps"]) <= 600)
    elif name.name == "journal.log":
        assert reported
        assert (after["learner"], after["policy.onnx"]) == (longer["learner"], longer["policy.onnx"])
    else:
        assert after == longer
        assert reported or name.suffix not in (".onnx", ".safetensors", ".json")


def test_a_damaged_checkpoint_is_set_aside_and_the_next_newest_used(run, toy_run):
    damage(run / "checkpoints/600/learner.safetensors", "cut")
    assert "checkpoints/600 is damaged" in rl_node("verify", run, expect=1).stdout
    said = rl_node(*TRAIN).stderr
    assert "learner.safetensors does not match its checksum; set aside as damaged/1-checkpoints-600" in said
    assert "from the checkpoint at 400 steps" in said
    assert (run / "damaged/1-checkpoints-600/learner.safetensors").exists()
    assert outcome(run) == outcome(toy_run)
    rl_node("verify", run)


def test_non_finite_weights_are_damage_even_with_a_good_checksum(run):
    checkpoint = read_checkpoint(run / "checkpoints/600")
    poisoned = checkpoint.learner | {"actor": checkpoint.learner["actor"] * np.nan}
    write_checkpoint(run / "checkpoints/600", dataclasses.replace(checkpoint, learner=poisoned))
    assert verify(run).problems == ["checkpoints/600 is damaged: it holds non-finite weights"]


def test_with_no_checkpoint_left_the_log_is_learnt_again(run, toy_run):
    shutil.rmtree(run / "checkpoints")
    assert "learning again from the episode log" in rl_node(*TRAIN).stderr
    assert outcome(run) == outcome(toy_run)
    assert contents(run / "replay").popitem()[1] == contents(toy_run / "replay").popitem()[1]


def test_a_worse_policy_never_replaces_the_best_after_a_resume(run):
    best = (run / "policy.onnx").read_bytes()
    rl_node(*TRAIN, "train.steps=800", "algo.learning_rate=0.1", "algo.gamma=0")
    evaluations = [float(row["return_mean"]) for row in rows(run / "evaluations.csv")]
    assert evaluations[-1] < max(evaluations)
    assert (run / "policy.onnx").read_bytes() == best


def test_damage_in_the_log_costs_only_the_episode_that_it_touches(run):
    damage(run / "replay/000000000.log", "flip")
    assert "1 of 30 episodes are lost" in rl_node(*TRAIN, "train.steps=640").stderr
    assert len(rows(run / "episodes.csv")) == 31


def test_an_edit_of_config_yaml_changes_nothing_and_is_kept(run, longer):
    edited = (run / "config.yaml").read_text().replace("learning_rate: 0.001", "learning_rate: 0.5")
    (run / "config.yaml").write_text(edited)
    assert "config.yaml differs" in rl_node(*TRAIN, "train.steps=640").stderr
    assert outcome(run) == longer
    assert (run / "damaged/1-config.yaml").read_text() == edited


def test_a_torn_tail_is_dropped(run, longer):
    with (run / "replay/000000000.log").open("r+b") as log:
        start = log.read(500)
        log.seek(0, 2)
        log.write(start)
    assert "torn" in rl_node(*TRAIN, "train.steps=640").stderr
    assert outcome(run) == longer
    assert not verify(run).problems


@pytest.mark.parametrize("name", ["run.json", "checkpoints/600/manifest.json"])
def test_a_newer_format_is_refused_untouched(run, name):
    (run / name).write_text((run / name).read_text().replace('"format": 3', '"format": 4'))
    before = contents(run)
    for command in ([*TRAIN, "train.steps=700"], ["verify", run]):
        assert "format 4" in rl_node(*command, expect=2).stderr
    assert contents(run) == before


@pytest.mark.parametrize("sample", sorted((ROOT / "test/formats").iterdir()), ids=lambda path: path.name)
def test_a_run_in_each_format_opens_whole_and_trains_on(sample):
    run = shutil.copytree(sample, Path("run"))
    assert not verify(run).problems
    assert package.train({"train.steps": 250}, run_dir=run).steps == 250
    assert rows(run / "episodes.csv")[:4] == rows(sample / "episodes.csv")
    assert package.evaluate(sample, episodes=1).episodes == 1
