"""Reads axes, and the positions along them."""

import operator
from array import array
from collections.abc import Iterable, Mapping
from typing import Any

from towpath import _core
from towpath._arrays import to
from towpath._dtypes import DType
from towpath._errors import AxisError


def _axis(given: Any, rank: int, name: str) -> int:
    if isinstance(given, bool) or not hasattr(given, "__index__"):
        raise TypeError(f"an axis in {name} must be an integer, not {type(given).__name__}")
    axis = operator.index(given)
    if not -rank <= axis < rank:
        raise AxisError(f"{name}: axis {axis} is out of bounds for an array of dimension {rank}")
    return axis % rank


def _length(given: Any, extent: int, axis: int, name: str) -> int:
    """The number of positions in a sequence, or -1 for what must be an array."""
    if isinstance(given, slice | int):
        raise IndexError(f"{name} takes lists or arrays of positions; for {given!r}, slice the array itself")
    if isinstance(given, range) and given:
        # A range may be too long to expand, or even to measure.
        for position in (given[0], given[-1]):
            if not -extent <= position < extent:
                raise IndexError(f"{name}: index {position} is out of range for axis {axis}, of extent {extent}")
    return len(given) if isinstance(given, list | tuple | range) else -1


def _is_nested(given: object) -> bool:
    return isinstance(given, list | tuple) and bool(given) and isinstance(given[0], list | tuple | range)


def _from_nested(given: Any, name: str) -> _core.Array:
    shape, level = [], [given]
    while level and all(isinstance(item, list | tuple | range) for item in level):
        shape.append(len(level[0]))
        if any(len(item) != shape[-1] for item in level):
            raise IndexError(f"the nested lists in {name} differ in length")
        level = [each for item in level for each in item]
    return _core.asarray(_pack(level, name)).reshape(shape)


def _unpair(index: Mapping[Any, Any], name: str) -> tuple[Iterable[tuple[Any, Any]], bool]:
    """Gives each axis with its positions, and whether they are paired."""
    if tuple not in map(type, index):
        return index.items(), False
    if len(index) > 1:
        raise ValueError(f"{name} has paired axes, so it can have no other entry")
    ((axes, arrays),) = index.items()
    if not isinstance(arrays, tuple | list) or len(arrays) != len(axes):
        raise ValueError(f"{name} pairs the axes {axes}, so it needs a tuple of {len(axes)} arrays of positions")
    return zip(axes, arrays, strict=True), len(axes) > 1


def index_entries(index: Any, name: str, shape: tuple[int, ...]) -> tuple[list[tuple[int, object, int]], bool]:
    if not isinstance(index, dict | Mapping):
        raise TypeError(f"{name} must map axes to positions, as in {{0: rows}}, not be a {type(index).__name__}")
    entries: dict[int, tuple[int, object, int]] = {}
    items, are_paired = _unpair(index, name)
    for given, chosen in items:
        if (axis := _axis(given, len(shape), name)) in entries:
            raise ValueError(f"{name} names axis {axis} twice")
        positions = _from_nested(chosen, name) if _is_nested(chosen) else chosen
        entries[axis] = axis, positions, _length(positions, shape[axis], axis, name)
    return list(entries.values()), are_paired


def _pack(values: list[Any], name: str) -> "array[int]":
    try:
        if bool in map(type, values):
            raise TypeError
        return array("q", values)
    except OverflowError:
        raise IndexError(f"a position in {name} is out of bounds: it overflows 64 bits") from None
    except TypeError:
        raise IndexError(f"the positions in {name} must be integers") from None


def expand_positions(given: Any, dtype: DType | None, name: str) -> object:
    """Gives an array of int64, or None for an array that the library takes as it is. Others pass through the host."""
    if dtype is None:
        return _pack(list(given), name)
    if dtype.name in ("int32", "int64"):
        return None
    native = dtype._swaps or dtype
    if not native.name.startswith(("int", "uint")) or not native._format:
        raise IndexError(f"the positions in {name} must be integers, not {dtype}")
    on_host = to(given, "cpu")
    values = array(native._format.decode(), bytes(_core.bytes_of(on_host)))
    if dtype._swaps:
        values.byteswap()
    return _core.asarray(_pack(values.tolist(), name)).reshape(on_host.shape)


def permutation(arguments: tuple[Any, ...], rank: int) -> tuple[int, ...]:
    if len(arguments) == 1 and arguments[0] is None:
        return tuple(reversed(range(rank)))
    if len(arguments) == 1 and hasattr(arguments[0], "__len__"):
        arguments = tuple(arguments[0])
    axes = tuple(_axis(axis, rank, "axes") for axis in arguments)
    if sorted(axes) != list(range(rank)):
        raise ValueError(f"the axes {arguments} do not name each of the array's {rank} axes once")
    return axes
