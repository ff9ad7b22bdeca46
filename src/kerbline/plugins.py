"""Finding a user's own code by name. This runs that code, so opening a run never comes here."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, reduce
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
                f"Cannot find {name}: no module '{module_name}' is installed, beside the "
                f"experiment's file or in {here}."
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


def given(function: Callable[..., Any], **offered: Any) -> Callable[..., Any]:
    """The function, with those of the offered keywords that its signature names."""
    names = inspect.signature(function).parameters
    wanted = {name: value for name, value in offered.items() if name in names}
    return partial(function, **wanted) if wanted else function


def source(name: str) -> Path | None:
    """The file of the module that `module:name` is found in. A notebook's has none."""
    resolve(name)
    file = getattr(sys.modules[name.partition(":")[0]], "__file__", None)
    return Path(file) if file else None


@contextmanager
def looking_in(folder: str | None) -> Iterator[None]:
    """Find modules in this folder too, then forget them: the next run may have its own, or an
    edited one, under the same name."""
    if folder is None:
        yield
        return
    before = set(sys.modules)
    sys.path.append(folder)
    try:
        yield
    finally:
        sys.path.remove(folder)
        new = sys.modules.keys() - before
        own = {name for name in new if "." not in name and _is_in(Path(folder), name)}
        for name in new:
            if name.partition(".")[0] in own:
                del sys.modules[name]


def describe(error: BaseException) -> str:
    """An error in a user's code, on one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def _is_in(folder: Path, name: str) -> bool:
    found = getattr(sys.modules[name], "__spec__", None)
    places = [found.origin, *(found.submodule_search_locations or ())] if found else []
    return any(place and Path(place).parent == folder for place in places)
