import numpy as np

from rl_node.tasks import Push, Reach, Task


class Costly(Push):
    def reward(self, achieved, goal):
        return 3 * super().reward(achieved, goal)


class Feeling(Reach):
    def sense(self, name, state):
        return np.array([state.joints[0], 7.0])


class Unfinished(Task):
    pass
