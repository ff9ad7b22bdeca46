"""Traces that have been read before.

An entry is named after the content of its files, the options and the code that read them, so it
cannot be stale. One that is damaged, or a cache that cannot be written, only costs a fresh read.
"""

import hashlib
import json
import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import mkstemp

import numpy as np
from platformdirs import user_cache_path
from pyproj import Proj

from kerbline.world.trace import Trace

FORMAT = 1
MOST_BYTES = 2 << 30
MOST_ENTRIES = 200
ARRAYS = ("vehicle", "time_s", "xy_m")


def folder() -> Path:
    return Path(os.environ.get("KERBLINE_CACHE_DIR") or user_cache_path("kerbline")) / "traces"


def cached(files: list[Path], options: str, read: Callable[[], Trace]) -> Trace:
    before = _stamps(files)
    entry = folder() / f"{FORMAT}-{_digest(files, options)}.npz"
    with suppress(OSError, EOFError, KeyError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return _load(entry)
    trace = read()
    if _stamps(files) == before:
        with suppress(OSError):
            _store(entry, trace)
            _trim(entry.parent)
    return trace


def _stamps(files: list[Path]) -> list[tuple[int, int]]:
    return [(status.st_size, status.st_ctime_ns) for status in map(Path.stat, files)]


def _digest(files: list[Path], options: str) -> str:
    here = Path(__file__).parent
    digest = hashlib.sha256(options.encode())
    for path in (*sorted(here.glob("*.py")), here.parent / "trace.py", *files):
        with path.open("rb") as file:
            digest.update(os.fsencode(path.name) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _load(entry: Path) -> Trace:
    with entry.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        about = json.loads(stored["about"].tobytes())
        projection = about.pop("projection")
        trace = Trace(
            **{name: stored[name] for name in ARRAYS},
            **about,
            projection=Proj(projection) if projection else None,
        )
    with suppress(OSError):
        os.utime(entry)
    return trace


def _store(entry: Path, trace: Trace) -> None:
    about = {name: getattr(trace, name) for name in ("names", "unit_m", "format", "counts")}
    about["projection"] = trace.projection.srs if trace.projection else None
    arrays = {name: getattr(trace, name) for name in ARRAYS}
    entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Readers see a whole entry or none. A draft left by a crash is trimmed like an old entry.
    handle, draft = mkstemp(".npz", "draft-", entry.parent)
    try:
        with os.fdopen(handle, "wb") as file:
            np.savez(file, about=np.frombuffer(json.dumps(about).encode(), np.uint8), **arrays)
        Path(draft).replace(entry)
    finally:
        Path(draft).unlink(missing_ok=True)


def _trim(cache: Path) -> None:
    """Remove the entries that were used longest ago."""
    entries = sorted(
        ((path.stat(), path) for path in cache.glob("*.npz")), key=lambda e: -e[0].st_mtime_ns
    )
    held = 0
    for count, (status, path) in enumerate(entries):
        held += status.st_size
        if held > MOST_BYTES or count >= MOST_ENTRIES:
            path.unlink(missing_ok=True)
