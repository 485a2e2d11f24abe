"""The forward and backward pass, written out, for one core's rows of a batch."""

from rl_node.config.policy_kwargs import Activation
from rl_node.learning.backend import Array, Backend

Layers = list[tuple[Array, Array]]  # weights (members, in, out) and biases (members, 1, out)
LEAK = 0.01  # slope of a leaky ReLU below 0


class Lane:
    """It keeps its arrays from one pass to the next."""

    def __init__(self, backend: Backend, rows: slice, gradients: Layers, activation: Activation) -> None:
        """`gradients` is where `backward` leaves those of the parameters."""
        self.rows, self._gradients, self._activation, self._xp = rows, gradients, activation, backend.xp
        members, count = len(gradients[0][0]), rows.stop - rows.start
        widths = [biases.shape[2] for _, biases in gradients]
        self._outputs = [backend.zeros(members, count, width) for width in widths]
        self._slopes = [backend.zeros(members, count, width) for width in widths[:-1]]
        self._zeros = [backend.zeros(count, width) for width in widths[:-1]]  # thrice as fast as a scalar 0
        self._ones = backend.zeros(members, 1, count) + 1

    def forward(self, layers: Layers, inputs: Array, members: int | None) -> Array:
        self._inputs = [inputs[self.rows]]
        for index, (weights, biases) in enumerate(layers):
            outputs = self._xp.matmul(self._inputs[-1], weights[:members], out=self._outputs[index][:members])
            outputs += biases[:members]
            if index < len(self._zeros):
                self._inputs.append(self._activate(outputs, self._zeros[index]))
        return outputs

    def backward(self, layers: Layers, gradient: Array) -> None:
        gradient = gradient[:, self.rows]
        for index in reversed(range(len(layers))):
            weights, biases = self._gradients[index]
            self._xp.matmul(self._inputs[index].swapaxes(-1, -2), gradient, out=weights)
            self._xp.matmul(self._ones, gradient, out=biases)
            if index:
                gradient = self._back_through(layers, index, gradient)

    def input_gradient(self, layers: Layers, gradient: Array, first: int) -> Array:
        gradient = gradient[:, self.rows]
        for index in reversed(range(1, len(layers))):
            gradient = self._back_through(layers, index, gradient)
        return (gradient @ layers[0][0][: len(gradient), first:].swapaxes(1, 2)).sum(0)

    def _back_through(self, layers: Layers, index: int, gradient: Array) -> Array:
        weights = layers[index][0][: len(gradient)].swapaxes(1, 2)
        outer = weights.shape[1] == 1  # BLAS is slow at those
        product = self._xp.multiply if outer else self._xp.matmul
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
