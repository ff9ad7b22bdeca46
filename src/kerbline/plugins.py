"""Finding a user's own code by name. This runs that code, so opening a run never comes here."""

import sys
from collections.abc import Callable
from functools import reduce
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any

from kerbline.errors import InputError


def is_name(text: str) -> bool:
    """Whether the text names a user's code, and not one of Kerbline's own methods or choices."""
    return ":" in text


def resolve(name: str) -> Callable[..., Any]:
    """The callable `module:name`, from an installed module or one in the working directory."""
    module_name, _, attribute = name.partition(":")
    if not all(part.isidentifier() for part in (*module_name.split("."), *attribute.split("."))):
        raise InputError(f"Write {name!r} as module:name, such as mine:read for read in mine.py.")
    # Last on the path, so that a stray file cannot stand in for a library. It stays there for
    # whatever the module imports later.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    invalidate_caches()
    try:
        module = import_module(module_name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(
            f"{error.name}."
        ):
            raise InputError(
                f"Cannot find {name}: no module '{module_name}' is installed or in {here}."
            ) from None
        raise InputError(f"Cannot import {name}: {describe(error)}") from error
    try:
        found: Any = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        where = getattr(module, "__file__", None) or module_name
        raise InputError(f"Cannot find {name}: {where} has no '{attribute}'.") from None
    if not callable(found):
        raise InputError(f"{name} is a {type(found).__name__}, which cannot be called.")
    return found


def describe(error: Exception) -> str:
    """An error in a user's code, on one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"
