"""`rl_node check`: runs the activation checks, and moves nothing."""

import time
from collections.abc import Sequence

from rl_node.cell import Cell
from rl_node.ros.checks import DISCOVERY_SECONDS, Checks, Finding
from rl_node.ros.runtime import plain_node


def check(cell: Cell, ros_args: Sequence[str]) -> list[Finding]:
    with plain_node("rl_check", ros_args) as (node, _):
        checks = Checks(node, cell)
        deadline = time.monotonic() + DISCOVERY_SECONDS + 1
        while checks.faults() and time.monotonic() < deadline:
            time.sleep(0.05)
        return list(checks.run())
