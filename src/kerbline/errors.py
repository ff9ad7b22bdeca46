"""The errors that users meet, as opposed to faults in Kerbline."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Wrong input. The message names the cause, and the command line exits with status 2."""


class FailedCellsError(RuntimeError):
    """Some cells of a run failed. The rest are stored, and the command line exits with status 1."""


def missing_extra(extra: str, purpose: str) -> InputError:
    """`purpose` opens the sentence, as in "Running a SUMO scenario"."""
    return InputError(
        f"{purpose} needs the extra '{extra}'. Install it with: pip install \"kerbline[{extra}]\""
    )


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or all of them when none is near."""
    options = list(known)
    if nearest := get_close_matches(word.lower(), options, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(options)}."
