"""Values that are nested in tuples, lists and dicts, as JAX's are."""

from collections.abc import Callable, Iterable
from typing import Any


def map_leaves(function: Callable[..., Any], nested: Any, *others: Any) -> Any:
    """Calls `function` on the leaves that are at one place in all, and nests its results alike."""
    if not isinstance(nested, tuple | list | dict):
        return function(nested, *others)
    is_dict = isinstance(nested, dict)
    for other in others:
        kind = dict if is_dict else tuple | list
        if not isinstance(other, kind) or len(other) != len(nested):
            raise ValueError("the values are not nested alike")
        if is_dict and set(other) != set(nested):
            raise ValueError("the values do not have the same keys")
    keys = list(nested) if is_dict else range(len(nested))
    results = [map_leaves(function, nested[k], *(other[k] for other in others)) for k in keys]
    if is_dict:
        return dict(zip(keys, results, strict=True))
    return getattr(nested, "_make", type(nested))(results)


def leaves(nested: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, nested)
    return found


def with_leaves(nested: Any, values: Iterable[Any]) -> Any:
    remaining = iter(values)
    return map_leaves(lambda _: next(remaining), nested)
