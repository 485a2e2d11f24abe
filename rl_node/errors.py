"""Failures that a user can act on. Anything else that escapes is a bug."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class RlNodeError(Exception):
    """The work began and cannot go on."""

    exit_code = 3


class Refused(RlNodeError, ValueError):
    """A setting or a file cannot be used. Nothing was started or changed."""

    exit_code = 2


class Busy(Refused):
    """Another process is writing to the folder."""


class Stopped(RlNodeError):
    """The arm was stopped, and holds."""


class Interrupted(KeyboardInterrupt):
    """The process was asked to end, and has tidied up."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """For imports of libraries that are installed only on request."""
    try:
        yield
    except ImportError as error:
        raise Refused(f'{error}. In rl_node\'s folder, run: pip install ".[{extra}]"') from None


def nearest(name: str, valid: Iterable[str]) -> str:
    """The valid name that `name` most resembles."""
    return get_close_matches(name[:100], list(valid), n=1, cutoff=0)[0]
