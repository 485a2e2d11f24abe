"""SIGINT and SIGTERM as a flag, so that a loop ends at a point of its own choosing."""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def shutdown_flag() -> Iterator[threading.Event]:
    """An event that either signal sets. Only the main thread can take signals over."""
    flag = threading.Event()
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()

    def handle(*_: object) -> None:
        """A handler may interrupt a holder of the event's lock, such as another handler, so a thread takes it."""
        _thread.start_new_thread(flag.set, ())

    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield flag
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
