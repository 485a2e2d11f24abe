"""Commands that bring episodes and policies in, and take them out."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from rl_node.cli.options import Configs, Overrides, request_for
from rl_node.errors import Refused
from rl_node.logs import results_only

app = typer.Typer()


@app.command()
def record(
    context: typer.Context,
    out: Path,
    overrides: Overrides = None,
    config: Configs = None,
    episodes: Annotated[int, typer.Option(help="The recording's total; the same command again goes on.")] = 20,
    policy: Annotated[str | None, typer.Option(help="Record this policy.")] = None,
    person: Annotated[bool, typer.Option("--person", help="Record a person who steers over topics.")] = False,
) -> None:
    """Record episodes for train.demos into the folder OUT. By default the task's script plays them."""
    from rl_node import api
    from rl_node.extras import record as recorder

    if policy and person:
        raise Refused("record either --policy or --person; with ros.steer, a person can correct a policy")
    request = request_for(context, "rl_record", overrides, config)
    with_ros = partial(api.with_ros, node="rl_record", ros_args=request.ros_args, person_alone=person)
    recording = recorder.record(out, request.given, episodes, policy, person, with_ros)
    print(f"{out} holds {recording.episodes} episodes, {recording.steps} steps")


@app.command("import")
def import_(
    context: typer.Context,
    source: Path,
    out: Path,
    overrides: Overrides = None,
    config: Configs = None,
    vecnormalize: Annotated[Path | None, typer.Option(help="The model's VecNormalize file.")] = None,
    trust_pickle: Annotated[bool, typer.Option("--trust-pickle", help="SB3's files run code when loaded.")] = False,
) -> None:
    """Make a policy file from an SB3 zip, or a recording from a ROS 2 bag. Settings say what it was made on."""
    given = request_for(context, "rl_import", overrides, config).given
    if not source.exists():
        raise Refused(f"{source} does not exist")
    if source.suffix.lower() == ".zip":
        from rl_node.extras.sb3_exchange import import_model

        with results_only():
            import_model(source, out, given, vecnormalize, trust_pickle)
        print(out)
    else:
        from rl_node.extras.bags import import_bag

        episodes, steps, dropped = import_bag(source, out, given)
        print(f"added {episodes} episodes, {steps} steps to {out}")
        print(*(f"dropped {count} {why}\n" for why, count in dropped.items()), sep="", end="")


@app.command()
def export(context: typer.Context, source: str, out: Path, overrides: Overrides = None, config: Configs = None) -> None:
    """Write a policy as an SB3 zip (OUT.zip), or a run's or a recording's episodes as a Minari dataset (NAME-v0)."""
    with results_only():
        if out.suffix.lower() == ".zip":
            from rl_node.extras.sb3_exchange import export_model

            export_model(source, out, request_for(context, "rl_export", overrides, config).given)
        else:
            from rl_node.extras.minari_dataset import export_episodes

            export_episodes(Path(source).expanduser(), out)
    print(out)
