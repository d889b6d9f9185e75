"""The bytes of one item, for fill(). A number is rounded to a float's precision, and otherwise must fit."""

import functools
import math
import operator
import struct
import sys
import warnings
from bisect import bisect_left
from typing import Any, NamedTuple

from towpath._dtypes import DType, as_dtype, packer


class _SmallFloat(NamedTuple):
    exponent_bits: int
    fraction_bits: int
    bias: int
    largest: int  # the bits of the largest finite value
    nan: int
    has_infinity: bool = False
    has_negative_zero: bool = True


_SMALL_FLOATS = {
    "bfloat16": _SmallFloat(8, 7, 127, 0x7F7F, 0x7FC0, has_infinity=True),
    "float8_e3m4": _SmallFloat(3, 4, 3, 0x6F, 0x78, has_infinity=True),
    "float8_e4m3": _SmallFloat(4, 3, 7, 0x77, 0x7C, has_infinity=True),
    "float8_e5m2": _SmallFloat(5, 2, 15, 0x7B, 0x7E, has_infinity=True),
    "float8_e4m3fn": _SmallFloat(4, 3, 7, 0x7E, 0x7F),
    "float8_e4m3fnuz": _SmallFloat(4, 3, 8, 0x7F, 0x80, has_negative_zero=False),
    "float8_e4m3b11fnuz": _SmallFloat(4, 3, 11, 0x7F, 0x80, has_negative_zero=False),
    "float8_e5m2fnuz": _SmallFloat(5, 2, 16, 0x7F, 0x80, has_negative_zero=False),
}


def _magnitude(form: _SmallFloat, bits: int) -> float:
    exponent, fraction = divmod(bits, 1 << form.fraction_bits)
    lead = 1 << form.fraction_bits if exponent else 0
    return math.ldexp(lead + fraction, max(exponent, 1) - form.bias - form.fraction_bits)


def _small_float_bits(form: _SmallFloat, value: float) -> int:
    if math.isnan(value):
        return form.nan
    magnitude, beyond = functools.partial(_magnitude, form), form.largest + 1
    bits = bisect_left(range(beyond), abs(value), key=magnitude)
    if bits > 0:
        middle = (magnitude(bits - 1) + magnitude(bits)) / 2
        bits -= abs(value) < middle or (abs(value) == middle and bits % 2 == 1)
    if bits == beyond and not (form.has_infinity and math.isinf(value)):
        raise OverflowError
    is_negative = math.copysign(1, value) < 0 and (bits > 0 or form.has_negative_zero)
    return bits | is_negative << (form.exponent_bits + form.fraction_bits)


def _scale_bits(value: float) -> int:
    """float8_e8m0fnu holds the powers of two, and nothing else but NaN."""
    fraction, exponent = math.frexp(value)
    if not math.isnan(value) and (fraction != 0.5 or abs(exponent - 1) > 127):
        raise OverflowError
    return 0xFF if math.isnan(value) else exponent + 126


def _whole(value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        if not _real(value).is_integer():
            raise
        return int(value)


def _real(value: Any) -> float:
    real = getattr(value, "real", value)
    is_text = isinstance(value, str | bytes) or not (hasattr(real, "__float__") or hasattr(real, "__index__"))
    if is_text or getattr(value, "imag", None):
        raise TypeError
    return float(real)


def _encode_standard(kind: str, packs: struct.Struct, value: Any) -> bytes:
    if kind == "c":
        number = complex(_real(getattr(value, "real", value)), _real(getattr(value, "imag", 0.0)))
        return packs.pack(number.real) + packs.pack(number.imag)
    if kind == "b" and _whole(value) not in (0, 1):
        raise OverflowError
    return packs.pack(_real(value) if kind == "f" else _whole(value))


def _encode(dtype: DType, value: Any) -> bytes:
    if (packs := packer(dtype)) and dtype._typestr:
        return _encode_standard(dtype._typestr[1], packs, value)
    if dtype.name in _SMALL_FLOATS:
        return _small_float_bits(_SMALL_FLOATS[dtype.name], _real(value)).to_bytes(dtype.itemsize, sys.byteorder)
    if dtype.name == "float8_e8m0fnu":
        return bytes([_scale_bits(_real(value))])
    if dtype.name == "complex32":
        return _encode_standard("c", struct.Struct("=e"), value)
    if dtype._numpy is None:
        raise TypeError
    return _encode_numpy(dtype._numpy, value)


def _encode_record(dtype: Any, value: Any) -> bytes:
    """A tuple or a record gives each field its own value, and anything else is for all of them."""
    is_several = isinstance(value, tuple) or getattr(getattr(value, "dtype", None), "names", None)
    values = [value[name] for name in value.dtype.names] if is_several and not isinstance(value, tuple) else value
    item = bytearray(dtype.itemsize)
    for name, each in zip(dtype.names, values if is_several else [value] * len(dtype.names), strict=True):
        kind, offset = dtype.fields[name][:2]
        if kind.itemsize:
            parts = _spread(each, kind.shape)
            item[offset : offset + kind.itemsize] = b"".join(_encode_value(as_dtype(kind.base), part) for part in parts)
    return bytes(item)


def _spread(value: Any, shape: tuple[int, ...]) -> list[Any]:
    """The value for each item of a field that is an array."""
    import numpy

    if not shape or not isinstance(value, list | tuple | numpy.ndarray):
        return [value] * math.prod(shape)
    return list(
        numpy.broadcast_to(value if isinstance(value, numpy.ndarray) else numpy.array(value, object), shape).flat
    )


def _check_time(item: Any, value: Any) -> None:
    """A date or a duration must come back from the item's unit as it was."""
    import numpy

    if isinstance(value, int | float | numpy.integer | numpy.floating) and not isinstance(value, numpy.timedelta64):
        if item.astype("i8") != _whole(value):
            raise OverflowError
    elif (
        not numpy.isnat(exact := item.dtype.type(value))
        and numpy.datetime_data(exact.dtype)[0] != "generic"
        and item.astype(exact.dtype).astype("i8") != exact.astype("i8")
    ):
        raise OverflowError


def _check_number(item: Any, value: Any) -> None:
    """For long doubles, and for the types that other packages add."""
    import numpy

    if isinstance(value, str | bytes) or (item.dtype.kind != "c" and getattr(value, "imag", 0)):
        raise TypeError
    if "int" in item.dtype.name:
        fits = int(item) == _whole(value)
    elif item.dtype.kind in "fc":
        fits = numpy.isfinite(item) or not isinstance(value, int)
    else:
        fits = not abs(_real(value)) > float(sys.modules["ml_dtypes"].finfo(item.dtype).max)
        fits = fits and math.isnan(float(item)) == math.isnan(_real(value))
    if not fits:
        raise OverflowError


def _encode_numpy(dtype: Any, value: Any) -> bytes:
    import numpy

    if dtype.names:
        return _encode_record(dtype, value)
    if isinstance(value, numpy.ndarray) and value.ndim == 0:
        value = value[()]
    is_number = dtype.kind in "fc" or dtype.isbuiltin == 2  # 2 is for a type that another package adds
    item = numpy.zeros((), dtype)
    with warnings.catch_warnings(action="ignore"):  # whatever NumPy would warn of is refused below
        item[()] = value
    if is_number:
        _check_number(item, value)
    elif dtype.kind in "mM":
        _check_time(item, value)
    elif (dtype.kind == "V" and memoryview(value).nbytes > dtype.itemsize) or (
        dtype.kind in "SU" and len(item.item()) < len(value.rstrip("\0" if isinstance(value, str) else b"\0"))
    ):
        raise OverflowError
    return bytes(item.tobytes())


def _encode_value(dtype: DType, value: Any) -> bytes:
    if b"\1" in getattr(getattr(value, "mask", None), "tobytes", bytes)():
        raise TypeError
    is_tensor = hasattr(value, "__dlpack__") and hasattr(value, "item")
    if is_tensor and dtype._numpy is None and value.ndim > 0:
        raise TypeError
    is_numpy_bool = type(value).__module__ == "numpy" and getattr(value, "dtype", None) == "?"
    return _encode(dtype, value.item() if dtype._numpy is None and (is_tensor or is_numpy_bool) else value)


def encode(dtype: DType, value: Any) -> bytes:
    if isinstance(value, bytes | bytearray | memoryview) and memoryview(value).nbytes == dtype.itemsize:
        return bytes(memoryview(value))
    try:
        return _encode_value(dtype, value)
    except (OverflowError, struct.error):
        raise OverflowError(f"{value!r} is out of bounds for {dtype}") from None
    except (TypeError, ValueError, AttributeError):
        raise TypeError(f"{value!r} is not a value of {dtype}, nor its {dtype.itemsize} bytes") from None
