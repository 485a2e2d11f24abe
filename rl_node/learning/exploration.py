"""How each training episode explores. It follows from the episode's actor alone, so a resume repeats it."""

from rl_node.config import Settings
from rl_node.learning.export import with_weights
from rl_node.learning.learner import Learner
from rl_node.policy import Policy
from rl_node.rollout import Exploration
from rl_node.seeds import Stream, generator

GUIDE_FADE_STEPS, GUIDE_FLOOR = 15_000, 0.2


def exploration_for(steps: int, settings: Settings, learner: Learner) -> Exploration:
    """For an actor that has learnt from this many steps."""
    algo, train = settings.algo, settings.train
    approach = learner.approach if steps >= learner.survey_steps else None
    guided = (approach or learner.hints.guide) and not (train.init_from and train.init_mode == "adapt")
    guide = algo.guide * max(1 - steps / GUIDE_FADE_STEPS, GUIDE_FLOOR) if guided else 0.0
    if algo.learning_starts and steps <= algo.learning_starts and not train.init_from:
        return Exploration("random", guide, approach)
    if algo.stochastic:
        return Exploration("sampled", guide, approach)
    return Exploration(None if algo.noise == "parameter" else algo.noise, guide, approach)


def perturbed(actor: bytes, settings: Settings) -> bytes:
    """The actor as it is played: with parameter noise, if it explores by that."""
    if settings.algo.noise != "parameter":
        return actor
    card = Policy(actor).card
    rng = generator(settings.seed, Stream.PERTURBATION, card.steps)
    return with_weights(actor, lambda parts: [rng.normal(part, card.parameter_noise) for part in parts])
