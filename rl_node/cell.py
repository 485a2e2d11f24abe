"""An arm, a task and the contract between them, built from settings."""

import itertools

import numpy as np

from rl_node.config import Flat, Settings, validate
from rl_node.control import Arm, Contract
from rl_node.robots import Start
from rl_node.tasks import TASKS


def with_defaults(settings: Settings, defaults: Flat) -> Settings:
    """Fill the settings that are unset."""
    values = settings.flat()
    return validate(values | {key: value for key, value in defaults.items() if values[key] is None})


class Cell:
    def __init__(self, settings: Settings, arm: Arm | None = None) -> None:
        if arm is None:
            from rl_node.robots.description import Description  # serving has its arm from the policy

            arm = Description(settings.robot.name).arm()
        task_class = TASKS[settings.task.name]
        workspace = np.add(arm.workspace, [0, 0, settings.scene.table_height] * 2).round(6).tolist()
        defaults = {f"task.{key}": value for key, value in task_class.defaults(arm, settings).items()}
        self.arm = arm
        self.settings = with_defaults(settings, defaults | {"safety.workspace": workspace})
        self.contract = Contract(arm, self.settings, task_class.needs)
        self.task = task_class(self.settings, self.contract)

    def draw_start(self, rng: np.random.Generator) -> Start:
        tool, object_pose = self.task.draw_start(rng)
        return Start(self.contract.joints_for(tool), object_pose)

    def check_reach(self) -> None:
        """Refuse regions that the arm cannot get to, so that no episode finds that out."""
        lowest = self.contract.limits.box[0, 2] + 0.001
        for box in (self.task.start_region, self.task.goal_region):
            for x, y, z in set(itertools.product(*box.T.tolist())):
                self.contract.joints_for(np.array([x, y, max(z, lowest) if self.task.needs.object else z]))
