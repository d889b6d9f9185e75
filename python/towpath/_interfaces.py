"""Reads foreign arrays where the extension does not: the array interfaces, and the calls of __dlpack__()."""

import operator
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any, NamedTuple

from towpath._dtypes import DType, as_dtype, dtype_of_array

DLPACK_VERSION = (1, 3)


class Description(NamedTuple):
    owner: object
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    dtype: DType
    readonly: bool
    on_device: bool = False
    stream: int = 0  # 0 for none


def _pointer(value: Any, what: str) -> int:
    if not 0 <= operator.index(value) < 1 << 64:
        raise ValueError(f"{what} is {value}, which is not a pointer")
    return operator.index(value)


def _record_of(descr: Any) -> Any:
    """An entry with no name is padding."""
    if not descr or not any(name for name, *_ in descr):
        return None
    from numpy.lib.format import descr_to_dtype

    return descr_to_dtype(descr)


def _dtype_of_interface(array: Any, interface: Mapping[str, Any]) -> DType:
    typestr = interface["typestr"]
    if not isinstance(typestr, str):
        raise TypeError(f"a typestr must be a str, not {type(typestr).__name__}")
    if "V" not in typestr:
        return as_dtype(typestr)
    # Raw bytes are all that the interface can say of a record or of bfloat16.
    dtype = as_dtype(getattr(array, "dtype", None) or _record_of(interface.get("descr")) or typestr)
    return dtype if dtype.itemsize == as_dtype(typestr).itemsize else as_dtype(typestr)


def _describe_cuda(array: Any, interface: Any, name: str) -> Description:
    where = f"the __cuda_array_interface__ of {name}"
    if not isinstance(interface, Mapping):
        raise TypeError(f"{where} must be a dict, not {type(interface).__name__}")
    if missing := [key for key in ("shape", "typestr", "data") if key not in interface]:
        raise ValueError(f"{where} lacks {missing[0]!r}")
    if interface.get("mask") is not None:
        raise ValueError(f"{name} is masked, and Towpath would lose the mask")
    stream, strides = interface.get("stream"), interface.get("strides")
    if stream == 0:
        raise ValueError(f"the stream in {where} is 0, which is ambiguous; it must be None, 1, 2 or a handle")
    address, readonly = interface["data"]
    return Description(
        array,
        _pointer(address, f"the data in {where}"),
        tuple(interface["shape"]),
        None if strides is None else tuple(strides),
        _dtype_of_interface(array, interface),
        bool(readonly),
        on_device=True,
        stream=0 if stream is None else _pointer(stream, f"the stream in {where}"),
    )


def describe(array: Any, name: str) -> Description:
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(array, numpy.ndarray | numpy.generic):
        plain = numpy.asarray(array)  # a subclass could say anything of itself
        dtype = dtype_of_array(plain, name)
        readonly = not plain.flags.writeable or isinstance(array, numpy.generic)
        return Description(plain, plain.ctypes.data, plain.shape, plain.strides, dtype, readonly)
    if (interface := getattr(array, "__cuda_array_interface__", None)) is not None:
        return _describe_cuda(array, interface, name)
    if hasattr(array, "__array_interface__"):
        # An image gives its pixels as a new object at each call, which the NumPy array then keeps.
        return describe(import_module("numpy").asarray(array), name)
    advice = "; to set every item to one value, call fill()" if isinstance(array, int | float | complex) else ""
    raise TypeError(
        f"{name} must be an array (with DLPack, an array interface or the buffer protocol), "
        f"not {type(array).__name__}{advice}"
    )


def dlpack_device(array: Any, name: str) -> tuple[int, int]:
    if not hasattr(array, "__dlpack_device__"):
        raise TypeError(f"{name} has __dlpack__ but no __dlpack_device__")
    kind, device = array.__dlpack_device__()
    return operator.index(kind), operator.index(device or 0)


def dlpack_capsule(array: Any, stream: int | None) -> object:
    options = {} if stream is None else {"stream": stream}
    try:
        return array.__dlpack__(max_version=DLPACK_VERSION, **options)
    except TypeError:  # from before DLPack 1.0
        return array.__dlpack__(**options)
