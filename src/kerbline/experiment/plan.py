"""An experiment, once checked: its parts, their points, and the cells of work in each."""

import os
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w
from pydantic import Field, ValidationInfo, field_validator

from kerbline import plugins
from kerbline.errors import suggest
from kerbline.experiment import dotted
from kerbline.experiment.systems import System, SystemName
from kerbline.settings import Settings


class Outline(Settings):
    """What all parts of an experiment share."""

    name: str = Field(min_length=1, max_length=200)
    seeds: int = Field(5, ge=1, le=1000)
    first_seed: int = Field(0, ge=0, le=2_000_000_000)
    code_folder: str | None = Field(None, min_length=1)


class Plan(Settings):
    """What one part runs, as opposed to its system's own settings."""

    system: SystemName = "uav"
    methods: tuple[str, ...] = Field(
        default_factory=lambda plan: System(plan["system"]).config.DEFAULT_METHODS, min_length=1
    )

    @field_validator("methods")
    @classmethod
    def _known(cls, methods: tuple[str, ...], plan: ValidationInfo) -> tuple[str, ...]:
        known = System(plan.data.get("system", "uav")).config.METHODS
        chosen: list[str] = []
        for method in map(str.strip, methods):
            name = method if plugins.is_name(method) else method.lower()
            if name not in (*known, "all") and not plugins.is_name(name):
                raise ValueError(f"there is no method '{name}'. {suggest(name, known)}")
            chosen += known if name == "all" else [name]
        return tuple(dict.fromkeys(chosen))


class Part(NamedTuple):
    """A system with its methods and its sweep. Most experiments have one, which has no name."""

    name: str
    system: System
    methods: tuple[str, ...]
    sweep: dict[str, list[Any]]

    def suffix(self, point: int | None = None) -> str:
        """What sets the files of this part, or of one of its points, apart from the others."""
        own = f"-{self.name}" if self.name else ""
        return f"{own}-point-{point}" if self.sweep and point is not None else own


class Point(NamedTuple):
    """One combination of a part's swept settings."""

    part: Part
    swept: dict[str, Any]
    study: Any  # the system's own settings

    @property
    def shown(self) -> dict[str, Any]:
        """The swept settings for a reader: a path keeps only what sets it apart from the others."""
        paths = {
            key: os.path.relpath(path, os.path.commonpath([Path(p).parent for p in every]))
            for key, path in self.swept.items()
            if dotted.names_a_file(key) and all(every := self.part.sweep[key])
        }
        return self.swept | paths

    @property
    def label(self) -> str:
        swept = (f"{key} = {value}" for key, value in self.shown.items())
        return ", ".join(filter(None, [self.part.name, *swept]))

    @property
    def columns(self) -> dict[str, Any]:
        """What tells this point's rows from the others' in a table."""
        swept = {key: str(v) if isinstance(v, list) else v for key, v in self.swept.items()}
        return {"part": self.part.name} | swept if self.part.name else swept

    @property
    def settings(self) -> dotted.Dotted:
        return dotted.flattened(self.study.model_dump(exclude_none=True))

    def code(self, *methods: str) -> list[str]:
        """The user's functions that these methods' results depend on, as `module:name`."""
        chosen = [v for key, v in self.settings.items() if key.endswith((".reader", ".kind"))]
        return [name for name in (*methods, *chosen) if plugins.is_name(name)]


class Cell(NamedTuple):
    """The unit of work, and of resuming."""

    point: int
    method: str
    seed: int


class Experiment(NamedTuple):
    outline: Outline
    points: list[Point]

    @property
    def parts(self) -> list[Part]:
        return list({point.part.name: point.part for point in self.points}.values())

    @property
    def seeds(self) -> range:
        return range(self.outline.first_seed, self.outline.first_seed + self.outline.seeds)

    @property
    def cells(self) -> list[Cell]:
        return [cell for point in range(len(self.points)) for cell in self.cells_at(point)]

    @property
    def files(self) -> set[Path]:
        """The files and folders that the settings name."""
        settings = (pair for point in self.points for pair in point.settings.items())
        return {Path(value) for key, value in settings if value and dotted.names_a_file(key)}

    @property
    def code(self) -> set[str]:
        return {name for point in self.points for name in point.code(*point.part.methods)}

    def cells_at(self, point: int) -> list[Cell]:
        methods = self.points[point].part.methods
        return [Cell(point, method, seed) for method, seed in product(methods, self.seeds)]

    def points_of(self, part: Part) -> dict[int, Point]:
        return {n: point for n, point in enumerate(self.points) if point.part.name == part.name}

    def to_toml(self) -> str:
        """Every setting, with the defaults written out."""
        parts = {part.name: self._table(part) for part in self.parts}
        rest = parts.get("", {"parts": parts})
        return tomli_w.dumps(self.outline.model_dump(exclude_none=True) | rest)

    def _table(self, part: Part) -> dict[str, Any]:
        first = next(iter(self.points_of(part).values()))
        fixed = {key: value for key, value in first.settings.items() if key not in part.sweep}
        sweep = {"sweep": part.sweep} if part.sweep else {}
        return {"system": part.system.name, "methods": part.methods} | dotted.nested(fixed) | sweep
