"""The commands. Each imports what it needs when it runs, so that `--help` answers at once."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rl_node.errors import Refused, RlNodeError
from rl_node.logs import log_to_terminal, results_only
from rl_node.signals import shutdown_flag

if TYPE_CHECKING:
    from rl_node.cli.request import Request

FOUND_WANTING = 1  # exit status: damage, a failed check, or a policy below the threshold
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
Overrides = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", show_default=False)]
PolicyAndOverrides = Annotated[list[str] | None, typer.Argument(metavar="POLICY [KEY=VALUE]...", show_default=False)]
Configs = Annotated[list[str] | None, typer.Option("--config", help="A preset or YAML file; may be repeated.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def _request(context: typer.Context, node: str, arguments: list[str] | None, configs: list[str] | None) -> "Request":
    from rl_node.cli.request import Request

    return Request(node, arguments or [], configs or [], context.obj)


@app.command()
def train(
    context: typer.Context,
    overrides: Overrides = None,
    config: Configs = None,
    run_dir: Annotated[Path | None, typer.Option(help="Default: runs/<preset>-<hash of the settings>.")] = None,
) -> None:
    """Train a policy. The same command again resumes."""
    try:
        from rl_node import api
        from rl_node.cli.progress import progress_display

        request = _request(context, "rl_train", overrides, config)
        folder, respawned = request.take("run_dir"), request.take("respawned")
        if respawned and str(request.given.get("robot.backend")).lower() == "ros":
            raise Refused("training on a real arm is not restarted after a crash: look at the arm, then run again")
        with results_only(), progress_display() as show:
            result = api.train(request.given, run_dir=run_dir or folder, ros_args=context.obj, watchers=[show])
        print(result.policy)
    except KeyboardInterrupt:
        print("interrupted; the same command resumes", file=sys.stderr)


@app.command("eval")
def evaluate(
    context: typer.Context,
    arguments: PolicyAndOverrides = None,
    config: Configs = None,
    episodes: int = 100,
    seed: Annotated[int | None, typer.Option(help="Episode i is reset with this plus i.  [default: 0]")] = None,
    as_json: Json = False,
) -> None:
    """Play a policy file, a run folder or a shipped policy on unseen goals."""
    from rl_node import api

    request = _request(context, "rl_eval", arguments, config)
    score = api.evaluate(request.policy(), request.given, episodes=episodes, seed=seed, ros_args=request.ros_args)
    print(json.dumps(asdict(score)) if as_json else score)


@app.command()
def serve(context: typer.Context, arguments: PolicyAndOverrides = None, config: Configs = None) -> None:
    """Run a policy as the rl_policy node, which moves nothing until it is activated."""
    with shutdown_flag() as shutdown:
        from rl_node.ros import serve as serving

        request = _request(context, "rl_policy", arguments, config)
        serving.serve(request.policy(), request.given, request.ros_args, shutdown)


@app.command()
def sim(context: typer.Context, overrides: Overrides = None, config: Configs = None) -> None:
    """Present a simulated arm on a ros2_control arm's topics, in /sim."""
    with shutdown_flag() as shutdown:
        from rl_node.cell import Cell
        from rl_node.config import resolve
        from rl_node.ros.sim import simulate

        request = _request(context, "rl_sim", overrides, config)
        simulate(Cell(resolve(request.given)), request.ros_args, shutdown)


@app.command()
def check(context: typer.Context, arguments: PolicyAndOverrides = None, config: Configs = None) -> None:
    """See whether an arm's topics are ready for training or, if one is named, for a policy. Moves nothing."""
    from rl_node.cell import Cell
    from rl_node.config import resolve
    from rl_node.policy import Policy
    from rl_node.ros import check as checking

    request = _request(context, "rl_check", arguments, config)
    name = request.take("policy")
    cell = Policy.load(name).cell(request.given) if name else Cell(resolve(request.given))
    findings = checking.check(cell, request.ros_args)
    for subject, fault in findings:
        print(f"FAIL  {subject}: {fault}" if fault else f"ok    {subject}")
    raise typer.Exit(FOUND_WANTING * any(finding.fault for finding in findings))


@app.command()
def sil(
    context: typer.Context, arguments: PolicyAndOverrides = None, config: Configs = None, as_json: Json = False
) -> None:
    """Rehearse serving against a simulator, over DDS. Exits 1 below sil.threshold, and 2 if it could not run."""
    with shutdown_flag() as shutdown:
        from rl_node.policy import Policy
        from rl_node.ros.sil import run_sil

        request = _request(context, "rl_sil", arguments, config)
        policy = Policy.load(request.policy())
        report = run_sil(policy, request.given, request.ros_args, shutdown)
    print(json.dumps(report.summary()) if as_json else report)
    if junit := policy.settings(request.given).sil.junit:
        report.write_junit(Path(junit).expanduser())
    raise typer.Exit(0 if report.passed else FOUND_WANTING)


@app.command()
def verify(run: Path) -> None:
    """Report damage in a run folder, and change nothing. Exits 1 if there is any."""
    from rl_node.runs import folder

    survey = folder.verify(run.expanduser())
    resumes = f"the checkpoint at {survey.checkpoint.position.steps} steps" if survey.checkpoint else "the episode log"
    print(*survey.problems or ["no damage found"], sep="\n")
    print(f"{survey.logged.episodes} episodes, {survey.logged.steps} steps; training resumes from {resumes}")
    raise typer.Exit(FOUND_WANTING * bool(survey.problems))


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
