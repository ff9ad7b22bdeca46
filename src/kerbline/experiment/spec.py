"""An experiment's settings: read from a preset or a TOML file, changed by dotted keys, checked."""

import math
import tomllib
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import tomli_w
from pydantic import BaseModel, Field, ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails

from kerbline import plugins
from kerbline.errors import InputError, suggest
from kerbline.experiment.systems import System, SystemName
from kerbline.settings import Settings

PRESETS = files("kerbline.experiment") / "presets"
MOST_POINTS = 1000
LARGEST_FILE_BYTES = 1_000_000

Model = TypeVar("Model", bound=BaseModel)


class Plan(Settings):
    """What to run, as opposed to the system's own settings."""

    name: str = Field(min_length=1, max_length=200)
    system: SystemName = "uav"
    methods: tuple[str, ...] = Field(
        default_factory=lambda plan: System(plan["system"]).config.DEFAULT_METHODS, min_length=1
    )
    seeds: int = Field(5, ge=1, le=1000)
    first_seed: int = Field(0, ge=0, le=2_000_000_000)

    @field_validator("methods")
    @classmethod
    def _known(cls, methods: tuple[str, ...], plan: ValidationInfo) -> tuple[str, ...]:
        known = System(plan.data.get("system", "uav")).config.METHODS
        names = [m.strip() if plugins.is_name(m) else m.strip().lower() for m in methods]
        for name in names:
            if name not in (*known, "all") and not plugins.is_name(name):
                raise ValueError(f"there is no method '{name}'. {suggest(name, known)}")
        return known if "all" in names else tuple(dict.fromkeys(names))


class Point(NamedTuple):
    """One combination of the swept settings."""

    swept: dict[str, Any]
    study: Any  # the system's own settings

    @property
    def label(self) -> str:
        return ", ".join(f"{key} = {value}" for key, value in self.swept.items())


class Cell(NamedTuple):
    """The unit of work, and of resuming."""

    point: int
    method: str
    seed: int


class Experiment(NamedTuple):
    plan: Plan
    sweep: dict[str, list[Any]]
    points: list[Point]

    @property
    def system(self) -> System:
        return System(self.plan.system)

    @property
    def files(self) -> set[Path]:
        """The files and folders that the settings name."""
        settings = (pair for point in self.points for pair in _dotted(point.study.model_dump()))
        return {Path(value) for key, value in settings if value and _names_a_file(key)}

    @property
    def seeds(self) -> range:
        return range(self.plan.first_seed, self.plan.first_seed + self.plan.seeds)

    @property
    def cells(self) -> list[Cell]:
        grid = product(range(len(self.points)), self.plan.methods, self.seeds)
        return [Cell(*cell) for cell in grid]

    def to_toml(self) -> str:
        """Every setting, with the defaults written out."""
        study = self.points[0].study.model_dump(exclude_none=True)
        settings = {key: value for key, value in _dotted(study) if key not in self.sweep}
        sweep = {"sweep": self.sweep} if self.sweep else {}
        return tomli_w.dumps(self.plan.model_dump() | _nested(settings) | sweep)


def presets() -> dict[str, str]:
    """Each preset's name and what it is for."""
    return {
        file.name.removesuffix(".toml"): file.read_text("utf-8").splitlines()[0].removeprefix("# ")
        for file in sorted(PRESETS.iterdir(), key=lambda file: file.name.removesuffix(".toml"))
    }


def load(source: str | Path, changes: Mapping[str, Any] | None = None) -> Experiment:
    """`source` is a preset's name or a TOML file. A change to a swept setting ends its sweep."""
    settings = _read(source)
    for key, value in _with_absolute_paths(dict(_dotted(changes or {})), Path.cwd()).items():
        settings.pop(f"sweep.{key}", None)
        settings[key] = value
    sweep = {
        key.removeprefix("sweep."): settings.pop(key)
        for key in list(settings)
        if key.startswith("sweep.")
    }
    for key, values in sweep.items():
        if not isinstance(values, list) or not 0 < len(set(map(str, values))) == len(values):
            raise InputError(f"sweep.{key} must be a list of different values, such as [10, 20].")
        if key in Plan.model_fields:
            raise InputError(f"{key} cannot be swept. A sweep runs all methods and seeds.")
    if math.prod(map(len, sweep.values())) > MOST_POINTS:
        raise InputError(f"The sweep has more than {MOST_POINTS:,} points.")
    plan = _validate(Plan, {key: settings.pop(key) for key in Plan.model_fields if key in settings})
    grid = (dict(zip(sweep, values, strict=True)) for values in product(*sweep.values()))
    study = System(plan.system).config.Study
    return Experiment(plan, sweep, [Point(at, _validate(study, settings | at)) for at in grid])


def parse_assignment(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where the value is TOML or else plain text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise InputError(f"--set takes KEY=VALUE, such as traffic.vehicles=20, and not '{text}'.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def _read(source: str | Path) -> dict[str, Any]:
    path = Path(source).expanduser()
    if source in presets():
        text = (PRESETS / f"{source}.toml").read_text("utf-8")
        return {"name": source} | dict(_dotted(tomllib.loads(text)))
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
    return _with_absolute_paths({"name": path.stem} | dict(_dotted(table)), path.parent)


def _with_absolute_paths(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    def absolute(value: Any) -> Any:
        if isinstance(value, list):
            return [absolute(item) for item in value]
        is_path = value and isinstance(value, str | Path)
        return str((folder / Path(value).expanduser()).resolve()) if is_path else value

    return {
        key: absolute(value) if _names_a_file(key) else value for key, value in settings.items()
    }


def _names_a_file(key: str) -> bool:
    return key.endswith((".trace", "_file"))


def _dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _nested(settings: dict[str, Any]) -> dict[str, Any]:
    root: dict[str, Any] = {}
    for key, value in settings.items():
        *tables, name = key.split(".")
        table = root
        for part in tables:
            table = table.setdefault(part, {})
        table[name] = value
    return root


def _validate(model: type[Model], settings: dict[str, Any]) -> Model:
    known: dict[str, Any] = dict.fromkeys(Plan.model_fields)
    if model is not Plan:
        known |= _dotted(model().model_dump())
    for key, value in settings.items():
        if key not in known:
            raise InputError(f"There is no setting '{key}'. {_nearest(key, list(known))}")
        if isinstance(value, bool) and not isinstance(known[key], bool):
            raise InputError(f"{key} = {value}: this setting is not a switch.")
    try:
        return model.model_validate(_nested(settings))
    except ValidationError as error:
        raise InputError(_explain(error.errors()[0])) from None


def _nearest(key: str, known: list[str]) -> str:
    """A right name in the wrong table is as likely as a slip of the finger."""

    def likeness(candidate: str) -> float:
        pairs = (key, candidate), (key.rpartition(".")[2], candidate.rpartition(".")[2])
        return sum(SequenceMatcher(None, typed.lower(), meant).ratio() for typed, meant in pairs)

    return f"Did you mean '{max(known, key=likeness)}'?"


def _explain(error: ErrorDetails) -> str:
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    cause = error["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
    cause = cause.replace("a valid tuple", "a list in square brackets")
    if isinstance(error["input"], dict):
        return f"Impossible settings{f' in [{key}]' if key else ''}: {cause}."
    return f"{key} = {error['input']!r}: {cause}{'' if cause.endswith('?') else '.'}"
