"""Commands that train."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from rl_node.cli.options import FOUND_WANTING, Configs, Overrides, RunDir, request_for
from rl_node.cli.progress import progress_display
from rl_node.errors import Refused
from rl_node.logs import results_only

app = typer.Typer()


@contextmanager
def _training() -> Iterator[Callable[[dict[str, Any]], None]]:
    try:
        with results_only(), progress_display() as show:
            yield show
    except KeyboardInterrupt:
        print("interrupted; the same command resumes", file=sys.stderr)
        raise typer.Exit from None


@app.command()
def train(context: typer.Context, overrides: Overrides = None, config: Configs = None, run_dir: RunDir = None) -> None:
    """Train a policy. The same command again resumes. seed=0,1,2 trains one for each, in turn."""
    with _training():
        from rl_node import api

        request = request_for(context, "rl_train", overrides, config)
        parameter, respawned, seeds = request.take("run_dir"), request.take("respawned"), request.take_seeds()
    if str(request.given.get("robot.backend")).lower() == "ros" and (respawned or seeds):
        again = "is not restarted after a crash: look at the arm, then run again" if respawned else "takes one seed"
        raise Refused(f"training on a real arm {again}")
    folder = run_dir or (Path(parameter) if parameter else None)
    runs = [(request.given | {"seed": seed}, folder and folder / f"seed-{seed}") for seed in seeds]
    for given, place in runs or [(request.given, folder)]:
        with _training() as show:
            result = api.train(given, run_dir=place, ros_args=context.obj, watchers=[show])
        print(result.policy)


@app.command()
def sweep(
    context: typer.Context,
    file: Path,
    overrides: Overrides = None,
    run_dir: Annotated[Path | None, typer.Option(help="Default: runs/<the file's name>.")] = None,
    address: Annotated[str | None, typer.Option(help="A Ray cluster. Default: a new one on this machine.")] = None,
) -> None:
    """Run the seeds, the grid or the search of a YAML file on Ray Tune. The same command again resumes."""
    with _training():
        from rl_node.evaluation.tables import aligned
        from rl_node.extras.sweep import run_sweep

        table, folder = run_sweep(file, request_for(context, "rl_train", overrides, None).given, run_dir, address)
    print(aligned(table), f"best settings: {folder / 'best.yaml'}", sep="\n")


@app.command()
def meta(
    context: typer.Context,
    overrides: Overrides = None,
    config: Configs = None,
    run_dir: RunDir = None,
    rounds: Annotated[int, typer.Option(help="Draws of the physics.")] = 8,
    steps: Annotated[int, typer.Option(help="Steps of adapting to each.")] = 250,
    rate: Annotated[float, typer.Option(help="Share of the way that the start moves each time.")] = 0.5,
) -> None:
    """Meta-learn, by Reptile over randomised physics, a folder for train.init_from."""
    with _training() as show:
        from rl_node.extras.meta import meta_train

        given = request_for(context, "rl_train", overrides, config).given
        start = meta_train(given, run_dir, rounds, steps, rate, [show])
    print(start)


@app.command()
def skills(
    context: typer.Context,
    overrides: Overrides = None,
    config: Configs = None,
    run_dir: RunDir = None,
    reach: Annotated[str | None, typer.Option(help="A policy for reach. Default: one is trained.")] = None,
    grasp: Annotated[str | None, typer.Option(help="A policy for pick_place. Default: one is trained.")] = None,
    carry: Annotated[str | None, typer.Option(help="A policy for reach. Default: that of --reach.")] = None,
    look_ahead: Annotated[bool, typer.Option(help="Explore by imagining short sequences of skills.")] = False,
) -> None:
    """Learn pick and place as a choice among frozen primitives. The result is one policy file."""
    with _training() as show:
        from rl_node.extras.skills import train_skills

        named = {name: policy for name, policy in {"reach": reach, "grasp": grasp, "carry": carry}.items() if policy}
        given = request_for(context, "rl_train", overrides, config).given
        result = train_skills(given, run_dir, named, look_ahead, [show])
    print(result.policy)


@app.command()
def verify(run: Path) -> None:
    """Report damage in a run folder, and change nothing. Exits 1 if there is any."""
    from rl_node.runs import folder

    survey = folder.verify(run.expanduser())
    resumes = f"the checkpoint at {survey.checkpoint.position.steps} steps" if survey.checkpoint else "the episode log"
    print(*survey.problems or ["no damage found"], sep="\n")
    print(f"{survey.logged.episodes} episodes, {survey.logged.steps} steps; training resumes from {resumes}")
    raise typer.Exit(FOUND_WANTING * bool(survey.problems))
