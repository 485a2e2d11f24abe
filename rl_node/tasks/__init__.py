"""Tasks are plain numpy: they draw a start and a goal, judge success and give a reward."""

from rl_node.config import own_code
from rl_node.errors import Refused
from rl_node.tasks.base import Task
from rl_node.tasks.hints import Hints
from rl_node.tasks.insert import Insert
from rl_node.tasks.objects import PickPlace, Push
from rl_node.tasks.reach import Reach

TASKS: dict[str, type[Task]] = {"reach": Reach, "push": Push, "pick_place": PickPlace, "insert": Insert}

__all__ = ["TASKS", "Hints", "Insert", "PickPlace", "Push", "Reach", "Task", "task_named"]


def task_named(name: str) -> type[Task]:
    task = TASKS.get(name) or own_code.load(name, "task.name")
    if not (isinstance(task, type) and issubclass(task, Task)):
        raise Refused(f"task.name={name} is not a subclass of rl_node.tasks.Task")
    if task.__abstractmethods__:
        raise Refused(f"task.name={name} has to define {', '.join(sorted(task.__abstractmethods__))}")
    return task
