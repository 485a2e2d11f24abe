"""Runs rl_policy against a simulator, and fails if the policy does."""

from pathlib import Path
from runpy import run_path

describe = run_path(str(Path(__file__).with_name("node_action.py")))["describe"]


def generate_launch_description():
    return describe("rl_sil", policy="A policy file, a run folder or a shipped name.")
