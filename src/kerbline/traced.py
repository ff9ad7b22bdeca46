"""Settings as pytrees, so that work which shares shapes is compiled once.

After `register(Scenario)`, pass a scenario to compiled code as an ordinary argument, or keep it in
an ordinary field of a module. Its floats, alone or in tuples and tables, arrive as float32 tracers.
Everything else stays concrete and is part of the compiled code: integers, flags, text, and fields
marked `Static`. For arithmetic that needs float64 or plain Python, see `settings.derived`.

Settings that come back out of JAX hold arrays, so keep the originals for use on the host.
"""

from functools import cache
from inspect import getmembers_static
from typing import Any, TypeVar, get_args, get_type_hints

import equinox as eqx
import jax

from kerbline.settings import STATIC, Settings, derived

Tree = TypeVar("Tree")


@cache
def register(kind: type[Settings]) -> None:
    """Make a pytree of this class, and of the tables in it. A subclass needs a call of its own."""
    fields = kind.model_fields
    types = {name: None if STATIC in f.metadata else f.annotation for name, f in fields.items()}
    for name, member in getmembers_static(kind, lambda member: isinstance(member, derived)):
        types[name] = get_type_hints(member.work_out)["return"]
    traced = [name for name in types if _holds_floats(types[name])]
    static = [name for name in types if name not in traced]

    def flatten(table: Settings) -> tuple[list[Any], tuple[Any, ...]]:
        return [getattr(table, n) for n in traced], tuple(getattr(table, n) for n in static)

    def unflatten(fixed: tuple[Any, ...], values: Any) -> Settings:
        named = dict(zip(static + traced, (*fixed, *values), strict=True))
        table = kind.model_construct(**named)
        vars(table).update(named)  # which hides the derived properties behind their results
        return table

    jax.tree_util.register_pytree_node(kind, flatten, unflatten)


def weights(network: Tree) -> Tree:
    """What is trained and stored: the network, with None in place of any settings in it."""
    return eqx.filter(network, _is_settings, inverse=True, is_leaf=_is_settings)


def with_weights(network: Tree, new: Tree) -> Tree:
    return eqx.combine(new, network, is_leaf=_is_settings)


def _is_settings(node: Any) -> bool:
    return isinstance(node, Settings)


def _holds_floats(annotation: Any) -> bool:
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        register(annotation)
        return True
    return annotation is float or any(map(_holds_floats, get_args(annotation)))
