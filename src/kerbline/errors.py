"""The error that means "your input is wrong", as opposed to a fault in Kerbline."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Wrong input. The message names the cause, and the command line exits with status 2."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or all of them when none is near."""
    options = list(known)
    if nearest := get_close_matches(word.lower(), options, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(options)}."
