"""Failures that a user can act on. Anything else that escapes is a bug."""

from collections.abc import Iterable
from difflib import get_close_matches


class RlNodeError(Exception):
    """The work began and cannot go on."""

    exit_code = 3


class Refused(RlNodeError, ValueError):
    """A setting or a file cannot be used. Nothing was started or changed."""

    exit_code = 2


class Stopped(RlNodeError):
    """The arm was stopped, and holds."""


class Interrupted(KeyboardInterrupt):
    """The process was asked to end, and has tidied up."""


def nearest(name: str, valid: Iterable[str]) -> str:
    """The valid name that `name` most resembles."""
    return get_close_matches(name[:100], list(valid), n=1, cutoff=0)[0]
