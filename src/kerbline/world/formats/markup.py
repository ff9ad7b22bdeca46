"""Streaming SUMO's XML."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.parsers import expat

from kerbline.errors import InputError
from kerbline.world.formats.files import check_size, first_text, open_bytes

BLOCK_BYTES = 1 << 22
ENDS_EARLY = {
    expat.errors.codes[message]
    for message in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_PARTIAL_CHAR,
    )
}


def is_xml(path: Path) -> bool:
    if path.name.lower().endswith((".xml", ".xml.gz")):
        return True
    return first_text(path).lstrip().startswith("<")


def parse(
    path: Path,
    element: Callable[[str, dict[str, str]], None],
    comment: Callable[[str], None] | None = None,
    edit: Callable[[Iterator[bytes]], Iterator[bytes]] = iter,
) -> str:
    """Call `element` for each one in the root, whose name is returned. `edit` sees bytes first."""
    parser, roots = expat.ParserCreate(), []

    def root(name: str, _: dict[str, str]) -> None:
        roots.append(name)
        parser.StartElementHandler = element

    def entity(name: str, *_: object) -> None:
        raise InputError(f"it declares the XML entity '{name}', which SUMO never does.")

    parser.StartElementHandler, parser.CommentHandler = root, comment
    parser.EntityDeclHandler = entity
    try:
        for block in edit(_blocks(path)):
            parser.Parse(block)
        parser.Parse(b"", True)
    except InputError:
        raise
    except expat.ExpatError as error:
        if error.code in ENDS_EARLY:
            raise InputError(
                f"it is cut off at line {error.lineno}. Did SUMO finish writing it?"
            ) from None
        raise InputError(f"it is not well-formed XML ({error}).") from None
    except (LookupError, ValueError) as error:
        if not roots:
            raise InputError(f"it cannot be read ({error}).") from None
        cause = f"it has no {error} attribute" if isinstance(error, KeyError) else error
        raise InputError(f"line {parser.CurrentLineNumber}: {cause}.") from None
    return roots[0]


def mentions(path: Path, text: bytes) -> bool:
    return any(text in block for block in _blocks(path))


def _blocks(path: Path) -> Iterator[bytes]:
    """Whole lines, unless they are very long."""
    with open_bytes(path) as file:
        if not (block := file.read(BLOCK_BYTES).lstrip()):
            raise InputError("it is empty.")
        while block:
            yield block + file.readline(BLOCK_BYTES)
            block = file.read(BLOCK_BYTES)
            check_size(file.tell())


def seconds(text: str) -> float:
    """Plain seconds, or [days:]hours:minutes:seconds from `--human-readable-time`."""
    parts = reversed(text.split(":"))
    total_s = sum(
        float(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86_400), strict=False)
    )
    if not math.isfinite(total_s):
        raise ValueError(f"'{text}' is not a time")
    return -abs(total_s) if text.startswith("-") else total_s
