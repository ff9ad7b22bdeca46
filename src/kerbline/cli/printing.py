"""Facts, printed for people or for programs."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

import typer

CHECK_FAILED = 1

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def print_facts(facts: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(facts))
        return
    width = max(map(len, facts)) + 2
    for name, value in facts.items():
        if isinstance(value, dict):
            value = in_a_line(value) or "-"
        print(f"{name:{width}}{value}")


def in_a_line(facts: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in facts.items())
