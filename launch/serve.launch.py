"""Starts rl_policy, which moves nothing until it is activated."""

from pathlib import Path
from runpy import run_path

describe = run_path(str(Path(__file__).with_name("node_action.py")))["describe"]


def generate_launch_description():
    return describe("rl_policy", policy="A policy file, a run folder or a shipped name.")
