"""A callback as users write one. It stands apart from the wrapper, because it loads torch."""

from pathlib import Path

from stable_baselines3.common.callbacks import BaseCallback


class Counter(BaseCallback):
    def __init__(self, until):
        super().__init__()
        self._until = until

    def _on_step(self):
        return self.num_timesteps < self._until

    def _on_training_end(self):
        Path("calls").write_text(f"{self.n_calls} {sorted(self.locals['infos'][0])}")
