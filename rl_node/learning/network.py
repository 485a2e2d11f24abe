"""Networks on flat parameters, with the backward pass written out.

Small networks lose their time to the overhead of each call. So a whole ensemble is one matrix product a layer,
and Adam and the target update each run over one flat array. The same code runs on numpy and on torch tensors.
"""

import math
from itertools import pairwise

import numpy as np

from rl_node.config.policy_kwargs import Activation, OptimizerKwargs
from rl_node.learning.backend import Array, Backend

LEAK = 0.01  # slope of a leaky ReLU below 0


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
        self.parameters, self.target, self._gradient = (backend.zeros(count) for _ in range(3))
        self.adam = Adam(backend, count, optimiser)
        self._layers, self._target_layers, self._gradients = map(
            self.layers, (self.parameters, self.target, self._gradient)
        )
        self._batch_size = 0

    def layers(self, flat: Array) -> list[tuple[Array, Array]]:
        """Views of a flat array as each layer's weights (members, in, out) and biases (members, 1, out)."""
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
        """Outputs (members, batch, out) for inputs (batch, in). The next call overwrites them."""
        self._allocate(len(inputs))
        self._inputs = [inputs]
        for index, (weights, biases) in enumerate(self._target_layers if target else self._layers):
            outputs = self._backend.product(self._inputs[-1], weights[:members], self._outputs[index][:members])
            outputs += biases[:members]
            if index < len(self._zeros):
                self._inputs.append(self._activate(outputs, self._zeros[index]))
        return outputs

    def learn(self, gradient: Array, rate: float, max_norm: float | None = None) -> None:
        """One Adam step, given the loss's gradient for the outputs of the last `forward`."""
        for index in reversed(range(len(self._layers))):
            weights, biases = self._gradients[index]
            self._backend.product(self._inputs[index].swapaxes(-1, -2), gradient, weights)
            self._xp.matmul(self._ones[: self.members], gradient, out=biases)
            if index:
                gradient = self._back_through(index, gradient)
        if max_norm:
            self._gradient *= min(max_norm / (math.sqrt(self._gradient @ self._gradient) + 1e-6), 1.0)
        self.adam.step(self.parameters, self._gradient, rate)

    def input_gradient(self, gradient: Array, first: int) -> Array:
        """The loss's gradient for the inputs from column `first` on. The weights' gradients are not needed."""
        for index in reversed(range(1, len(self._layers))):
            gradient = self._back_through(index, gradient)
        return (gradient @ self._layers[0][0][: len(gradient), first:].swapaxes(1, 2)).sum(0)

    def follow(self, tau: float) -> None:
        self._xp.subtract(self.parameters, self.target, out=self._gradient)
        self._gradient *= tau
        self.target += self._gradient

    def _back_through(self, index: int, gradient: Array) -> Array:
        weights = self._layers[index][0][: len(gradient)].swapaxes(1, 2)
        outer = weights.shape[1] == 1  # BLAS is slow at those
        product = self._xp.multiply if outer else self._backend.product
        result = product(gradient, weights, out=self._slopes[index - 1][: len(gradient)])
        result *= self._slope(self._inputs[index])
        return result

    def _activate(self, values: Array, zeros: Array) -> Array:
        """In place."""
        xp = self._xp
        if self._activation == "relu":
            return xp.maximum(values, zeros, out=values)
        if self._activation == "tanh":
            return xp.tanh(values, out=values)
        below = xp.expm1(xp.minimum(values, zeros)) if self._activation == "elu" else LEAK * values
        return xp.maximum(values, below, out=values)

    def _slope(self, activated: Array) -> Array:
        if self._activation == "relu":
            return activated > 0
        if self._activation == "tanh":
            return 1 - activated * activated
        return (activated + 1).clip(max=1) if self._activation == "elu" else (activated > 0) * (1 - LEAK) + LEAK

    def _allocate(self, batch_size: int) -> None:
        if batch_size != self._batch_size:
            zeros, self._batch_size = self._backend.zeros, batch_size
            self._outputs = [zeros(self.members, batch_size, size) for size in self.sizes[1:]]
            self._slopes = [zeros(self.members, batch_size, size) for size in self.sizes[1:-1]]
            self._zeros = [zeros(batch_size, size) for size in self.sizes[1:-1]]  # thrice as fast as a scalar 0
            self._ones = zeros(self.members, 1, batch_size) + 1
