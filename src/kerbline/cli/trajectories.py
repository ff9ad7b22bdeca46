"""The commands that use a finished federated run."""

from pathlib import Path
from typing import Annotated

import typer

import kerbline
from kerbline.errors import InputError

Folder = Annotated[Path, typer.Argument(metavar="RUN", help="The run's folder.")]
Method = Annotated[str | None, typer.Option(metavar="NAME", help="Default: the run's first.")]
Seed = Annotated[int | None, typer.Option(metavar="S", help="Default: the run's first.")]
Point = Annotated[int, typer.Option(metavar="P", help="Of a sweep, counted from 0.")]


def predict(
    run: Folder,
    sequences: Annotated[
        Path, typer.Argument(metavar="INPUT", help="Six-frame sequences, in ApolloScape's columns.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="In the official submission format.")],
    method: Method = None,
    seed: Seed = None,
    point: Point = 0,
) -> None:
    """Predict trajectories with a run's trained model."""
    if out.exists() and sequences.exists() and out.samefile(sequences):
        raise InputError("--out names the input, which would be lost.")
    rows = kerbline.predict(run, sequences, method, seed=seed, point=point)
    try:
        out.write_text(rows.write_csv(include_header=False, separator=" ", float_precision=3))
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from None
    print(f"{len(rows):,} positions in {out}")


def explain(
    run: Folder,
    vehicle: Annotated[int, typer.Argument(help="Counted from 0.")],
    method: Method = None,
    seed: Seed = None,
    point: Point = 0,
) -> None:
    """Say why each of a vehicle's updates was accepted or refused."""
    print(kerbline.explain(run, vehicle, method, seed=seed, point=point))
