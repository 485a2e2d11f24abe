"""The command line's entry points."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rl_node.cli import arm, exchange, judging, training
from rl_node.cli.options import FOUND_WANTING
from rl_node.errors import Refused, RlNodeError
from rl_node.logs import log_to_terminal

INTERRUPTED = 130

app = typer.Typer(
    help="Teach an arm a task by reinforcement learning, and run the result over ROS 2. "
    "Settings are KEY=VALUE pairs (see `rl_node settings`); ROS arguments follow --ros-args.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (training, judging, arm, exchange):
    app.registered_commands += group.app.registered_commands


@app.command()
def settings() -> None:
    """List every setting, with its default and its valid values."""
    from rl_node.config.reference import reference

    print(reference(), end="")


@app.command()
def demo(gif: Annotated[Path, typer.Option(help="Where the clip goes.")] = Path("runs/demo.gif")) -> None:
    """Train panda_reach from scratch, serve it to a simulated arm over DDS, and write a GIF."""
    from rl_node.cli.demo import run_demo

    raise typer.Exit(0 if run_demo(gif) else FOUND_WANTING)


def main(*command: str) -> None:
    """With a command, this is one of the ROS executables, which always run their node."""
    arguments, ros_args = [*command], list[str]() if command else None
    current = arguments
    for argument in sys.argv[1:]:
        if argument == "--ros-args":
            current = ros_args = ros_args or []
        elif argument == "--" and current is ros_args:
            current = arguments
        else:
            current.append(argument)
    log_to_terminal()
    try:
        app(arguments, prog_name="rl_node", obj=ros_args)
    except (RlNodeError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", Refused.exit_code))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def rl_train() -> None:
    main("train")


def rl_policy() -> None:
    main("serve")


def rl_sim() -> None:
    main("sim")


def rl_sil() -> None:
    main("sil")
