"""Reading a trace, whatever its format."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from kerbline import plugins
from kerbline.errors import InputError
from kerbline.world.config import Coordinates, TraceTable, Traffic, validated
from kerbline.world.formats import cache, markup, ns2, sumo, tracks
from kerbline.world.formats.cleaning import clean
from kerbline.world.formats.fcd import read_fcd
from kerbline.world.formats.files import blaming, existing, files_in, first_text, is_parquet
from kerbline.world.formats.samples import Samples
from kerbline.world.formats.sources import FrameSource
from kerbline.world.formats.table import Table
from kerbline.world.trace import Trace


def trace_of(traffic: Traffic) -> Trace | None:
    """The trace that the settings name, read as they say. None stands for built-in traffic."""
    if traffic.trace is not None:
        return read_trace(
            traffic.trace, traffic.coordinates, table=traffic.table, reader=traffic.reader
        )
    if traffic.reader:
        raise InputError("traffic.reader needs a file to read. Set traffic.trace (--trace).")
    return None


def read_trace(
    path: str | Path,
    coordinates: Coordinates = "auto",
    *,
    table: TraceTable | Mapping[str, Any] | None = None,
    reader: str | None = None,
) -> Trace:
    """Read a file, a folder of files or a SUMO scenario. Degrees become local metres.

    `table` names columns and units. `reader` is a function of your own, as `module:name`.
    """
    path = existing("trace", path)
    settings = validated(Traffic, coordinates=coordinates, table=table or {})
    coordinates, options = settings.coordinates, settings.table
    with blaming(f"Cannot use the trace {path}"):
        if reader:
            return _with_reader(reader, path, coordinates, options)
        how = f"{coordinates} {path.is_dir()} {options.model_dump_json()}"
        return cache.cached(inputs_of(path), how, lambda: _read(path, coordinates, options))


def inputs_of(path: Path) -> list[Path]:
    """Every file on which the trace at `path` depends."""
    files = _sources(path)
    return sumo.inputs_of(files[0]) if sumo.is_scenario(files[0]) else files


def _sources(path: Path) -> list[Path]:
    files = files_in(path)
    if len(scenarios := [file for file in files if sumo.is_scenario(file)]) > 1:
        raise InputError(f"the folder holds {len(scenarios)} SUMO scenarios. Name one of them.")
    return scenarios or files


def _read(path: Path, coordinates: Coordinates, options: TraceTable) -> Trace:
    samples = Samples()
    for file in _sources(path):
        if file == path:
            _read_file(file, samples, coordinates, options, None)
            continue
        with blaming(file.name):
            if not is_parquet(file) and not first_text(file).strip():
                samples.counts["empty_files"] += 1
                continue
            first = len(samples)
            _read_file(file, samples, coordinates, options, file.stem)
        if len(samples) > first:
            samples.files.append((file.stem, slice(first, len(samples))))
    return clean(samples, coordinates, options)


def _read_file(
    path: Path, samples: Samples, coordinates: Coordinates, options: TraceTable, name: str | None
) -> None:
    if sumo.is_scenario(path):
        with sumo.simulated(path, coordinates == "degrees") as output:
            read_fcd(output, samples)
    elif markup.is_xml(path):
        read_fcd(path, samples)
    elif ns2.is_ns2(path):
        ns2.read_ns2(path, samples)
    else:
        table = Table.open(path, tracks.FIELDS, options)
        tracks.read_tracks(table, samples, coordinates, options, name)


def _with_reader(name: str, path: Path, coordinates: Coordinates, options: TraceTable) -> Trace:
    """Never cached, because a user's code may read anything."""
    reader, samples = plugins.resolve(name), Samples()
    try:
        found = reader(path)
        if hasattr(found, "iloc"):  # pandas, whose direct conversion would need PyArrow
            found = found.to_dict("list")
        if not isinstance(found, pl.LazyFrame):
            found = pl.DataFrame(found, strict=False, infer_schema_length=None)
        source = FrameSource(found.lazy())
    except Exception as error:
        raise InputError(f"{name} gave no table. {plugins.describe(error)}") from error
    tracks.read_tracks(Table(source, options), samples, coordinates, options, None)
    return clean(samples, coordinates, options)
