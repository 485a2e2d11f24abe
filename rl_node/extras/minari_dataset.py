"""Writes a recording's or a run's episodes as a Minari dataset."""

import os
import re
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
from gymnasium import spaces

from rl_node.episode import Episode
from rl_node.errors import Refused, needs_extra
from rl_node.interface import PLAIN, Interface
from rl_node.runs.recording import read_card, read_episodes

with needs_extra("minari"):
    import minari
    from minari.data_collector import EpisodeBuffer


def export_episodes(source: Path, out: Path) -> None:
    """`out` is the dataset's folder: its parent is the MINARI_DATASETS_PATH, and its name the id."""
    interface = read_card(source).interface
    if not re.fullmatch(r"[\w-]+-v\d+", out.name):
        raise Refused(f"Minari names a dataset like pick-v0, so {out} cannot be one")
    if out.exists():
        raise Refused(f"{out} exists already")
    if not any(read_episodes(source)):
        raise Refused(f"{source} holds no episode")
    boxes = {key: spaces.Box(-np.inf, np.inf, (size,), np.float32) for key, size in interface.sizes.items()}
    low, high = np.reshape([interface.action_low, interface.action_high], (2, *interface.action_shape)).astype(
        np.float32
    )
    with patch.dict(os.environ, MINARI_DATASETS_PATH=str(out.absolute().parent)), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the author, the code's address and other things that we do not know
        minari.create_dataset_from_buffers(
            out.name,
            [_buffer(index, episode, interface) for index, episode in enumerate(read_episodes(source))],
            observation_space=boxes[PLAIN] if list(boxes) == [PLAIN] else spaces.Dict(boxes),  # type: ignore[arg-type]
            action_space=spaces.Box(low, high),
        )


def _buffer(index: int, episode: Episode, interface: Interface) -> EpisodeBuffer:
    last, (factor, offset) = np.arange(episode.steps) == episode.steps - 1, interface.scaling()
    observations = interface.unflatten(episode.observations)
    return EpisodeBuffer(
        id=index,
        seed=episode.seed,
        observations=observations[PLAIN] if list(observations) == [PLAIN] else observations,  # type: ignore[arg-type]
        actions=(episode.actions * factor + offset).reshape(-1, *interface.action_shape),  # type: ignore[arg-type]
        rewards=episode.rewards.tolist(),
        terminations=(last & episode.terminated).tolist(),
        truncations=(last & (not episode.terminated)).tolist(),
    )
