"""`rl_node check`: runs the activation checks, and moves nothing."""

import time
from collections.abc import Sequence

from rl_node.cell import Cell
from rl_node.ros.checks import DISCOVERY_SECONDS, Checks, Finding
from rl_node.ros.motors import Motors
from rl_node.ros.names import Names
from rl_node.ros.runtime import plain_node
from rl_node.ros.sensors import Sensors


def check(cell: Cell, ros_args: Sequence[str]) -> list[Finding]:
    settings, needs, names = cell.settings, cell.contract.needs, Names(cell.arm, cell.settings)
    with plain_node("rl_check", ros_args) as (node, _):
        motors = Motors(node, settings, names, cell.arm, needs.grip != "unused")
        checks = Checks(node, cell, names, Sensors(node, settings, names, needs), motors)
        deadline = time.monotonic() + DISCOVERY_SECONDS + 1
        while checks.faults() and time.monotonic() < deadline:
            time.sleep(0.05)
        return list(checks.run())
