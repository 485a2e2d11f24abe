"""Messages for people go to standard error, which leaves standard output to results."""

import logging
import sys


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
