"""Starts rl_sim."""

from pathlib import Path
from runpy import run_path

describe = run_path(str(Path(__file__).with_name("node_action.py")))["describe"]


def generate_launch_description():
    return describe(
        "rl_sim", namespace="/sim", policy="A policy whose scene to build. Default: the one that the settings describe."
    )
