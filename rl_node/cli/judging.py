"""Commands that judge policies and runs."""

import json
from pathlib import Path
from typing import Annotated

import typer

from rl_node.cli.options import Configs, Json, PoliciesAndOverrides, RunsAndOverrides, Seed, request_for
from rl_node.errors import Refused, needs_extra
from rl_node.logs import results_only

app = typer.Typer()


def _listed(text: str) -> list[str]:
    return [part for part in text.split(",") if part.strip()]


@app.command("eval")
def evaluate(
    context: typer.Context,
    arguments: PoliciesAndOverrides = None,
    config: Configs = None,
    episodes: int = 100,
    seed: Seed = None,
    checkpoints: Annotated[str | None, typer.Option(help="Play a run's checkpoints: all, STEP or FIRST:LAST.")] = None,
    levels: Annotated[str, typer.Option(help="Levels of randomisation: none,normal,extreme.")] = "",
    vary: Annotated[list[str] | None, typer.Option(help="KEY=VALUE,VALUE,...: a column for each value.")] = None,
    prune: Annotated[str, typer.Option(help="Shares of the smallest weights to zero: 0.5,0.8.")] = "",
    sampled: Annotated[bool, typer.Option("--sampled", help="Act with the policy's exploration noise.")] = False,
    steps_file: Annotated[Path | None, typer.Option(help="A CSV file for every step.")] = None,
    as_json: Json = False,
) -> None:
    """Play policy files, run folders or shipped policies on the same unseen goals."""
    from rl_node import api
    from rl_node.evaluation import tables

    request = request_for(context, "rl_eval", arguments, config)
    try:
        shares = [float(share) for share in _listed(prune)]
    except ValueError:
        raise Refused(f"--prune takes shares such as 0.5,0.8, not {prune!r}") from None
    with results_only():
        results = api.compare(
            request.policies(),
            request.given,
            episodes=episodes,
            seed=seed,
            checkpoints=checkpoints,
            levels=_listed(levels),
            vary=vary or (),
            prune=shares,
            sampled=sampled,
            steps_file=steps_file,
            ros_args=request.ros_args,
        )
    if as_json:
        print(json.dumps(results[0].facts() if len(results) == 1 else {"results": [r.facts() for r in results]}))
    elif len(results) == 1:
        print(
            results[0].score, tables.aligned([*map(list, zip(*tables.summary(results), strict=True))][1:]), sep="\n\n"
        )
    else:
        varied = [tables.by_condition(results)] if results[0].condition else []
        print(*map(tables.aligned, [tables.summary(results), *varied]), sep="\n\n")


@app.command()
def watch(
    context: typer.Context,
    arguments: PoliciesAndOverrides = None,
    config: Configs = None,
    episodes: Annotated[int | None, typer.Option(help="[default: 3; with --seed, 1]")] = None,
    seed: Seed = None,
    out: Annotated[Path | None, typer.Option(help="A .gif or .mp4 file. Default: a window for each policy.")] = None,
) -> None:
    """Show policies side by side in the simulator."""
    from rl_node.evaluation import watch as watching
    from rl_node.evaluation.candidates import load_policies
    from rl_node.evaluation.evaluate import seeds_from

    request = request_for(context, "rl_eval", arguments, config)
    seeds = seeds_from(seed or 0, (3 if seed is None else 1) if episodes is None else episodes)
    for name, played in watching.watch(load_policies(request.policies()), request.given, seeds, out).items():
        for episode in played:
            outcome = {True: ", success", False: ", no success", None: ""}[episode.success]
            print(f"{name}, seed {episode.seed}: return {episode.total_reward:.2f}{outcome}")


@app.command()
def report(
    context: typer.Context,
    arguments: RunsAndOverrides = None,
    config: Configs = None,
    out: Annotated[Path, typer.Option(help="The page. The curves go beside it, as CSV.")] = Path("report.html"),
    episodes: Annotated[int, typer.Option(help="For each run's evaluation; 0 leaves it and the clips out.")] = 100,
) -> None:
    """Write one HTML page on some runs, or on folders of runs. They may still be training."""
    with needs_extra("report"):
        from rl_node.evaluation.report import write_report
    from rl_node.evaluation.evaluate import seeds_from

    request = request_for(context, "rl_eval", arguments, config)
    runs = [Path(name).expanduser() for name in request.policies("a run folder")]
    print(*write_report(runs, out, request.given, seeds_from(0, episodes) if episodes else ()), sep="\n")
