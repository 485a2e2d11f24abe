"""A connection to PyBullet that prints nothing, since standard output may be a program's input."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from rl_node.logs import redirected


@contextmanager
def silenced() -> Iterator[None]:
    """Discard what C code writes to standard output and standard error."""
    with Path(os.devnull).open("wb") as nowhere, redirected(nowhere.fileno(), 1, 2):
        yield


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
        links = {self.getJointInfo(body, index)[12].decode(): index for index in range(self.getNumJoints(body))}
        return {self.getBodyInfo(body)[0].decode(): -1} | links

    def close(self) -> None:
        if self.isConnected():
            with silenced():
                self.disconnect()
