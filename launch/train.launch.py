"""Starts rl_train. In simulation, a trainer that crashes is started again, and resumes."""

from pathlib import Path
from runpy import run_path

describe = run_path(str(Path(__file__).with_name("node_action.py")))["describe"]


def generate_launch_description():
    return describe("rl_train", restarts=5, run_dir="The run folder. Default: one named after the settings.")
