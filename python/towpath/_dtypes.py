"""Types of item, named as NumPy names them, with no need for NumPy."""

import struct
import sys
import weakref
from typing import Any, final

_INT, _UINT, _FLOAT, _BFLOAT, _COMPLEX, _BOOL = 0, 1, 2, 4, 5, 6
_FLOAT8 = ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
_FIRST_FLOAT8, _FLOAT4 = 7, 17
_KINDS = {_INT: "i", _UINT: "u", _FLOAT: "f", _COMPLEX: "c", _BOOL: "b"}
_CONVERTIBLE = (
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    "float8_e4m3fn",
    "float8_e5m2",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "complex64",
    "complex128",
)
_CODES = {name: code for code, name in enumerate(_CONVERTIBLE, 1)}
_NATIVE, _FOREIGN = "<>" if sys.byteorder == "little" else "><"


@final
class DType:
    """The type of an array's items. It equals its name, and NumPy's, PyTorch's and JAX's types of that name."""

    __slots__ = ("__weakref__", "_code", "_dlpack", "_format", "_numpy", "_swaps", "_typestr", "itemsize", "name")

    name: str
    itemsize: int
    _code: int  # the library's tow_type, negated for the other byte order; 0 if it cannot be converted
    _dlpack: tuple[int, int, int] | None  # code, bits and lanes
    _format: bytes | None  # for the buffer protocol
    _typestr: str | None  # for the array interfaces
    _swaps: "DType | None"  # the type that this is the other byte order of
    _numpy: Any  # set for a type that only NumPy can describe

    def __new__(cls, dtype: object) -> "DType":
        return as_dtype(dtype)

    @property
    def dtype(self) -> Any:
        """NumPy's type. bfloat16 and the 8-bit floats need the package ml_dtypes."""
        import numpy

        if self._numpy is not None or self._typestr:
            return numpy.dtype(self._typestr) if self._numpy is None else self._numpy
        try:
            import ml_dtypes

            return numpy.dtype(getattr(ml_dtypes, self.name))
        except (ImportError, AttributeError):
            raise TypeError(f"NumPy has no {self.name}; ml_dtypes adds bfloat16 and the 8-bit floats") from None

    def __eq__(self, other: object) -> bool:
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"towpath.DType({self.name!r})"

    def __reduce__(self) -> tuple[type["DType"], tuple[object]]:
        return DType, (self.name if self._numpy is None else self._numpy,)


# The extension compares types by identity, so there is one of each. Those that a program may make without end, such
# as strings of each width, last only while they are in use.
_known: dict[object, DType] = {}
_others: "weakref.WeakValueDictionary[object, DType]" = weakref.WeakValueDictionary()


def _define(
    name: str,
    itemsize: int,
    dlpack: tuple[int, int, int] | None = None,
    *,
    letters: str | None = None,
    typestr: str | None = None,
    swaps: DType | None = None,
    numpy: Any = None,
) -> DType:
    made = object.__new__(DType)
    made.name, made.itemsize, made._dlpack = name, itemsize, dlpack
    made._format = letters.encode() if letters else None
    made._typestr, made._swaps, made._numpy = typestr, swaps, numpy
    made._code = -swaps._code if swaps else _CODES.get(name, 0)
    if not dlpack and not swaps:
        return _others.setdefault(name if numpy is None else ("numpy", numpy), made)
    made = _known.setdefault(name, made)
    _known.update({key: made for key in (dlpack, typestr) if key})
    return made


def _define_standard(name: str, code: int, size: int, letters: str) -> None:
    kind = f"{_KINDS[code]}{size}"
    native = _define(name, size, (code, 8 * size, 1), letters=letters, typestr=("|" if size == 1 else _NATIVE) + kind)
    _known.update({order + kind: native for order in ("", "=", "|", _NATIVE)})
    if size == 1:
        _known[_FOREIGN + kind] = native
    else:
        _define(_FOREIGN + kind, size, letters=_FOREIGN + letters, typestr=_FOREIGN + kind, swaps=native)


def _define_all() -> None:
    _define_standard("bool", _BOOL, 1, "?")
    for size, letter in zip((1, 2, 4, 8), "bhiq", strict=True):
        _define_standard(f"int{8 * size}", _INT, size, letter)
        _define_standard(f"uint{8 * size}", _UINT, size, letter.upper())
    for size, letter in zip((2, 4, 8), "efd", strict=True):
        _define_standard(f"float{8 * size}", _FLOAT, size, letter)
    _define_standard("complex64", _COMPLEX, 8, "Zf")
    _define_standard("complex128", _COMPLEX, 16, "Zd")
    _define("complex32", 4, (_COMPLEX, 32, 1))
    _define("bfloat16", 2, (_BFLOAT, 16, 1))
    for code, layout in enumerate(_FLOAT8, _FIRST_FLOAT8):
        _define(f"float8_{layout}", 1, (code, 8, 1))
    _define("float4_e2m1fn_x2", 1, (_FLOAT4, 4, 2))
    _known.update({bool: _known["bool"], int: _known["int64"], float: _known["float64"], complex: _known["complex128"]})


_define_all()


def _refuse_objects(name: str) -> TypeError:
    return TypeError(f"{name} holds Python objects, which cannot be copied as bytes")


def _refuse_gaps(name: str) -> TypeError:
    return TypeError(f"the records of {name} skip bytes, which a copy would overwrite; copy one field at a time")


def _skips_bytes(dtype: Any) -> bool:
    """Whether a record has gaps beyond C's padding, as a view of some of another's fields has."""
    if not dtype.names:
        return False
    numpy = sys.modules["numpy"]
    fields = sorted((dtype.fields[name][:2] for name in dtype.names), key=lambda field: field[1])
    layout = [offset for _, offset in fields], dtype.itemsize
    plain = (numpy.dtype([("", kind) for kind, _ in fields], align=align) for align in (False, True))
    is_whole = any(([each.fields[name][1] for name in each.names], each.itemsize) == layout for each in plain)
    return not is_whole or any(_skips_bytes(kind.base) for kind, _ in fields)


def _field_bytes(dtype: Any) -> bytes:
    """A byte for each of an item's: 1 in a field, and 0 in padding."""
    if not dtype.base.names:
        return b"\1" * int(dtype.itemsize)
    item = bytearray(dtype.base.itemsize)
    for kind, offset, *_ in dtype.base.fields.values():
        item[offset : offset + kind.itemsize] = _field_bytes(kind)
    return bytes(item) * (int(dtype.itemsize) // len(item) if item else 0)


def _hides_fields(array: Any) -> bool:
    """Whether what looks like padding in an array's records is data of the array that it views."""
    owner, own = array.base, _field_bytes(array.dtype)
    if 0 not in own or not hasattr(getattr(owner, "dtype", None), "names"):
        return False
    if not owner.dtype.names:  # raw bytes say nothing, so only a record that asks for C's padding is believed
        return not array.dtype.isalignedstruct
    theirs, start = _field_bytes(owner.dtype), array.ctypes.data - owner.ctypes.data
    return any(theirs[(start + at) % len(theirs)] for at, is_field in enumerate(own) if not is_field)


def dtype_of_array(array: Any, name: str) -> DType:
    """The type of a NumPy array's items."""
    dtype = dtype_of_numpy(array.dtype, name)
    if array.dtype.names and name != "src" and hasattr(array, "ctypes") and _hides_fields(array):
        raise _refuse_gaps(name)
    return dtype


def dtype_of_numpy(dtype: Any, name: str) -> DType:
    if dtype.hasobject:
        raise _refuse_objects(name)
    if dtype.itemsize == 0:
        raise TypeError(f"the items of {name} have no bytes")
    if dtype.subdtype:
        raise TypeError(f"{dtype} is a type of array, not of item")
    if _skips_bytes(dtype):
        raise _refuse_gaps(name)
    is_plain = dtype.kind in "biufc" and dtype.isbuiltin != 2  # 2 is for a type that another package adds
    key = dtype.str if is_plain else dtype.name if dtype.isnative and not dtype.names else None
    return _known.get(key) or _define(str(dtype), dtype.itemsize, typestr=dtype.str, numpy=dtype)


def as_dtype(given: Any) -> DType:
    if isinstance(given, DType):
        return given
    if isinstance(given, str | type) and given in _known:
        return _known[given]
    if isinstance(given, str) and (other := _others.get(given)) is not None:
        return other
    if type(given).__module__ == "torch" and (name := str(given).removeprefix("torch.")) in _known:
        return _known[name]
    try:
        import numpy

        dtype = None if given is None else numpy.dtype(given)
    except (ImportError, TypeError, ValueError, SyntaxError):
        dtype = None
    if dtype is None:
        raise TypeError(f"{given!r} is not a dtype")
    return dtype_of_numpy(dtype, f"an array of {dtype}")


def dtype_of_dlpack(code: int, bits: int, lanes: int, name: str) -> DType:
    if (code, bits, lanes) in _known:
        return _known[code, bits, lanes]
    if bits * lanes == 0 or bits * lanes % 8:
        raise TypeError(f"the items of {name} have {bits * lanes} bits, but Towpath moves whole bytes")
    return _define(f"dlpack(code={code}, bits={bits}, lanes={lanes})", bits * lanes // 8, (code, bits, lanes))


_LETTERS = {"?": "b", "c": "u", "Zf": "c", "Zd": "c"} | {
    letter: kind for kind, letters in (("i", "bhilqn"), ("u", "BHILQN"), ("f", "efd")) for letter in letters
}


def dtype_of_buffer(array: Any, encoded: bytes, itemsize: int, name: str) -> DType:
    letters = encoded.decode(errors="replace")
    bare = letters.lstrip("@=<>!^")
    if bare == "B" and itemsize != 1:
        raise TypeError(f"{name} does not say what its items hold; to copy their bytes, view it as bytes")
    order = {"<": "<", ">": ">", "!": ">"}.get(letters[:1], "=")
    if (typestr := f"{order}{_LETTERS.get(bare)}{itemsize}") in _known:
        return _known[typestr]
    if isinstance(array, memoryview) and getattr(array.obj, "itemsize", None) == itemsize:
        array = array.obj
    if hasattr(getattr(array, "dtype", None), "hasobject") and array.dtype.itemsize == itemsize:
        return dtype_of_array(array, name)
    if "O" in "".join(bare.split(":")[::2]):  # a field's name stands between colons
        raise _refuse_objects(name)
    if itemsize < 1:
        raise TypeError(f"the items of {name} have no bytes")
    return _define(f"buffer(format={letters!r}, itemsize={itemsize})", itemsize, letters=letters)


def buffer_format(dtype: DType) -> bytes:
    if dtype._format is None:
        raise BufferError(f"the buffer protocol has no format for {dtype}; call .numpy()")
    return dtype._format


def packer(dtype: DType) -> struct.Struct | None:
    """What packs one real number of a standard type, or of each half of a complex one."""
    native = dtype._swaps or dtype
    if not native._dlpack or not native._format:
        return None
    return struct.Struct((_FOREIGN if dtype._swaps else _NATIVE) + native._format.decode().removeprefix("Z"))


def is_floating(dtype: DType) -> bool:
    return (dtype._swaps or dtype).name.startswith(("float", "bfloat"))


def converted(own: DType, wanted: DType | None) -> DType:
    """The type that a checkpoint's array gets. A floating type is for floats alone, so counters and masks stay."""
    return own if wanted is None or (is_floating(wanted) and not is_floating(own)) else wanted
