"""Where the networks' arithmetic runs."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numpy as np

Array = Any  # a numpy array, or a torch tensor on a device
Part = TypeVar("Part")
Result = TypeVar("Result")
SHARED_FROM = 2**24  # multiplications, from which half of them outweigh waking a thread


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

    def split(self, rows: int, weights: int) -> list[slice]:
        """A batch as one part, or as two where a network of that many weights is worth a second core."""
        if self._shares and rows > 1 and rows * weights >= SHARED_FROM:
            return [slice(0, rows // 2), slice(rows // 2, rows)]
        return [slice(0, rows)]


def side_by_side(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """The work on each of one or two parts. A second thread takes the second.

    BLAS's own threads spin as they wait, which makes training many times slower once another process wants a core.
    """
    if len(parts) == 1:
        return [work(parts[0])]
    second = _helper(os.getpid()).submit(work, parts[1])
    return [work(parts[0]), second.result()]
