"""Commands that speak to an arm's topics, or present them."""

import json
from pathlib import Path

import typer

from rl_node.cli.options import (
    FOUND_WANTING,
    Configs,
    Json,
    MaybePolicyAndOverrides,
    PolicyAndOverrides,
    request_for,
)
from rl_node.signals import shutdown_flag

app = typer.Typer()


@app.command()
def serve(context: typer.Context, arguments: PolicyAndOverrides = None, config: Configs = None) -> None:
    """Run a policy as the rl_policy node, which moves nothing until it is activated."""
    with shutdown_flag() as shutdown:
        from rl_node.ros import serve as serving

        request = request_for(context, "rl_policy", arguments, config)
        serving.serve(request.policy(), request.given, request.ros_args, shutdown)


@app.command()
def sim(context: typer.Context, arguments: MaybePolicyAndOverrides = None, config: Configs = None) -> None:
    """Present a simulated arm on a ros2_control arm's topics, in /sim. A policy gives its own scene."""
    with shutdown_flag() as shutdown:
        from rl_node.ros.sim import simulate

        request = request_for(context, "rl_sim", arguments, config)
        simulate(request.cell(), request.ros_args, shutdown)


@app.command()
def check(context: typer.Context, arguments: MaybePolicyAndOverrides = None, config: Configs = None) -> None:
    """See whether an arm's topics are ready for training or, if one is named, for a policy. Moves nothing."""
    from rl_node.ros import check as checking

    request = request_for(context, "rl_check", arguments, config)
    findings = checking.check(request.cell(), request.ros_args)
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

        request = request_for(context, "rl_sil", arguments, config)
        policy = Policy.load(request.policy())
        report = run_sil(policy, request.given, request.ros_args, shutdown)
    print(json.dumps(report.summary()) if as_json else report)
    if junit := policy.settings(request.given).sil.junit:
        report.write_junit(Path(junit).expanduser())
    raise typer.Exit(0 if report.passed else FOUND_WANTING)
