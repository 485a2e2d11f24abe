"""`train.init_from`: a new run that begins where an earlier one, or a policy, left off."""

import logging
import math
from pathlib import Path

import numpy as np

from rl_node.cell import Cell
from rl_node.config import Flat, Settings, own_code, validate
from rl_node.control import Arm
from rl_node.env import ArmEnv
from rl_node.errors import Refused
from rl_node.learning.export import read_actor
from rl_node.learning.learner import Learner
from rl_node.policy import FIXED, REWARD, SHAPE, Policy
from rl_node.rollout import Exploration, play
from rl_node.runs.checkpoints import Checkpoint, Position, write_checkpoint
from rl_node.runs.folder import START, Run
from rl_node.seeds import Stream, generator

log = logging.getLogger(__name__)

REHEARSED_ARMS = 15  # four episodes each
GAINS = (2.0, 50.0)  # 1/s
DELAYS = (0.0, 0.15)  # s
CRITIC_STEPS = 2000  # that new critics learn from before they may change the actor, where nothing can be rehearsed


class WarmStart:
    def __init__(self, name: str, adapting: bool) -> None:
        self._name, self._policy, self._adapting = name, Policy.load(name), adapting
        self._actor = read_actor(self._policy.content)
        if self._policy.card.squash != "tanh":
            raise Refused(f"train.init_from: {name} comes from on-policy training, which is not supported")
        self._source = Run(Path(name).expanduser()) if Path(name).expanduser().is_dir() else None

    def settings(self, given: Flat) -> Flat:
        """What the new run takes over unless the user says otherwise."""
        taken = self._policy.carried(given) | self._policy.trained_with(*SHAPE)
        taken = {key: value for key, value in taken.items() if not key.startswith("sim.")}
        own_code.require_named(taken, given)
        return taken

    def refuse_mismatch(self, settings: Settings, arm: Arm | None, learner: Learner) -> None:
        same = [key for key in (*FIXED, *SHAPE) if key != "task.name" or self._adapting or not settings.task.padded]
        self._policy.card.refuse_mismatch("train.init_from", settings, arm, learner.interface, *same)

    def copy_into(self, run: Run, settings: Settings, learner: Learner) -> None:
        """Copy all that the run needs, so that it resumes without its source."""
        agent, source, adapting = learner.agent, self._source, self._adapting
        fits = self._policy.trained_with(*REWARD) == settings.flat(*REWARD)
        checkpoint = source.checkpoints.survey(every=False)[0] if source and (fits or not adapting) else None
        taken = (", critics and replay" if fits else " and critics") if checkpoint else ""
        log.info("starting from the actor%s of %s", taken, self._name)
        if checkpoint:
            learner.restore(checkpoint.learner)
        if adapting or not checkpoint:
            learner.adopt(self._actor)
        if adapting or not fits:
            agent.log_alpha[:] = math.log(settings.algo.entropy_start)
        first_actors = {f"actor-{index}": learner.policy(0) for index in range(settings.train.policy_lag)}

        for leftover in run.inherited.segments():
            leftover.unlink()
        if source and checkpoint and fits:
            run.inherited.copy_from(source.log)
        if checkpoint and (adapting or not fits):
            learner.release_normaliser()
        rehearsed = adapting and self._policy.card.arm and not settings.senses.arrays and not settings.env.wrappers
        if rehearsed:
            self._rehearse(run, settings, learner)
        agent.updates = agent.actor_from = 0
        if not (checkpoint or rehearsed):
            agent.actor_from = round(CRITIC_STEPS * (settings.algo.updates_per_step or 1))
        write_checkpoint(run.path / START, Checkpoint(Position(), learner.state(), first_actors))

    def _rehearse(self, run: Run, settings: Settings, learner: Learner) -> None:
        """Teach the critics in simulation, on arms that lag by various amounts, as a real one will.

        A few real episodes cannot show critics what the rest of the space is worth, and an actor that follows
        such critics loses its skill.
        """
        log.info("rehearsing it in simulation, which costs no arm time")
        agent, rng = learner.agent, generator(settings.seed, Stream.REHEARSAL)
        noise = Exploration("sampled" if agent.stochastic else "normal")
        number = len(run.inherited.survey(repair=False)[0])
        for _ in range(REHEARSED_ARMS):
            lag = {"sim.motor_gain": math.exp(rng.uniform(*np.log(GAINS))), "sim.command_delay": rng.uniform(*DELAYS)}
            with ArmEnv(
                Cell(validate(settings.flat() | lag | {"safety.tracking_error": 2}), self._policy.card.arm)
            ) as env:
                for exploration in (noise, noise, noise, Exploration("random")):
                    episode = play(env, lambda: self._policy, int(rng.integers(2**32)), exploration)
                    episode.number, number = number, number + 1
                    run.inherited.append(episode)
                    learner.inherited.add(episode)
        agent.updates, agent.actor_from = 0, len(learner.inherited)
        while agent.updates < agent.actor_from:
            learner.learn(agent.actor_from - agent.updates)
        learner.inherited.clear()  # the trainer reads it from the run, as it does on a resume
