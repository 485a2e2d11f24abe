"""Exploration for the meta-controller: imagine short sequences of skills, and begin the one that the critic likes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rl_node.config import Flat
from rl_node.control import Observation
from rl_node.extras.skill_graph import COMMAND_SIZE, SKILLS
from rl_node.interface import Interface
from rl_node.learning.backend import Backend
from rl_node.learning.network import Network
from rl_node.learning.plan import Plan
from rl_node.learning.replay import Reward
from rl_node.tasks.hints import Script

SEQUENCES, DEPTH, ENDINGS = 128, 2, 4  # imagined; skills in each; commands by which its last state is valued
UPDATES, BATCH, WIDTH = 1500, 128, 64


@dataclass(frozen=True)
class LookAhead:
    interface: Interface
    outcomes: Network  # a member for each skill: from the inputs and a sub-goal to the observation's change
    scale: np.ndarray  # of those changes
    inputs: Callable[[np.ndarray], np.ndarray]
    value: Callable[[np.ndarray, np.ndarray], np.ndarray]
    reward: Reward
    gamma: float

    @classmethod
    def fit(cls, given: Flat, run_dir: Path, reward: Reward) -> "LookAhead":
        """From a run's episodes and its newest critics."""
        plan, rng = Plan(given, run_dir), np.random.default_rng(0)
        learner, checkpoint = plan.learner, plan.run.checkpoints.survey(every=False)[0]
        assert checkpoint and plan.settings.algo.gamma
        learner.restore(checkpoint.learner)
        for episode in plan.run.log.episodes():
            learner.replay.add(episode)
        before, after, commands = learner.replay.steps()
        inputs, value = learner.critic()
        given_to, scale = np.hstack([inputs(before), commands[:, :3]]), (after - before).std(axis=0)
        changes = (after - before) / np.maximum(scale, 1e-6)
        outcomes = Network(Backend(), [given_to.shape[1], WIDTH, WIDTH, len(scale)], len(SKILLS))
        outcomes.randomise(rng)
        played = commands[:, 3:].argmax(axis=1) == np.arange(len(SKILLS))[:, None]
        for rows in rng.integers(len(before), size=(UPDATES, BATCH)):
            errors = (outcomes.forward(given_to[rows]) - changes[rows]) * played[:, rows, None]
            outcomes.learn(errors / BATCH, 2e-3)
        return cls(learner.interface, outcomes, scale, inputs, value, reward, plan.settings.algo.gamma)

    def __call__(self, observation: Observation, rng: np.random.Generator) -> Script:
        while True:
            commands = rng.uniform(-1, 1, (DEPTH + ENDINGS, SEQUENCES, COMMAND_SIZE)).astype(np.float32)
            rows, scores = np.tile(self.interface.flatten(observation), (SEQUENCES, 1)), np.zeros(SEQUENCES)
            for depth, command in enumerate(commands[:DEPTH]):
                changes = self.outcomes.forward(np.hstack([self.inputs(rows), command[:, :3]]))
                rows = rows + self.scale * changes[command[:, 3:].argmax(axis=1), np.arange(SEQUENCES)]
                parts = self.interface.unflatten(rows)
                scores += self.gamma**depth * self.reward(parts["achieved_goal"], parts["desired_goal"])
            scores += self.gamma**DEPTH * np.max([self.value(rows, command) for command in commands[DEPTH:]], axis=0)
            observation = yield commands[0, scores.argmax()]
