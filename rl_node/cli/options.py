"""What the commands share. Each imports what it needs when it runs, so that `--help` answers at once."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rl_node.cli.request import Request

FOUND_WANTING = 1  # exit status: damage, a failed check, or a policy below the threshold


def _arguments(metavar: str) -> typer.models.ArgumentInfo:
    return typer.Argument(metavar=f"{metavar}[KEY=VALUE]...", show_default=False)


Overrides = Annotated[list[str] | None, _arguments("")]
PolicyAndOverrides = Annotated[list[str] | None, _arguments("POLICY ")]
MaybePolicyAndOverrides = Annotated[list[str] | None, _arguments("[POLICY] ")]
PoliciesAndOverrides = Annotated[list[str] | None, _arguments("POLICY... ")]
RunsAndOverrides = Annotated[list[str] | None, _arguments("RUN... ")]
Configs = Annotated[list[str] | None, typer.Option("--config", help="A preset or YAML file; may be repeated.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
RunDir = Annotated[Path | None, typer.Option(help="Default: a folder in runs/, named after the settings.")]
Seed = Annotated[int | None, typer.Option(help="Episode i is reset with this plus i.  [default: 0]")]


def request_for(context: typer.Context, node: str, arguments: list[str] | None, configs: list[str] | None) -> "Request":
    from rl_node.cli.request import Request

    return Request(node, arguments or [], configs or [], context.obj)
