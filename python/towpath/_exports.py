"""Decides what an Array gives to a consumer, by the rules of DLPack and of __cuda_array_interface__."""

import operator
from typing import Any, NamedTuple

from towpath._arrays import contiguous, to
from towpath._core import Array

_TO_HOST, _TO_STREAM, _TO_NOBODY = range(3)
_CPU, _CUDA, _CUDA_HOST, _ROCM, _ROCM_HOST = 1, 2, 3, 10, 11
_LEGACY = 1
_PINNED = (_CUDA_HOST, _ROCM_HOST)


class DLPackPlan(NamedTuple):
    array: Array
    consumer: int
    stream: int
    is_versioned: bool
    device_type: int
    dtype: tuple[int, int, int]


def _consumer(device_type: int, stream: Any) -> tuple[int, int]:
    code = None if stream is None else operator.index(stream)
    if code == -1:
        return (_TO_NOBODY if device_type in (_CUDA, _ROCM) else _TO_HOST), 0
    if device_type == _CPU and code is not None:
        raise ValueError(f"stream is {code}, but must be None for host memory")
    if device_type not in (_CUDA, _ROCM):
        return _TO_HOST, 0
    if code is None or (code == 0 and device_type == _ROCM):
        return _TO_STREAM, _LEGACY
    if not (1 if device_type == _CUDA else 3) <= code < 1 << 64:
        defaults = (
            "1 for the legacy stream, 2 for the per-thread one" if device_type == _CUDA else "0 for the default stream"
        )
        raise ValueError(f"stream is {code}, but DLPack allows a handle, {defaults}, or -1 for no ordering")
    return _TO_STREAM, code


def _moved(array: Array, wanted: Any, copy: bool | None) -> Array:
    here = array.__dlpack_device__()
    device_type, ordinal = here if wanted is None else map(operator.index, wanted)
    stays = (device_type, ordinal) == here or ((device_type, ordinal) == (_CPU, 0) and here[0] in _PINNED)
    if stays:
        return contiguous(array) if copy else array
    if copy is False:
        raise BufferError(f"the array is on {array.device!r}, and cannot be given on {tuple(wanted)} without a copy")
    names = {_CPU: "cpu", _CUDA_HOST: "pinned", _ROCM_HOST: "pinned", _CUDA: f"cuda:{ordinal}", _ROCM: f"hip:{ordinal}"}
    try:
        moved = to(array, names.get(device_type, f"DLPack's {device_type}"))
    except ValueError as error:
        raise BufferError(str(error)) from None
    if (found := moved.__dlpack_device__()) != (device_type, ordinal):
        raise BufferError(f"there is no DLPack device {tuple(wanted)} here; the nearest is {found}")
    return moved


def plan_dlpack(array: Array, stream: Any, max_version: Any, dl_device: Any, copy: bool | None) -> DLPackPlan:
    dtype = array.dtype._dlpack
    if dtype is None:
        raise BufferError(f"DLPack has no dtype {array.dtype}")
    array = _moved(array, dl_device, copy)
    if array.size and any(n > 1 and step % array.itemsize for n, step in zip(array.shape, array.strides, strict=True)):
        raise BufferError(f"DLPack counts in whole items, but the strides are {array.strides} bytes")
    is_versioned = max_version is not None and max_version[0] >= 1
    if array.readonly and not is_versioned:
        raise BufferError("the array is read-only, which only DLPack 1.0 and later can say")
    here = array.__dlpack_device__()[0]
    # Unless it was asked for, pinned memory goes as the CPU's, as PyTorch's own does. Not every consumer knows it.
    device_type = operator.index(dl_device[0]) if dl_device is not None else _CPU if here in _PINNED else here
    return DLPackPlan(array, *_consumer(here, stream), is_versioned, device_type, dtype)


def cuda_interface(array: Array, stream: int) -> dict[str, object]:
    typestr = array.dtype._typestr
    if typestr is None:
        raise AttributeError(f"__cuda_array_interface__ has no typestr for {array.dtype}; use DLPack")
    return {
        "version": 3,
        "shape": array.shape,
        "strides": None if array.is_contiguous else array.strides,
        "typestr": typestr,
        "descr": [("", typestr)] if array.dtype._numpy is None else array.dtype._numpy.descr,
        "data": (array.address if array.size else 0, array.readonly),
        "stream": stream,
    }
