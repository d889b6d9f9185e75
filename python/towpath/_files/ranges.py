"""Arrays that lie in a range of a file, and batches of copies that show their progress."""

import operator
import os
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from towpath import _core
from towpath._core import Array
from towpath._dtypes import DType, as_dtype
from towpath._errors import blamed_pair

Progress = Callable[[int, int], object]

_PIECE_BYTES = 64 << 20
_REPORT_SECONDS = 0.1


class Copy(NamedTuple):
    name: str
    dst: Any
    src: Any
    size: int  # the bytes in the file


def describe_named(name: object, array: object) -> tuple[tuple[int, ...], DType]:
    try:
        return _core.describe(array)
    except (TypeError, ValueError, BufferError) as error:
        error.args = (f"{name!r}: {error}",)
        raise


@contextmanager
def open_regular(path: Path) -> Iterator[BinaryIO]:
    # Opening a pipe would otherwise wait for a writer.
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise ValueError(f"{path} is not a regular file")
        yield file


def bytes_in(file: BinaryIO, offset: int, size: int, direct: bool = True) -> Array:
    return _core.in_file(file.fileno(), offset, size, as_dtype("uint8"), direct)


def array_at(data: Array, offset: int, shape: tuple[int, ...], dtype: DType) -> Array:
    """A dense array among bytes."""
    strides = tuple(accumulate(reversed(shape), operator.mul, initial=dtype.itemsize))[-2::-1]
    return _core.review(data[offset:], dtype, shape, strides)


def split(copy: Copy, most: int) -> Iterator[Copy]:
    """Cuts a copy into pieces of no more than `most` bytes, as far as its items allow."""
    if copy.size <= most:
        yield copy
        return
    dst, src = _core.asarray(copy.dst), _core.asarray(copy.src)
    if dst.ndim == 0:
        yield copy
        return
    row = copy.size // len(dst)
    step = max(most // row, 1)
    for first in range(0, len(dst), step):
        part = first if step == 1 else slice(first, first + step)
        yield from split(Copy(copy.name, dst[part], src[part], row * min(step, len(dst) - first)), most)


@contextmanager
def naming(copies: Sequence[Copy]) -> Iterator[list[tuple[Any, Any]]]:
    """Gives the pairs, and has an error name the array in place of its pair."""
    try:
        yield [(copy.dst, copy.src) for copy in copies]
    except Exception as error:
        if blamed := blamed_pair(error):
            error.args = (f"{copies[blamed[0]].name!r}: {blamed[1]}",)
        raise


class Meter:
    """Runs copies, and tells `progress` how many of `total` bytes have moved."""

    def __init__(self, total: int, progress: Progress | None) -> None:
        self._done, self._total, self._progress = 0, total, progress

    def run(self, copies: Sequence[Copy], **options: Any) -> None:
        if self._progress is None:
            with naming(copies) as pairs:
                _core.copy_many(pairs, **options)
            return
        with naming(copies) as pairs:
            _core.prepare(pairs, casting=options["casting"])  # all are checked before any moves
        pieces = [piece for copy in copies for piece in split(copy, _PIECE_BYTES)]
        # The pipeline drains after each batch, so batches grow until they take a noticeable time.
        first, most = 0, _PIECE_BYTES
        while first < len(pieces):
            end, size, start = first, 0, time.monotonic()
            while end < len(pieces) and size < most:
                size, end = size + pieces[end].size, end + 1
            _core.copy_many([(piece.dst, piece.src) for piece in pieces[first:end]], **options)
            first, self._done = end, self._done + size
            most *= 2 if time.monotonic() - start < _REPORT_SECONDS else 1
            self._progress(self._done, self._total)
