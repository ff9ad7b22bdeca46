"""Opening users' files, and saying which one is at fault."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from kerbline.errors import InputError

MOST_FILES = 100_000
MOST_BYTES = 16e9


@contextmanager
def blaming(prefix: str) -> Iterator[None]:
    """Put `prefix` before the cause of whatever goes wrong with a file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}: {error}") from None
    except EOFError:
        raise InputError(f"{prefix}: it is cut off: the compressed data ends early.") from None
    except (OSError, zlib.error) as error:
        raise InputError(f"{prefix}: it cannot be read ({error}).") from None


def existing(what: str, path: str | Path) -> Path:
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"The {what} {path} does not exist.")
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"The {what} {path} is a pipe or a device. Save it to a file first.")
    with blaming(f"Cannot use the {what} {path}"):
        check_size(sum(file.stat().st_size for file in files_in(path)))
    return path


def check_size(size_bytes: int) -> None:
    if size_bytes > MOST_BYTES:
        raise InputError(f"it holds more than {MOST_BYTES / 1e9:g} GB, which is the limit.")


def files_in(path: Path) -> list[Path]:
    """The file itself, or a folder's files in order of name, less hidden ones and its notes."""
    if not path.is_dir():
        return [path]
    files = sorted(
        file
        for file in path.iterdir()
        if file.is_file()
        and not file.name.lower().startswith((".", "~$", "readme", "licen", "thumbs.db"))
        and file.suffix.lower() not in (".md", ".pdf", ".png", ".jpg", ".ini")
    )
    if not files:
        raise InputError("the folder holds no data files.")
    if len(files) > MOST_FILES:
        raise InputError(f"the folder holds {len(files):,} files; the limit is {MOST_FILES:,}.")
    return files


def open_bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def _magic(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read(4)


def is_parquet(path: Path) -> bool:
    return _magic(path) == b"PAR1"


def open_text(path: Path) -> IO[str]:
    """Bytes that are not Unicode are spelt out, so that different names stay different."""
    encoding = json.detect_encoding(_magic(path))
    return io.TextIOWrapper(open_bytes(path), encoding, errors="backslashreplace")


def first_text(path: Path) -> str:
    """Enough of a file to tell its format and layout."""
    with open_text(path) as file:
        return file.read(1 << 16)
