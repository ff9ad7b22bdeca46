"""Both offloading systems as Gymnasium environments.

This file only registers them. Importing Gymnasium would take most of the time that
`kerbline --help` is allowed, so registering waits until something else imports it.
"""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

IDS = {"uav": "kerbline/UavOffloading-v0", "parked": "kerbline/ParkedOffloading-v0"}


def register() -> None:
    if gymnasium := sys.modules.get("gymnasium"):
        _register_with(gymnasium)
    else:
        sys.meta_path.insert(0, _RegisterOnImport())


def _register_with(gymnasium: ModuleType) -> None:
    for system, name in IDS.items():
        if name not in gymnasium.registry:
            gymnasium.register(
                name,
                entry_point=f"{__name__}.environments:Offloading",
                vector_entry_point=f"{__name__}.environments:VectorOffloading",
                kwargs={"system": system},
            )


class _RegisterOnImport:
    """Lets the usual finders find Gymnasium, and adds one step to its loading."""

    def find_spec(self, name: str, *where: Any) -> ModuleSpec | None:
        if name != "gymnasium":
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec: Any = next(filter(None, (finder.find_spec(name, *where) for finder in others)), None)
        if spec:
            load = spec.loader.exec_module

            def load_and_register(module: ModuleType) -> None:
                load(module)
                if module.__name__ == name:  # a zip file's modules share one loader
                    _register_with(module)

            spec.loader.exec_module = load_and_register
        return spec
