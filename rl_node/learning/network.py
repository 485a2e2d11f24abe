"""Networks on flat parameters.

Small networks lose their time to the overhead of each call. So a whole ensemble is one matrix product a layer,
and Adam and the target update each run over one flat array. The same code runs on numpy and on torch tensors.
"""

import math
from itertools import pairwise

import numpy as np

from rl_node.config.policy_kwargs import Activation, OptimizerKwargs
from rl_node.learning.adam import Adam
from rl_node.learning.backend import Array, Backend, side_by_side
from rl_node.learning.lane import Lane, Layers


class Network:
    """`members` networks of one shape, with a target copy and an optimiser."""

    def __init__(
        self,
        backend: Backend,
        sizes: list[int],
        members: int,
        activation: Activation = "relu",
        optimiser: OptimizerKwargs | None = None,
    ) -> None:
        self._activation = activation
        self._backend, self._xp, self.sizes, self.members = backend, backend.xp, sizes, members
        count = members * sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(sizes))
        self.parameters, self.target = backend.zeros(count), backend.zeros(count)
        self.adam = Adam(backend, count, optimiser)
        self._layers, self._target_layers = self.layers(self.parameters), self.layers(self.target)
        self._batch_size = 0

    def layers(self, flat: Array) -> Layers:
        """Views of a flat array."""
        layers, start = [], 0
        for fan_in, fan_out in pairwise(self.sizes):
            middle = start + self.members * fan_in * fan_out
            end = middle + self.members * fan_out
            layers.append((flat[start:middle].reshape(-1, fan_in, fan_out), flat[middle:end].reshape(-1, 1, fan_out)))
            start = end
        return layers

    def randomise(self, rng: np.random.Generator) -> None:
        """As torch starts a linear layer."""
        for weights, biases in self._layers:
            for part in (weights, biases):
                part[:] = self._backend.put(rng.uniform(-1, 1, tuple(part.shape)) / math.sqrt(weights.shape[1]))
        self.target[:] = self.parameters

    def forward(self, inputs: Array, target: bool = False, members: int | None = None) -> Array:
        """Outputs (members, batch, out) for inputs (batch, in). The next call may overwrite them."""
        self._allocate(len(inputs))
        layers = self._target_layers if target else self._layers
        return self._joined(side_by_side(lambda lane: lane.forward(layers, inputs, members), self._lanes))

    def learn(self, gradient: Array, rate: float, max_norm: float | None = None) -> None:
        """One Adam step, given the loss's gradient for the outputs of the last `forward`."""
        side_by_side(lambda lane: lane.backward(self._layers, gradient), self._lanes)
        total, *others = self._gradients
        for other in others:
            total += other
        if max_norm:
            total *= min(max_norm / (math.sqrt(total @ total) + 1e-6), 1.0)
        self.adam.step(self.parameters, total, rate)

    def input_gradient(self, gradient: Array, first: int) -> Array:
        """The loss's gradient for the inputs from column `first` on. The weights' gradients are not needed."""
        return self._joined(side_by_side(lambda lane: lane.input_gradient(self._layers, gradient, first), self._lanes))

    def follow(self, tau: float) -> None:
        step = self._xp.subtract(self.parameters, self.target, out=self._gradients[0])
        step *= tau
        self.target += step

    def _joined(self, parts: list[Array]) -> Array:
        return parts[0] if len(parts) == 1 else self._xp.concatenate(parts, -2)

    def _allocate(self, batch_size: int) -> None:
        if batch_size != self._batch_size:
            backend, count, self._batch_size = self._backend, len(self.parameters), batch_size
            parts = backend.split(batch_size, count)
            self._gradients = [backend.zeros(count) for _ in parts]
            self._lanes = [
                Lane(backend, rows, self.layers(gradient), self._activation)
                for rows, gradient in zip(parts, self._gradients, strict=True)
            ]
