"""Opens and loads checkpoints."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self, final

from towpath import _core
from towpath._arrays import allocate
from towpath._core import Array
from towpath._devices import place_of
from towpath._dtypes import DType, as_dtype, converted
from towpath._files import npy, pending, safetensors
from towpath._files.ranges import Copy, Meter, Progress, describe_named

FilePath = str | os.PathLike[str]

_NAMES_IN_A_FOLDER = ("model.safetensors.index.json", "model.safetensors")


@final
class Checkpoint(Mapping[str, Array]):
    """The arrays of a file, by name. They stay in the file, and a copy reads only the bytes that it needs."""

    def __init__(self, arrays: dict[str, Array], metadata: dict[str, Any]) -> None:
        self._arrays = arrays
        self.metadata = metadata

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def close(self) -> None:
        """Let go of the arrays. A file closes once none of its arrays is in use."""
        self._arrays = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class LoadReport(NamedTuple):
    missing: list[str]  # the arrays that the file does not have, which are left as they were
    unexpected: list[str]  # the file's arrays that were not asked for


def open_file(path: FilePath, *, direct: bool = True) -> Any:
    """A Checkpoint of lazy arrays, from a safetensors file, its sharded index or a model's folder. For .npy, one Array.

    With `direct`, what is not in the page cache is read past it, which is faster the first time.
    """
    file = Path(path)
    pending.wait_for(file)
    if file.is_dir():
        found = [file / name for name in _NAMES_IN_A_FOLDER if (file / name).exists()]
        if not found:
            raise FileNotFoundError(f"{file} has neither {' nor '.join(_NAMES_IN_A_FOLDER)}")
        file = found[0]
        pending.wait_for(file)  # it may be a link out of the folder
    if file.suffix.lower() == ".npy":
        return npy.read(file, direct)
    return Checkpoint(*(safetensors.read_index if file.suffix.lower() == ".json" else safetensors.read)(file, direct))


open_file.__name__ = open_file.__qualname__ = "open"


def _run(copies: list[Copy], path: FilePath, progress: Progress | None, **options: Any) -> None:
    try:
        Meter(sum(copy.size for copy in copies), progress).run(copies, **options)
    except OSError as error:
        if error.errno is None:
            error.args = (f"{os.fspath(path)}: {error}",)
        elif error.filename is None:
            error.filename = os.fspath(path)
        raise


def load_with(
    make: Callable[[tuple[int, ...], DType], object],
    path: FilePath,
    dtype: object,
    progress: Progress | None,
    direct: bool,
    **options: Any,
) -> Any:
    """Loads each array into what `make` returns."""
    wanted = None if dtype is None else as_dtype(dtype)
    opened = open_file(path, direct=direct)
    if isinstance(opened, Array):
        copies = [Copy(Path(path).name, make(opened.shape, wanted or opened.dtype), opened, opened.nbytes)]
    else:
        copies = [
            Copy(name, make(each.shape, converted(each.dtype, wanted)), each, each.nbytes)
            for name, each in opened.items()
        ]
    _run(copies, path, progress, **options)
    return copies[0].dst if isinstance(opened, Array) else {copy.name: copy.dst for copy in copies}


def load(
    path: FilePath,
    device: object = None,
    *,
    dtype: object = None,
    casting: str = "unsafe",
    stream: object = None,
    progress: Progress | None = None,
    direct: bool = True,
) -> Any:
    """Read a checkpoint into a dict of new Arrays on `device`, or a .npy file into one.

    A floating `dtype` converts only a checkpoint's floating arrays. `progress` is called with the bytes read so far,
    and their total.
    """
    place = place_of(device)
    return load_with(
        lambda shape, item: allocate(shape, item, place, stream),
        path,
        dtype,
        progress,
        direct,
        casting=casting,
        stream=stream,
    )


def _place(array: object) -> tuple[object, ...]:
    own = _core.asarray(array)
    return own.device, own.address, own.shape, own.strides, own.dtype


def _not_tied(names: list[str], arrays: Mapping[str, object], copies: list[Copy]) -> list[str]:
    """A tied weight is saved under one of its names, and loading that fills the others."""
    filled = {_place(copy.dst) for copy in copies if copy.size} if names else set()
    return [name for name in names if not (hasattr(arrays[name], "shape") and _place(arrays[name]) in filled)]


def load_into(
    arrays: object,
    path: FilePath,
    *,
    casting: str = "no",
    strict: bool = False,
    stream: object = None,
    progress: Progress | None = None,
    direct: bool = True,
) -> LoadReport:
    """Fill the arrays of a mapping from those of the same names in a checkpoint, or one array from a .npy file.

    Shapes and types are checked before anything is read. With `strict`, so is that the names agree.
    """
    opened = open_file(path, direct=direct)
    if isinstance(opened, Array):
        if isinstance(arrays, Mapping):
            raise TypeError(f"{os.fspath(path)} holds one array with no name, so pass an array and not a mapping")
        arrays, opened = {Path(path).name: arrays}, {Path(path).name: opened}
    if not isinstance(arrays, Mapping):
        raise TypeError(f"arrays must map names to arrays, not be a {type(arrays).__name__}")
    copies = [Copy(name, arrays[name], each, each.nbytes) for name, each in opened.items() if name in arrays]
    for copy in copies:
        if (shape := describe_named(copy.name, copy.dst)[0]) != copy.src.shape:
            raise ValueError(f"{copy.name!r} has shape {shape}, but {copy.src.shape} in {os.fspath(path)}")
    missing = _not_tied([name for name in arrays if name not in opened], arrays, copies)
    report = LoadReport(missing, [name for name in opened if name not in arrays])
    if strict and (report.missing or report.unexpected):
        raise ValueError(f"{os.fspath(path)} lacks {report.missing}, and has the unexpected {report.unexpected}")
    _run(copies, path, progress, casting=casting, stream=stream)
    return report
