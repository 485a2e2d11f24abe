"""From the names and options of an evaluation to the policies and conditions that they stand for."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from rl_node.config import override
from rl_node.errors import Refused
from rl_node.evaluation.evaluate import Condition
from rl_node.policy import Policy
from rl_node.runs.checkpoints import Checkpoints

Name = str | os.PathLike[str]


def load_policies(names: Sequence[Name], checkpoints: str | None = None) -> dict[str, Policy]:
    """`checkpoints` is `all`, a step or `FIRST:LAST`, with either end optional."""
    if not checkpoints:
        return {str(name): Policy.load(name) for name in names}
    if not (ends := re.fullmatch(r"all|(\d*)(:?)(\d*)", checkpoints.strip().lower())):
        raise Refused(f"checkpoints are `all`, a step or FIRST:LAST, not {checkpoints!r}")
    first, last = int(ends[1] or 0), float((ends[3] if ends[2] else ends[1]) or "inf")
    policies = {}
    for name in names:
        kept = Checkpoints(Path(name).expanduser()).folders()[::-1]
        if not (chosen := [folder for folder in kept if first <= int(folder.name) <= last]):
            there = ", ".join(folder.name for folder in kept) or "none"
            raise Refused(f"{name} has no checkpoint in {checkpoints}; it has {there} (see checkpoint.keep)")
        for folder in chosen:
            actors = sorted(folder.glob("actor-*.onnx"), key=lambda path: (len(path.name), path.name))
            policies[f"{name}@{folder.name}"] = Policy.load(actors[-1] if actors else folder / "actor-0.onnx")
    return policies


def conditions(levels: Sequence[str], vary: Sequence[str], prune: Sequence[float]) -> list[Condition]:
    """Each of `vary` is `KEY=VALUE,VALUE,...`; a value that is a list stands in brackets."""
    found = [Condition(level.strip().lower(), {"random.level": level}) for level in levels]
    for text in vary:
        key, equals, values = (part.strip() for part in text.partition("="))
        if not (equals and values):
            raise Refused(f"to vary a setting, write KEY=VALUE,VALUE, such as sim.command_delay=0,0.1; not {text!r}")
        for value in map(str.strip, re.findall(r"\s*\[[^]]*]|[^,]+", values)):
            found.append(Condition(f"{key}={value}", override(key, value)))
    if not all(0 < share < 1 for share in prune):
        raise Refused("a share of weights to prune lies between 0 and 1, such as 0.5")
    usual = found or [Condition("whole" if prune else "")]
    return usual + [Condition(f"pruned {share * 100:g}%", pruned=share) for share in prune]
