"""Reading an experiment from a preset or a TOML file, with changes by dotted key."""

import math
import re
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Any

from kerbline.errors import InputError, suggest
from kerbline.experiment import dotted
from kerbline.experiment.dotted import Dotted
from kerbline.experiment.plan import Experiment, Outline, Part, Plan, Point
from kerbline.experiment.systems import System

PRESETS = files("kerbline.experiment") / "presets"
MOST_POINTS = 1000
LARGEST_FILE_BYTES = 1_000_000
OWN_KEYS = dict.fromkeys([*Outline.model_fields, *Plan.model_fields])


def presets() -> dict[str, str]:
    """Each preset's name and what it is for."""
    return {
        file.name.removesuffix(".toml"): file.read_text("utf-8").splitlines()[0].removeprefix("# ")
        for file in sorted(PRESETS.iterdir(), key=lambda file: file.name.removesuffix(".toml"))
    }


def load(source: str | Path, changes: Mapping[str, Any] | None = None) -> Experiment:
    """`source` is a preset's name or a TOML file. A change to a swept setting ends its sweep."""
    stated, folder = _read(source)
    changed = dotted.with_absolute_paths(dotted.flattened(changes or {}), Path.cwd())
    layers = stated, changed
    shared = {key: of.pop(key) for of in layers for key in Outline.model_fields if key in of}
    outline = dotted.validated(Outline, shared, OWN_KEYS)
    points = [point for part in _parts(*layers).items() for point in _points(*part)]
    experiment = Experiment(outline, points)
    if experiment.code and not outline.code_folder:
        return Experiment(outline.model_copy(update={"code_folder": str(folder)}), points)
    return experiment


def parse_assignment(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where the value is TOML or else plain text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise InputError(f"--set takes KEY=VALUE, such as traffic.vehicles=20, and not '{text}'.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def _read(source: str | Path) -> tuple[Dotted, Path]:
    """The settings, and the folder from which their paths count."""
    path = Path(source).expanduser()
    if source in presets():
        text = (PRESETS / f"{source}.toml").read_text("utf-8")
        return {"name": source} | dotted.flattened(tomllib.loads(text)), Path.cwd()
    if not path.is_file():
        hint = "" if path.suffix else f" {suggest(str(source), presets())}"
        raise InputError(f"'{source}' is neither a preset nor a file.{hint}")
    if path.stat().st_size > LARGEST_FILE_BYTES:
        raise InputError(f"{path} is too large to be an experiment. A trace goes after --trace.")
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path} cannot be read as TOML in UTF-8: {error}") from None
    if not table:
        raise InputError(f"{path} holds no settings. `kerbline new uav` prints a file to edit.")
    settings, folder = {"name": path.stem} | dotted.flattened(table), path.parent.resolve()
    return dotted.with_absolute_paths(settings, folder), folder


def _parts(stated: Dotted, changed: Dotted) -> dict[str, Dotted]:
    """Each part's settings. One that is outside `[parts]` goes to every part that has it."""
    names = dict.fromkeys(key.partition(".")[0] for key in dotted.under("parts", stated))
    if not names:
        return {"": _merged(stated, changed)}
    for key in dotted.under("parts", stated | changed):
        name, _, setting = key.partition(".")
        if not (setting and re.fullmatch(r"[a-z][a-z0-9-]{0,39}", name)):
            raise InputError(f"parts.{key}: a part is a table in lower case, such as [parts.uav].")
        if name not in names:
            raise InputError(f"There is no part '{name}'. {suggest(name, names)}")
    layers: dict[str, list[Dotted]] = {name: [] for name in names}
    systems = {name: _system(stated | dotted.under(f"parts.{name}", stated)) for name in names}
    for layer in stated, changed:
        shared = dotted.outside("parts", layer)
        if "methods" in shared and len(set(systems.values())) > 1:
            raise InputError(
                "Each part has its own methods. Name them as in "
                f"""--set 'parts.{next(iter(names))}.methods=["all"]'."""
            )
        for name, system in systems.items():
            own = {
                key: value
                for key, value in shared.items()
                if _has(system, key) or not any(_has(other, key) for other in systems.values())
            }
            layers[name] += [own, dotted.under(f"parts.{name}", layer)]
    return {name: _merged(*own) for name, own in layers.items()}


def _system(settings: Dotted) -> System:
    chosen = {"system": settings["system"]} if "system" in settings else {}
    return System(dotted.validated(Plan, chosen, OWN_KEYS).system)


def _has(system: System, key: str) -> bool:
    return key.removeprefix("sweep.") in dotted.defaults(system.config.Study)


def _merged(*layers: Dotted) -> Dotted:
    settings: Dotted = {}
    for layer in layers:
        for key in layer:
            settings.pop(f"sweep.{key}", None)
        settings |= layer
    return settings


def _points(name: str, settings: Dotted) -> list[Point]:
    sweep, settings = dotted.under("sweep", settings), dotted.outside("sweep", settings)
    for key, values in sweep.items():
        if not isinstance(values, list) or not 0 < len(set(map(str, values))) == len(values):
            raise InputError(f"sweep.{key} must be a list of different values, such as [10, 20].")
        if key in OWN_KEYS:
            raise InputError(f"{key} cannot be swept. A sweep runs all methods and seeds.")
    if math.prod(map(len, sweep.values())) > MOST_POINTS:
        raise InputError(f"The sweep has more than {MOST_POINTS:,} points.")
    if misplaced := Outline.model_fields.keys() & settings.keys():
        raise InputError(f"All parts share {min(misplaced)}: put it above [parts.{name}].")
    chosen = {key: settings.pop(key) for key in Plan.model_fields if key in settings}
    plan = dotted.validated(Plan, chosen, OWN_KEYS)
    part = Part(name, System(plan.system), plan.methods, sweep)
    study = part.system.config.Study
    known = OWN_KEYS | dotted.defaults(study)
    grid = (dict(zip(sweep, values, strict=True)) for values in product(*sweep.values()))
    return [Point(part, at, dotted.validated(study, settings | at, known)) for at in grid]
