"""Mirrors a run's rows to Weights & Biases."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from rl_node.config import Settings
from rl_node.errors import Refused, needs_extra
from rl_node.runs.folder import Run
from rl_node.runs.identity import digest, storable
from rl_node.runs.metrics import numbers_of

with needs_extra("wandb"):
    import wandb


@contextmanager
def mirrored(run: Run, settings: Settings) -> Iterator[None]:
    """A resumed run goes on under the same id. wandb's own files stay out of the run folder."""
    identity = digest(os.path.realpath(run.path))[:16]
    try:
        mirror = wandb.init(
            project=settings.train.wandb, name=run.path.name, id=identity, resume="allow", config=storable(settings)
        )
    except wandb.Error as error:
        raise Refused(f"train.wandb: {error}") from None
    with mirror:
        mirror.define_metric("*", step_metric="steps")  # evaluations arrive after later rows of progress
        run.metrics.listeners.append(lambda row: mirror.log(numbers_of(row) | {"steps": row["steps"]}))
        yield
