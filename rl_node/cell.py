"""An arm, a task and the contract between them, built from settings."""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from rl_node.config import Flat, Settings, validate
from rl_node.control import Arm, Contract, poses
from rl_node.control.contract import home_of
from rl_node.control.kinematics import Kinematics
from rl_node.robots import Start
from rl_node.robots.physics import draw_physics
from rl_node.tasks import task_named

if TYPE_CHECKING:
    from rl_node.robots.simulated import SimulatedRobot


def with_defaults(settings: Settings, defaults: Flat) -> Settings:
    """Fill the settings that are unset."""
    values = settings.flat()
    return validate(values | {key: value for key, value in defaults.items() if values[key] is None})


def _placed(arm: Arm, settings: Settings) -> Arm:
    """The arm with its centre and workspace in this scene. A new mounting or home moves them to where the tool is."""
    scene, centre = settings.scene, np.array(arm.centre)
    if scene.mount or scene.home:
        kinematics = Kinematics(arm.chain, scene.tool_length, poses.from_rpy(scene.mount))
        centre = kinematics.tool(home_of(arm, settings))[:2].round(2)
    workspace = np.add(arm.workspace, [*centre - arm.centre, scene.table_height] * 2)
    return arm.model_copy(update={"centre": centre.tolist(), "workspace": workspace.round(6).tolist()})


class Cell:
    def __init__(self, settings: Settings, arm: Arm | None = None) -> None:
        if arm is None:
            from rl_node.robots.description import Description  # serving has its arm from the policy

            arm = Description(settings.robot.name).arm()
        task_class, placed = task_named(settings.task.name), _placed(arm, settings)
        defaults = {f"task.{key}": value for key, value in task_class.defaults(placed, settings).items()}
        self.arm = arm
        self.settings = with_defaults(settings, defaults | {"safety.workspace": placed.workspace})
        self.contract = Contract(arm, self.settings, task_class.needs)
        self.task = task_class(self.settings, self.contract)

    def simulator(self, shown: str | None = None) -> "SimulatedRobot":
        from rl_node.robots.simulated import SimulatedRobot

        return SimulatedRobot(self.contract, self.settings, self.task.prop, self.task.sense, shown)

    def draw_start(self, rng: np.random.Generator) -> Start:
        tool, object_pose = self.task.draw_start(rng)
        return Start(self.contract.joints_for(tool), object_pose, draw_physics(self.settings, rng))

    def check_reach(self) -> None:
        """Refuse regions that the arm cannot get to, so that no episode finds that out."""
        lowest = self.contract.limits.box[0, 2] + 0.001
        for low, high in (self.task.start_region, self.task.goal_region):
            for x, y, z in set(itertools.product(*np.linspace(low, high, 3).T.tolist())):
                self.contract.joints_for(np.array([x, y, max(z, lowest) if self.task.needs.object else z]))
        self.draw_start(np.random.default_rng(0))
