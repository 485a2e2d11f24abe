"""Pick and place from frozen primitives, with a meta-controller that chooses one, and its sub-goal, twice a second."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import onnxruntime

import rl_node
from rl_node.cell import Cell
from rl_node.config import Flat, Settings, resolve
from rl_node.control import Arm
from rl_node.env import ArmEnv
from rl_node.errors import Refused
from rl_node.extras.look_ahead import LookAhead
from rl_node.extras.series import publish, series_folder
from rl_node.extras.skill_graph import COMMAND_SIZE, HOLD, MEMORY_SIZE, SKILLS, skill_graph
from rl_node.interface import Interface
from rl_node.learning.plan import Result, portable_form
from rl_node.learning.trainer import Watcher
from rl_node.policy import CARRIED, Card, Policy
from rl_node.tasks import PickPlace
from rl_node.tasks.base import draw, region

ENV_ID = "Skills-v0"
ROUND = 250  # decisions between evaluations, and between fits of the look-ahead's model
META_DEFAULTS = {"algo.gamma": 0.8, "algo.net_arch": [64, 64], "algo.updates_per_step": 8, "train.steps": 60_000}


class Grasp(PickPlace):
    """From a little above the object, grasp it and lift it a little."""

    @staticmethod
    def defaults(arm: Arm, settings: Settings) -> Flat:
        return PickPlace.defaults(arm, settings) | {"episode_steps": 30, "tolerance": 0.02}

    def draw_start(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        place = draw(rng, self.start_region)
        above = rng.uniform([-0.05, -0.05, 0.9], [0.05, 0.05, 2]) * [1, 1, self.scene.object_size[2]]
        return place + above, np.append(place, [0, 0, 0, 1])

    def propose_goal(self, rng: np.random.Generator, object_pose: np.ndarray | None) -> np.ndarray:
        assert object_pose is not None
        return object_pose[:3] + SKILLS["grasp"].lift + rng.uniform(-1, 1, 3) * SKILLS["grasp"].span


class SkillEnv(gymnasium.Wrapper):
    """One step is one decision. The arm is driven by the graph that the finished policy has, less its top."""

    def __init__(self, settings: Settings, arm: Arm, graph: bytes, guide: LookAhead | None) -> None:
        super().__init__(arm_env := ArmEnv(Cell(settings, arm)))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._graph = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self.action_space = gymnasium.spaces.Box(-1, 1, (COMMAND_SIZE,), np.float32)
        self.hints, self.compute_reward = replace(arm_env.hints, guide=guide, motions=()), arm_env.compute_reward

    def reset(self, **options: Any) -> Any:
        self._observation, _ = super().reset(**options)
        return self._observation, {}

    def step(self, action: Any) -> Any:
        memory = np.zeros((1, MEMORY_SIZE), np.float32)
        for _ in range(HOLD):
            inputs = {key: value[None] for key, value in self._observation.items()}
            motion, memory = self._graph.run(
                ["action", "next_memory"], inputs | {"command": action[None], "memory": memory}
            )
            self._observation, reward, _, over, info = super().step(motion[0])
            if over:
                break
        return self._observation, reward, False, over, {"is_success": info["is_success"]}


def train_skills(
    given: Flat, run_dir: Path | None, named: Mapping[str, str], look_ahead: bool, watchers: Sequence[Watcher] = ()
) -> Result:
    """Primitives that are not named are trained first. Budgets and the result count control periods."""
    given = {"task.name": "pick_place"} | given
    folder = series_folder("skills", given | {"algo.guide": int(look_ahead)}, run_dir, "reach", "grasp", "meta")
    cell = Cell(resolve(given))
    contract = cell.contract
    if contract.needs.grip != "action" or not contract.moves_tool or contract.senses:
        raise Refused("skills are for task.name=pick_place, with tool actions and no further senses")
    primitives, trained = _primitives(given, cell, folder, named, watchers)
    interface = Interface.of(ArmEnv(cell))

    own = {
        key: value
        for key, value in (META_DEFAULTS | given).items()
        if key.startswith(("seed", "algo.", "train.", "eval."))
    }
    budget = max(resolve(own).train.steps // HOLD, 1)
    own |= {"env.id": ENV_ID, "device": "cpu", "eval.every_steps": ROUND}
    graph, guide = skill_graph(interface, primitives), None
    for steps in [*range(ROUND, budget, ROUND), budget] if look_ahead else [budget]:
        _register(cell.settings, cell.arm, graph, guide)
        meta = rl_node.train(own | {"train.steps": steps}, run_dir=folder / "meta", watchers=watchers)
        if meta.steps < steps:
            break
        guide = (
            LookAhead.fit(own, meta.run_dir, cell.task.reward)
            if steps < budget and meta.steps < steps + ROUND
            else None
        )

    top, carried = Policy.load(meta.policy), portable_form(cell.settings).flat(*CARRIED)
    steps = sum(result.steps for result in trained) + HOLD * meta.steps
    card = Card(steps=steps, interface=interface, settings=carried, arm=cell.arm, squash="clip")
    publish(folder, skill_graph(interface, primitives, top, card), folder / "grasp")
    return Result(folder, steps, meta.seconds + sum(result.seconds for result in trained))


def _register(settings: Settings, arm: Arm, graph: bytes, guide: LookAhead | None) -> None:
    """As a closure, which reaches the workers whole and puts no path into the run's settings."""

    def make(**_: Any) -> SkillEnv:
        return SkillEnv(settings, arm, graph, guide)

    gymnasium.registry.pop(ENV_ID, None)
    gymnasium.register(ENV_ID, make, max_episode_steps=settings.task.episode_steps)


def _primitives(
    given: Flat, cell: Cell, folder: Path, named: Mapping[str, str], watchers: Sequence[Watcher]
) -> tuple[dict[str, Policy], list[Result]]:
    """Carrying is reaching with the gripper closed, so one policy serves for both."""
    shared = {key: value for key, value in given.items() if not key.startswith(("task.", "algo.", "train.", "eval."))}
    table = cell.settings.scene.table_height
    space = region(cell.arm, 0.36, table + 0.025, table + 0.3)
    recipes: dict[str, Flat] = {
        "reach": {"task.name": "reach", "task.start_region": space, "task.goal_region": space},
        "grasp": {"task.name": Grasp, "train.steps": 6000, "algo.gamma": 0.95, "eval.every_steps": 1000},
    }
    trained = {
        name: rl_node.train(shared | recipe, run_dir=folder / name, watchers=watchers)
        for name, recipe in recipes.items()
        if name not in named
    }
    sources = {name: str(result.policy) for name, result in trained.items()} | dict(named)
    primitives = {name: Policy.load(sources.get(name, sources["reach"])) for name in SKILLS}
    for name, policy in primitives.items():
        size = cell.contract.observation_size if SKILLS[name].grip is None else cell.contract.layout["gripper"].start
        if not policy.card.arm or policy.interface.sizes["observation"] != size:
            raise Refused(f"the {name} primitive must be trained on {'pick_place' if name == 'grasp' else 'reach'}")
        policy.card.refuse_mismatch(f"the {name} primitive", cell.settings, cell.arm, policy.interface, "control.")
    return primitives, list(trained.values())
