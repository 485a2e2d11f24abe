"""A connection to PyBullet that prints nothing, since standard output may be a program's input."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any


@contextmanager
def silenced() -> Iterator[None]:
    """Discard what C code writes to standard output and standard error."""
    sys.stdout.flush()
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    with open(os.devnull, "wb") as nowhere:
        for stream in saved:
            os.dup2(nowhere.fileno(), stream)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        for stream, copy in saved.items():
            os.dup2(copy, stream)
            os.close(copy)


class Bullet:
    """The `pybullet` module, with its functions bound to one physics server."""

    def __init__(self, gui: bool = False) -> None:
        with silenced():
            import pybullet

            self._module = pybullet
            self._client = pybullet.connect(pybullet.GUI if gui else pybullet.DIRECT)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._module, name)
        if callable(value) and not isinstance(value, type):
            value = partial(value, physicsClientId=self._client)
        setattr(self, name, value)
        return value

    def joint_indices(self, body: int) -> dict[str, int]:
        return {self.getJointInfo(body, index)[1].decode(): index for index in range(self.getNumJoints(body))}

    def link_indices(self, body: int) -> dict[str, int]:
        return {self.getJointInfo(body, index)[12].decode(): index for index in range(self.getNumJoints(body))}

    def close(self) -> None:
        if self.isConnected():
            with silenced():
                self.disconnect()
