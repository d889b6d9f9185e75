"""Moves the arrays in nested dicts, lists and tuples as one batch."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

from towpath import _core
from towpath._errors import blamed_pair

Make = Callable[[Any], object]  # gives an empty array for a copy of one
Path = tuple[object, ...]

_PLAIN_ARRAYS = (_core.Array, memoryview, bytearray)
_PROTOCOLS = ("__dlpack__", "__cuda_array_interface__", "__array_interface__")


def is_nested(given: object) -> bool:
    return isinstance(given, (dict, list, tuple, Mapping))


def _is_array(leaf: object) -> bool:
    return isinstance(leaf, _PLAIN_ARRAYS) or any(hasattr(leaf, name) for name in _PROTOCOLS)


def _is_plain_numbers(given: object) -> bool:
    """A list of numbers is more likely meant as an array than as leaves to leave alone."""
    return (
        isinstance(given, (list, tuple))
        and len(given) > 0
        and all(isinstance(item, int | float | complex) for item in given)
    )


def _rebuild(given: Any, change: Callable[[object, Path], object], path: Path) -> object:
    """`change` is called for each array. Most are found by the first question, which is the quickest."""
    if hasattr(type(given), "__dlpack__"):
        return change(given, path)
    if not is_nested(given):
        return change(given, path) if _is_array(given) else given
    if isinstance(given, list | tuple):
        items = [_rebuild(item, change, (*path, place)) for place, item in enumerate(given)]
        return given._make(items) if hasattr(given, "_make") else type(given)(items)
    # A copy keeps what a subclass has beside its items, such as the metadata of a state dict.
    rebuilt = copy.copy(given) if isinstance(given, dict) and type(given) is not dict else {}
    for key, item in given.items():
        rebuilt[key] = _rebuild(item, change, (*path, key))
    return rebuilt


def _blame(error: Exception, path: Path, message: str) -> None:
    error.args = ("".join(f"[{key!r}]" for key in path) + f": {message}" if path else message,)


def move_nested(given: object, make: Make, **options: Any) -> Any:
    """Gives `given` with a copy in place of each array, in what `make` returns. Other leaves stay as they are."""
    if _is_plain_numbers(given) or not (is_nested(given) or _is_array(given)):
        raise TypeError(f"src must be an array, or hold arrays, not be this {type(given).__name__}")
    pairs: list[tuple[object, object]] = []
    paths: list[Path] = []

    def change(leaf: object, path: Path) -> object:
        try:
            pairs.append((make(leaf), leaf))
        except (TypeError, ValueError, BufferError, RuntimeError) as error:
            _blame(error, path, str(error))
            raise
        paths.append(path)
        return pairs[-1][0]

    result = _rebuild(given, change, ())
    try:
        _core.copy_many(pairs, **options)
    except Exception as error:
        if blamed := blamed_pair(error):
            _blame(error, paths[blamed[0]], blamed[1])
        raise
    return result
