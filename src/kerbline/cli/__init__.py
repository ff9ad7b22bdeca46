"""The command line: arguments and printing only.

Each command imports what it needs, so that `--help` waits for nothing.
"""

import sys
from pathlib import Path
from typing import Annotated

import typer

import kerbline
from kerbline.cli import data, ledger, privacy, trajectories
from kerbline.cli.printing import CHECK_FAILED
from kerbline.errors import FailedCellsError, InputError, suggest

WRONG_INPUT = 2

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def main() -> None:
    try:
        app(prog_name="kerbline")
    except (InputError, FailedCellsError) as error:
        print(f"kerbline: {error}", file=sys.stderr)
        sys.exit(WRONG_INPUT if isinstance(error, InputError) else CHECK_FAILED)


@app.callback(invoke_without_command=True)
def _options(
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """From a city's traffic to trained policies and a comparison you can defend."""
    if show_version:
        from importlib.metadata import version

        print(version("kerbline"))
        raise typer.Exit


@app.command()
def run(
    experiment: Annotated[str, typer.Argument(help="A preset's name or a TOML file.")],
    trace: Annotated[
        str | None, typer.Option(metavar="PATH", help="A trace, in place of built-in traffic.")
    ] = None,
    methods: Annotated[
        str | None, typer.Option(metavar="A,B", help="The methods to compare, or all.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(metavar="N", help="How many seeds.")] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, by its dotted key."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run's folder. Default: runs/NAME.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="Processes. Default: one a core, up to 4.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask cluster to run on instead.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the run that is in --out.")
    ] = False,
) -> None:
    """Train and compare methods, and write a report. The same command resumes a stopped run."""
    from kerbline.experiment import spec

    try:
        finished = kerbline.run(
            experiment,
            trace=trace,
            methods=None if methods is None else methods.replace(",", " ").split(),
            seeds=seeds,
            settings=dict(map(spec.parse_assignment, assignments or [])),
            out=out,
            jobs=jobs,
            scheduler=scheduler,
            overwrite=overwrite,
        )
    except KeyboardInterrupt:
        print("Stopped. The same command resumes from the finished cells.", file=sys.stderr)
        raise
    from kerbline.experiment.reporting import in_words

    print(in_words(finished))
    print(f"Report: {finished.path / 'report.html'}")


@app.command()
def presets() -> None:
    """List the presets."""
    for name, purpose in kerbline.presets().items():
        print(f"{name:24}{purpose}")


@app.command()
def new(preset: Annotated[str, typer.Argument(help="The preset to start from.")]) -> None:
    """Print a preset with every setting, to save and edit."""
    from kerbline.experiment import spec

    if preset not in (known := spec.presets()):
        raise InputError(f"There is no preset '{preset}'. {suggest(preset, known)}")
    _name, *settings = spec.load(preset).to_toml().splitlines()  # a file is named after itself
    print(f"# {known[preset]}", *settings, sep="\n")


@app.command()
def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Runs' folders.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The page. Default for several runs: comparison.html."),
    ] = None,
) -> None:
    """Rebuild a run's report, or put several runs side by side."""
    print(kerbline.report(*runs, out=out))


app.command()(data.trace)
app.command()(data.parking)
app.command()(trajectories.predict)
app.command()(trajectories.explain)
app.add_typer(privacy.app, name="privacy")
app.add_typer(ledger.app, name="ledger")
