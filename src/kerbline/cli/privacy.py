"""`kerbline privacy`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from kerbline.cli.printing import CHECK_FAILED, AsJson

app = typer.Typer(no_args_is_help=True)


@app.callback()
def _group() -> None:
    """Check the location privacy mechanism."""


@app.command()
def audit(
    mechanism: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="real (the default), simulated (the default without OpenDP), cheapest-of, "
            "area-noise, or one that leaks: algorithm-1, fresh-noise.",
        ),
    ] = None,
    epsilon: Annotated[float, typer.Option(help="The claim, per 100 m.")] = 1.0,
    cars: Annotated[int, typer.Option(help="More give a tighter bound.")] = 5000,
    confidence: Annotated[float, typer.Option(help="That the bound holds.")] = 0.999,
    seed: Annotated[int, typer.Option(help="Of everything but OpenDP's noise.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Measure a lower bound on epsilon. Exit with status 1 if it is above the claim."""
    from kerbline.privacy import audit as game

    found = game.audit(mechanism, epsilon, cars=cars, confidence=confidence, seed=seed)
    words = (
        f"{'Passed' if found.passed else 'Failed'}: mechanism '{found.mechanism}' claims epsilon "
        f"{epsilon:g} per 100 m, and spends at least {found.epsilon_lower_bound:.3g}, "
        f"with {100 * confidence:g}% confidence.\n"
        f"An observer placed {found.right_guesses} cars rightly and {found.wrong_guesses} wrongly. "
        f"The median report is {found.median_error_m:.0f} m off."
    )
    print(json.dumps(asdict(found)) if as_json else words)
    if not found.passed:
        raise typer.Exit(CHECK_FAILED)
