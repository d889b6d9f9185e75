"""Making arrays, and the methods of Array that are written in Python."""

import math
import numbers
import operator
import sys
from array import array as typed_array
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, SupportsIndex, overload

from towpath import _core
from towpath._core import Array
from towpath._devices import PAGEABLE, place_of
from towpath._dtypes import DType, as_dtype
from towpath._nested import is_nested, move_nested

_MAX_RANK = 32


def _shape_of(given: Any) -> tuple[int, ...]:
    try:
        extents = iter(given)
    except TypeError:
        extents = iter([given])
    shape = tuple(map(operator.index, islice(extents, _MAX_RANK + 1)))
    if len(shape) > _MAX_RANK:
        raise ValueError(f"the shape has more than {_MAX_RANK} axes")
    if any(extent < 0 for extent in shape):
        raise ValueError(f"negative dimensions are not allowed, but the shape is {shape}")
    return shape


def empty(
    shape: SupportsIndex | Iterable[SupportsIndex], dtype: object, device: object = None, *, stream: object = None
) -> Array:
    """A dense array that is not cleared, on a device (the first, by default), or in "pinned" or "cpu" memory.

    `stream` is a hint: a block that would not hold that stream back is preferred.
    """
    extents, item = _shape_of(shape), as_dtype(dtype)
    return allocate(extents, item, place_of(device), stream)


def allocate(shape: tuple[int, ...], dtype: DType, place: tuple[int, int], stream: object) -> Array:
    if math.prod(filter(None, shape)) * dtype.itemsize >= 1 << 63:
        raise ValueError(f"an array of shape {shape} and dtype {dtype} is too big")
    return _core.allocate(shape, dtype, math.prod(shape) * dtype.itemsize, *place, stream)


@overload
def to(
    array: Mapping[Any, Any] | list[Any] | tuple[Any, ...],
    device: object,
    *,
    stream: object = None,
    dtype: object = None,
    casting: str = "unsafe",
    scale: object = None,
    bias: object = None,
    saturate: bool = False,
    non_blocking: bool = False,
) -> Any: ...
@overload
def to(
    array: object,
    device: object,
    *,
    stream: object = None,
    dtype: object = None,
    casting: str = "unsafe",
    scale: object = None,
    bias: object = None,
    saturate: bool = False,
    non_blocking: bool = False,
) -> Array: ...
def to(
    array: object,
    device: object,
    *,
    stream: object = None,
    dtype: object = None,
    casting: str = "unsafe",
    scale: object = None,
    bias: object = None,
    saturate: bool = False,
    non_blocking: bool = False,
) -> Any:
    """A dense copy of any array, on a device, or in "pinned" or "cpu" memory. Ordered and converted as by copy().

    Since naming a `dtype` asks for the change, any casting is allowed by default. Nested dicts, lists and tuples
    of arrays move as one batch, and come back in the same form.
    """
    place, wanted = place_of(device), None if dtype is None else as_dtype(dtype)
    if is_nested(array):

        def make(leaf: object) -> Array:
            shape, own = _core.describe(leaf)
            return allocate(shape, wanted or own, place, stream)

        return move_nested(
            array,
            make,
            stream=stream,
            non_blocking=non_blocking,
            casting=casting,
            scale=scale,
            bias=bias,
            saturate=saturate,
        )
    return _core.copy_to_new(
        lambda shape, own, _: allocate(shape, wanted or own, place, stream),
        array,
        stream,
        place.memory != PAGEABLE,
        casting,
        scale,
        bias,
        saturate,
        non_blocking,
    )


def coefficient(given: object, name: str) -> object:
    """A scale or a bias as the extension takes it: a float, or an array."""
    if isinstance(given, numbers.Real):
        return float(given)
    if isinstance(given, numbers.Complex | str | bytes):
        raise TypeError(f"{name} must be a real number or an array of them, not {type(given).__name__}")
    return typed_array("d", given) if isinstance(given, list | tuple) else given


def contiguous(array: object, *, stream: object = None) -> Array:
    """A dense copy of any array, in the same kind of memory."""
    return _core.copy_to_new(lambda shape, dtype, place: allocate(shape, dtype, place, stream), array, stream, False)


def arrays_of(given: Any) -> tuple[object, ...]:
    """use() takes one array, or several."""
    if given is None:
        return ()
    is_several = isinstance(given, list | tuple | set) or type(given).__name__ == "dict_values"
    return tuple(given) if is_several or hasattr(given, "__next__") else (given,)


def assign(array: Array, key: Any, value: object) -> None:
    numpy = sys.modules.get("numpy")
    if isinstance(value, int | float | complex) or (numpy and isinstance(value, numpy.number | numpy.bool_)):
        _core.fill(array[key], value)
    else:
        _core.copy(array[key], value)


def array_repr(array: Array) -> str:
    """It shows no values, since reading them would wait for the device."""
    strides = "" if array.is_contiguous else f", strides={array.strides}"
    readonly = ", readonly=True" if array.readonly else ""
    return f"towpath.Array(shape={array.shape}, dtype={array.dtype}, device={array.device!r}{strides}{readonly})"


def is_on_host(array: Array) -> bool:
    return array.device in ("cpu", "pinned")


def to_numpy(array: Array) -> Any:
    import numpy

    dtype = array.dtype.dtype
    if not is_on_host(array):
        result = numpy.empty(array.shape, dtype)
        _core.copy(result, array)
        return result
    if array.dtype._format:
        return numpy.asarray(memoryview(array)).view(dtype)
    return numpy.asarray(memoryview(_core.bytes_of(array))).view(dtype)[..., 0]


def numpy_protocol(array: Array, dtype: Any, copy: bool | None) -> Any:
    if copy is False and not is_on_host(array):
        raise ValueError(f"NumPy cannot view an array on {array.device!r} without a copy")
    result = to_numpy(array)
    return result.astype(result.dtype if dtype is None else dtype, copy=bool(copy) and is_on_host(array))
