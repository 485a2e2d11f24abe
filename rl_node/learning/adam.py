"""Adam over one flat array, with torch's arithmetic."""

import math

from rl_node.config.policy_kwargs import OptimizerKwargs
from rl_node.learning.backend import Array, Backend


class Adam:
    FLUSH_EVERY, NEGLIGIBLE = 100, 1e-30

    def __init__(self, backend: Backend, size: int, options: OptimizerKwargs | None = None) -> None:
        self._xp, self._options = backend.xp, options or OptimizerKwargs()
        self.mean, self.square, self._scratch = (backend.zeros(size) for _ in range(3))
        self.count = 0

    def step(self, parameters: Array, gradient: Array, rate: float) -> None:
        xp, scratch, (first, second) = self._xp, self._scratch, self._options.betas
        self.count += 1
        if decay := self._options.weight_decay:
            gradient += xp.multiply(parameters, decay, out=scratch)
        self.mean *= first
        self.mean += xp.multiply(gradient, 1 - first, out=scratch)
        self.square *= second
        xp.multiply(gradient, gradient, out=scratch)
        self.square += xp.multiply(scratch, 1 - second, out=scratch)
        correction = math.sqrt(1 - second**self.count)
        xp.sqrt(self.square, out=scratch)
        scratch += self._options.eps * correction
        xp.divide(self.mean, scratch, out=scratch)
        scratch *= rate * correction / (1 - first**self.count)
        parameters -= scratch
        if self.count % self.FLUSH_EVERY == 0:  # a dead unit's moments decay into denormals, which CPUs are slow on
            for moment in (self.mean, self.square):
                moment[abs(moment) < self.NEGLIGIBLE] = 0
