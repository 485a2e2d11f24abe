"""`train.init_from`: a new run that begins where an earlier one, or a policy, left off."""

import logging
import math
from pathlib import Path

from rl_node.config import Flat, Settings
from rl_node.control import Arm
from rl_node.errors import Refused
from rl_node.learning.export import read_actor
from rl_node.learning.learner import SHAPE, Learner
from rl_node.policy import CARRIED, FIXED, Policy, require_named_module
from rl_node.runs.checkpoints import Checkpoint, Position, write_checkpoint
from rl_node.runs.folder import START, Run
from rl_node.runs.identity import read_identity

log = logging.getLogger(__name__)

REWARD = ("task.reward", "task.tolerance", "env.id")  # critics and replay fit only where these agree
CRITIC_UPDATES = 1000  # that new critics get before they may change the actor
ENTROPY_START = 0.01  # a trained actor needs less pressure to explore than a new one


class WarmStart:
    def __init__(self, name: str) -> None:
        self._name, self._policy = name, Policy.load(name)
        self._source = Run(Path(name).expanduser()) if Path(name).expanduser().is_dir() else None

    def settings(self, given: Flat) -> Flat:
        """What the new run takes over unless the user says otherwise."""
        require_named_module(self._policy.card.settings["env.id"], given)
        return {key: value for key, value in self._policy.trained_with(*CARRIED, *SHAPE).items() if key[:4] != "sim."}

    def refuse_mismatch(self, settings: Settings, arm: Arm | None, learner: Learner) -> None:
        card = self._policy.card
        if card.arm and arm and (card.arm.joints, card.arm.chain) != (arm.joints, arm.chain):
            raise Refused(f"train.init_from: robot.name is {card.arm.name} there, not {arm.name}")
        for key, trained in self._policy.trained_with(*FIXED, *SHAPE).items():
            if trained != (value := settings.flat()[key]):
                raise Refused(f"train.init_from: {key} is {trained} there, not {value}")
        if card.interface != learner.interface:
            raise Refused(
                f"train.init_from: its observations and actions are {card.interface}, not {learner.interface}"
            )

    def copy_into(self, run: Run, settings: Settings, learner: Learner) -> None:
        """Copy all that the run needs, so that it resumes without its source."""
        agent = learner.agent
        rewards_agree = self._policy.trained_with(*REWARD) == settings.flat(*REWARD)
        source = self._source if rewards_agree and self._source and read_identity(self._source.path)[0] else None
        checkpoint = source.checkpoints.survey(every=False)[0] if source else None
        if checkpoint:
            learner.restore(checkpoint.learner)
        else:
            agent.log_alpha[:] = math.log(ENTROPY_START)
        learner.adopt(read_actor(self._policy.content))
        agent.updates, agent.actor_from = 0, 0 if checkpoint else CRITIC_UPDATES
        if source:
            run.inherited.copy_from(source.log)
        taken = ["actor", *["critics"] * bool(checkpoint), *["replay"] * bool(source)]
        log.info("starting from the %s of %s", ", ".join(taken), self._name)
        write_checkpoint(run.path / START, Checkpoint(Position(), learner.state()))
