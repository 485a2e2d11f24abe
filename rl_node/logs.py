"""Messages for people go to standard error, which leaves standard output to results."""

import ctypes
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager


class _CurrentStderr(logging.Handler):
    """Looks `sys.stderr` up each time, since a progress bar replaces it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def log_to_terminal() -> None:
    logger = logging.getLogger("rl_node")
    logger.handlers = [_CurrentStderr()]
    logger.setLevel(logging.INFO)
    logger.propagate = False


@contextmanager
def redirected(target: int, *streams: int) -> Iterator[None]:
    """Point file descriptors at another, which catches what C code prints too."""
    sys.stdout.flush()
    saved = {stream: os.dup(stream) for stream in streams}
    for stream in streams:
        os.dup2(target, stream)
    try:
        yield
    finally:
        sys.stdout.flush()
        ctypes.CDLL(None).fflush(None)
        for stream, copy in saved.items():
            os.dup2(copy, stream)
            os.close(copy)


def results_only() -> AbstractContextManager[None]:
    """Send whatever an env prints to standard error."""
    return redirected(2, 1)
