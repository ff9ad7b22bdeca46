"""Settings by dotted key, such as `traffic.vehicles`: their paths, and checking them."""

from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from kerbline.errors import InputError

Dotted = dict[str, Any]
Model = TypeVar("Model", bound=BaseModel)


def flattened(table: Mapping[str, Any]) -> Dotted:
    def pairs(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in table.items():
            if isinstance(value, Mapping):
                yield from pairs(value, f"{prefix}{key}.")
            else:
                yield prefix + key, value

    return dict(pairs(table, ""))


def nested(settings: Dotted) -> dict[str, Any]:
    root: dict[str, Any] = {}
    for key, value in settings.items():
        *tables, name = key.split(".")
        table = root
        for part in tables:
            table = table.setdefault(part, {})
        table[name] = value
    return root


def under(table: str, settings: Dotted) -> Dotted:
    """The settings of one table, without its name."""
    start = f"{table}."
    return {key.removeprefix(start): v for key, v in settings.items() if key.startswith(start)}


def outside(table: str, settings: Dotted) -> Dotted:
    return {key: value for key, value in settings.items() if not key.startswith(f"{table}.")}


def names_a_file(key: str) -> bool:
    return key.endswith((".trace", "_file"))


def with_absolute_paths(settings: Dotted, folder: Path) -> Dotted:
    def absolute(value: Any) -> Any:
        if isinstance(value, list):
            return [absolute(item) for item in value]
        is_path = value and isinstance(value, str | Path)
        return str((folder / Path(value).expanduser()).resolve()) if is_path else value

    return {
        key: absolute(value) if names_a_file(key) or key.endswith("_folder") else value
        for key, value in settings.items()
    }


@cache
def defaults(model: type[BaseModel]) -> Dotted:
    return flattened(model().model_dump())


def validated(model: type[Model], settings: Dotted, known: Dotted) -> Model:
    """`known` has every key that the user may have meant, with its default."""
    for key, value in settings.items():
        if key not in known:
            raise InputError(f"There is no setting '{key}'. {_nearest(key, list(known))}")
        if isinstance(value, bool) and not isinstance(known[key], bool):
            raise InputError(f"{key} = {value}: this setting is not a switch.")
    try:
        return model.model_validate(nested(settings))
    except ValidationError as error:
        raise InputError(_explain(error.errors()[0])) from None


def _nearest(key: str, known: list[str]) -> str:
    """A right name in the wrong table is as likely as a slip of the finger."""

    def likeness(candidate: str) -> float:
        pairs = (key, candidate), (key.rpartition(".")[2], candidate.rpartition(".")[2])
        return sum(SequenceMatcher(None, typed.lower(), meant).ratio() for typed, meant in pairs)

    return f"Did you mean '{max(known, key=likeness)}'?"


def _explain(error: ErrorDetails) -> str:
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    cause = error["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
    cause = cause.replace("a valid tuple", "a list in square brackets")
    if isinstance(error["input"], dict):
        return f"Impossible settings{f' in [{key}]' if key else ''}: {cause}."
    return f"{key} = {error['input']!r}: {cause}{'' if cause.endswith('?') else '.'}"
