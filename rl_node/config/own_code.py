"""Users' own classes, named as `module:Class`. Files are data: only the present command may cause an import."""

import os
import pkgutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rl_node.errors import Refused

GIVEN: dict[str, Any] = {}  # classes and functions that came as objects, by the names that stand for them


def name_of(code: Any) -> str:
    script = getattr(sys.modules["__main__"], "__file__", "script")
    name = f"{Path(script).stem if code.__module__ == '__main__' else code.__module__}:{code.__qualname__}"
    GIVEN[name] = code
    return name


def _name_and_keywords(entry: str | Mapping[str, Any]) -> tuple[str, Any]:
    return (entry, None) if isinstance(entry, str) else next(iter(entry.items()))


def given_for(entries: Iterable[str | Mapping[str, Any]]) -> dict[str, Any]:
    """The part of GIVEN that the entries name. The rest could cost another process seconds to import."""
    return {name: GIVEN[name] for name, _ in map(_name_and_keywords, entries) if name in GIVEN}


def search_here() -> None:
    """Let modules in the working folder be found, after all installed ones."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)


def search_path() -> dict[str, str]:
    """The environment in which another process finds the same modules as this one."""
    return {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}


def load(name: str, key: str) -> Any:
    search_here()
    try:
        return GIVEN.get(name) or pkgutil.resolve_name(name)
    except Exception as error:  # importing runs the user's module
        raise Refused(f"{key}: cannot load {name}: {type(error).__name__}: {error}") from None


def build(entry: str | Mapping[str, Any], key: str, *arguments: Any) -> Any:
    """Call `module:Class`, or `{module:Class: {keyword: value}}`."""
    name, keywords = _name_and_keywords(entry)
    make = load(name, key)
    try:
        return make(*arguments, **(keywords or {}))
    except Exception as error:
        raise Refused(f"{key}: {name} raised {type(error).__name__}: {error}") from None


def require_named(stored: Mapping[str, Any], given: Iterable[str]) -> None:
    """Refuse stored settings that name code, unless the user gives those settings again."""
    for key in ("env.id", "task.name", "env.wrappers", "train.callbacks"):
        value = stored.get(key)
        if value and (":" in value or not isinstance(value, str)) and key not in given:
            shown = value if isinstance(value, str) else f'"{value}"'
            raise Refused(f"a stored {key} never imports a module by itself: if you trust it, add {key}={shown}")
