"""The .npy format. NumPy reads and writes the header, through a mapping whose data is never touched."""

import os
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

from towpath._core import Array
from towpath._dtypes import DType, dtype_of_numpy
from towpath._files.ranges import array_at, bytes_in, open_regular


def _map(file: BinaryIO, **options: Any) -> Any:
    from numpy.lib.format import open_memmap

    return open_memmap(f"/proc/self/fd/{file.fileno()}", **options)


def _array_of(file: BinaryIO, mapped: Any, direct: bool) -> Array:
    data, dtype = bytes_in(file, mapped.offset, mapped.nbytes, direct), dtype_of_numpy(mapped.dtype, "the file")
    return (
        array_at(data, 0, mapped.shape, dtype)
        if mapped.flags.c_contiguous
        else array_at(data, 0, mapped.shape[::-1], dtype).T
    )


def read(path: Path, direct: bool) -> Array:
    with open_regular(path) as file:
        try:
            return _array_of(file, _map(file, mode="r"), direct)
        except (ValueError, TypeError, OverflowError, SyntaxError, TokenError) as error:
            is_short = "greater than file size" in str(error)
            cause = f"the file is cut short: it has {os.fstat(file.fileno()).st_size} bytes" if is_short else error
            raise ValueError(f"{path}: {cause}") from None


def check_dtype(dtype: DType) -> None:
    if dtype._typestr is None:
        raise TypeError(f".npy has no dtype {dtype}; pass `dtype`, or save as safetensors")


def start(file: BinaryIO, shape: tuple[int, ...], dtype: DType) -> Array:
    """Writes the header, and gives the array that follows it."""
    return _array_of(file, _map(file, mode="w+", dtype=dtype.dtype, shape=shape), True)
