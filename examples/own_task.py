"""A reward of your own, and an SB3 callback. Run: python own_task.py [STEPS]"""

import sys

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

import rl_node
from rl_node.tasks import Reach


class SmoothReach(Reach):
    def reward(self, achieved, goal):  # for one pair, and for batches of them
        return -np.tanh(self.distance(achieved, goal) / 0.05)


class LogLastReward(BaseCallback):
    def _on_step(self):
        if self.locals["dones"][0]:
            self.logger.record_mean("last_reward", self.locals["rewards"][0])
        return True


if __name__ == "__main__":
    settings = {"task.name": SmoothReach, "train.steps": sys.argv[1] if sys.argv[1:] else 3000}
    result = rl_node.train(settings, callbacks=[LogLastReward()])
    print(rl_node.evaluate(result.policy, {"task.name": SmoothReach}))
