"""`rl_node import` and `export`, for SB3's zip files."""

import io
from contextlib import closing
from pathlib import Path

from rl_node.cell import Cell
from rl_node.config import Flat, resolve
from rl_node.env import make_env
from rl_node.errors import Refused
from rl_node.evaluation.evaluate import site_for
from rl_node.interface import Interface
from rl_node.learning.plan import portable_form
from rl_node.policy import UNNAMED_ENV, Policy
from rl_node.runs import durable


def import_model(archive: Path, out: Path, given: Flat, normaliser: Path | None, trusted: bool) -> None:
    """`given` names the env, or the arm and task, that the model was trained on."""
    if not trusted:
        raise Refused(
            f"{archive} holds pickles, and loading those runs their code. If you trust it, add --trust-pickle"
        )
    _require_new(out, ".onnx")
    from rl_node.learning.sb3_files import from_sb3

    settings = resolve(given or {"env.id": UNNAMED_ENV})
    cell = None if settings.env.id else Cell(settings)
    policy = from_sb3(
        archive, normaliser, portable_form(cell.settings if cell else settings), cell.arm if cell else None
    )
    if given:
        with closing(make_env(settings, cell)) as env:
            if (theirs := Interface.of(env)) != policy.interface:
                raise Refused(f"{archive} is for {policy.interface}, but the env has {theirs}")
    durable.replace(out, policy.content)


def export_model(name: str, out: Path, given: Flat) -> None:
    """The env is made, and never stepped: SB3 checks a model's spaces against it."""
    _require_new(out, ".zip")
    policy = Policy.load(name)
    site, content = site_for(policy, given), io.BytesIO()
    from rl_node.learning.sb3_files import to_sb3

    with closing(make_env(site.settings, Cell(site.settings, site.arm) if site.arm else None)) as env:
        policy.refuse_other_env(env)
        to_sb3(policy, env).save(content)
    durable.replace(out, content.getvalue())


def _require_new(out: Path, suffix: str) -> None:
    if out.suffix.lower() != suffix or out.exists():
        raise Refused(f"{out} must be a new file that ends in {suffix}")
