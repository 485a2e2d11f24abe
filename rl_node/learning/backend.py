"""Where the networks' arithmetic runs."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

Array = Any  # a numpy array, or a torch tensor on a device
SHARED_FROM = 2**24  # multiplications, from which half of a product outweighs waking a thread


@cache
def _helper(process: int) -> ThreadPoolExecutor:
    """One for each process, since a fork keeps no threads."""
    return ThreadPoolExecutor(1, initializer=np.seterr, initargs=("ignore",))


class Backend:
    """numpy, or torch on the named device."""

    def __init__(self, device: str | None = None, second_core: bool = True) -> None:
        self.xp: Any = np
        self._device, self._shares = device, second_core and not device
        if device:
            import torch

            self.xp = torch

    def put(self, array: Any) -> Array:
        array = np.asarray(array, np.float32)
        return self.xp.as_tensor(array, device=self._device) if self._device else array

    def get(self, array: Array) -> np.ndarray:
        """A copy, on the host."""
        return np.array(array.cpu().numpy() if self._device else array)

    def zeros(self, *shape: int) -> Array:
        return self.put(np.zeros(shape, np.float32))

    def product(self, left: Array, right: Array, out: Array) -> Array:
        """Matrix products, as (members, rows, columns). A second thread takes half of a large one.

        BLAS's own threads spin as they wait, which makes training many times slower once another process wants a core.
        """
        if not self._shares or out.size * left.shape[-1] < SHARED_FROM:
            return self.xp.matmul(left, right, out=out)
        half = out.shape[1] // 2
        upper = _helper(os.getpid()).submit(np.matmul, left[..., :half, :], right, out[:, :half])
        np.matmul(left[..., half:, :], right, out[:, half:])
        upper.result()
        return out
