"""Views of an Array with another shape or dtype."""

import math
import operator
from typing import Any

from towpath import _core
from towpath._core import Array
from towpath._dtypes import as_dtype


def view_as(array: Array, given: object) -> Array:
    dtype, shape, strides = as_dtype(given), array.shape, array.strides
    if dtype.itemsize != array.itemsize:
        if not shape or (shape[-1] > 1 and strides[-1] != array.itemsize and array.size):
            raise ValueError(f"to view {array.dtype} as {dtype}, the array needs a last axis that is dense")
        extent, left = divmod(shape[-1] * array.itemsize, dtype.itemsize)
        if left:
            raise ValueError(f"the last axis has {shape[-1] * array.itemsize} bytes: no whole items of {dtype}")
        shape, strides = (*shape[:-1], extent), (*strides[:-1], dtype.itemsize)
    return _core.review(array, dtype, shape, strides)


def _complete(given: tuple[Any, ...], size: int) -> tuple[int, ...]:
    shape = tuple(map(operator.index, given[0] if len(given) == 1 and hasattr(given[0], "__len__") else given))
    known = math.prod(extent for extent in shape if extent != -1)
    whole = tuple(size // known if extent == -1 and known else extent for extent in shape)
    if shape.count(-1) > 1 or min(whole, default=0) < 0 or math.prod(whole) != size:
        raise ValueError(f"cannot reshape an array of size {size} into shape {shape}")
    return whole


def reshape(array: Array, given: tuple[Any, ...]) -> Array:
    shape = _complete(given, array.size)
    old = [axis for axis in zip(array.shape, array.strides, strict=True) if axis[0] > 1] if array.size else []
    strides = []
    left, stride = 1, array.itemsize  # the items that remain of the stretch which the new axes are taking up
    for extent in reversed(shape):
        while array.size and left % extent:
            old_extent, old_stride = old.pop()
            if left > 1 and old_stride != stride * left:
                raise ValueError(f"with strides {array.strides} it has no view of shape {shape}; call contiguous()")
            left, stride = left * old_extent, old_stride if left == 1 else stride
        strides.append(stride if array.size else 0)
        left, stride = left // max(extent, 1), stride * extent
    return _core.review(array, array.dtype, shape, tuple(reversed(strides)))


def pin_array(array: Array) -> Array:
    if array.device == "pinned":
        return array
    if array.device != "cpu":
        raise ValueError(f"only host memory can be pinned, but the array is on {array.device}")
    return view_as(_core.pin(memoryview(_core.bytes_of(array))), array.dtype)[..., 0]
