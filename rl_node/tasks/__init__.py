"""Tasks are plain numpy: they draw a start and a goal, judge success and give a reward."""

from rl_node.tasks.base import Task
from rl_node.tasks.hints import Hints
from rl_node.tasks.insert import Insert
from rl_node.tasks.objects import PickPlace, Push
from rl_node.tasks.reach import Reach

TASKS: dict[str, type[Task]] = {"reach": Reach, "push": Push, "pick_place": PickPlace, "insert": Insert}

__all__ = ["TASKS", "Hints", "Insert", "PickPlace", "Push", "Reach", "Task"]
