"""Saves checkpoints, at once or from a snapshot."""

import glob
import math
import operator
import os
import re
import secrets
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, overload

from towpath import _core
from towpath._arrays import empty
from towpath._dtypes import DType, as_dtype, converted
from towpath._files import npy, pending, safetensors
from towpath._files.loading import FilePath
from towpath._files.pending import SaveTicket
from towpath._files.ranges import Copy, Meter, Progress, array_at, bytes_in, describe_named, naming, split
from towpath._files.replacement import Replacement

Facts = dict[str, tuple[tuple[int, ...], DType]]

_INDEX_SUFFIX = ".safetensors.index.json"
_SNAPSHOT_ALIGNMENT = 256
_LEAST_PIECE_BYTES = 4096


def _size(shape: tuple[int, ...], dtype: DType) -> int:
    return math.prod(shape) * dtype.itemsize


def _start_file(
    files: Replacement, path: Path, arrays: Mapping[str, object], facts: Facts, metadata: Mapping[str, str] | None
) -> list[Copy]:
    header, entries = safetensors.lay_out(facts, metadata)
    file = files.create(path)
    file.write(header)
    file.flush()
    data = bytes_in(file, len(header), sum(entry.size for entry in entries.values()))
    return [
        Copy(name, array_at(data, each.offset, each.shape, each.dtype), arrays[name], each.size)
        for name, each in entries.items()
    ]


def _group(facts: Facts, shard_bytes: int) -> list[Facts]:
    shards: list[Facts] = [{}]
    used = 0
    for name, own in facts.items():
        if shards[-1] and used + _size(*own) > shard_bytes:
            shards.append({})
            used = 0
        shards[-1][name] = own
        used += _size(*own)
    return shards


def _old_shards(path: Path, stem: str) -> list[Path]:
    """The shards of the index that is being replaced, as far as they are named after it."""
    try:
        names = set(safetensors.read_weight_map(path)[0].values())
    except (OSError, ValueError):
        return []
    pattern = re.escape(stem) + r"-\d{5}-of-\d{5}(\.[0-9a-f]{8})?\.safetensors"
    # They are removed later, when the working directory or a link may lead elsewhere.
    folder = Path(os.path.realpath(path.parent))
    return [folder / name for name in names if re.fullmatch(pattern, name)]


def _start_shards(
    files: Replacement,
    path: Path,
    arrays: Mapping[str, object],
    facts: Facts,
    metadata: Mapping[str, str] | None,
    shard_bytes: int,
) -> list[Copy]:
    stem = path.name.removesuffix(_INDEX_SUFFIX) if path.name.endswith(_INDEX_SUFFIX) else path.stem
    shards = _group(facts, shard_bytes)
    # The old index must stay whole until the new one replaces it, so no shard is overwritten.
    mark = (
        f".{secrets.token_hex(4)}"
        if any(path.parent.glob(f"{glob.escape(stem)}-*-of-{len(shards):05}.safetensors"))
        else ""
    )
    copies, places = [], {}
    for number, shard in enumerate(shards, 1):
        name = f"{stem}-{number:05}-of-{len(shards):05}{mark}.safetensors"
        copies += _start_file(files, path.parent / name, arrays, shard, metadata)
        places.update(dict.fromkeys(shard, name))
    files.create(path).write(safetensors.index_text(places, sum(copy.size for copy in copies)))
    files.outdated = [old for old in _old_shards(path, stem) if old.name not in places.values()]
    return copies


def _start(
    files: Replacement,
    path: Path,
    arrays: object,
    wanted: DType | None,
    metadata: Mapping[str, str] | None,
    shard_bytes: int,
) -> list[Copy]:
    """Creates the files, writes their headers, and gives the copies that will fill them."""
    if path.suffix.lower() == ".npy":
        if isinstance(arrays, Mapping) or metadata:
            raise TypeError(f"{path} can hold one array, with no name and no metadata")
        shape, own = describe_named(path.name, arrays)
        npy.check_dtype(wanted or own)
        stored = npy.start(files.create(path), shape, wanted or own)
        return [Copy(path.name, stored, arrays, stored.nbytes)]
    if not isinstance(arrays, Mapping):
        raise TypeError(
            f"arrays must map names to arrays, not be a {type(arrays).__name__}; one array can go to a .npy file"
        )
    facts: Facts = {}
    for name, array in arrays.items():
        shape, own = describe_named(name, array)
        facts[name] = shape, safetensors.stored_dtype(name, converted(own, wanted))
    if path.suffix.lower() == ".json":
        return _start_shards(files, path, arrays, facts, metadata, shard_bytes)
    return _start_file(files, path, arrays, facts, metadata)


def _aligned(size: int) -> int:
    return size + -size % _SNAPSHOT_ALIGNMENT


def _divide(copies: list[Copy], budget: int) -> tuple[list[Copy], list[Copy]]:
    """Gives the copies that must be written at once, and those whose snapshot fits the budget."""
    if sum(_aligned(copy.size) for copy in copies) <= budget:
        return [], copies
    pieces = [piece for copy in copies for piece in split(copy, max(budget // 16, _LEAST_PIECE_BYTES))]
    first = len(pieces)
    while first > 0 and _aligned(pieces[first - 1].size) <= budget:
        first -= 1
        budget -= _aligned(pieces[first].size)
    return pieces[:first], pieces[first:]


def _take_snapshot(copies: list[Copy], size: int, pins: bool, options: dict[str, Any]) -> list[Copy]:
    """Queues copies to host memory, and gives those that write that memory to the files."""
    try:
        memory = empty(size, "uint8", "pinned" if pins else "cpu")
    except MemoryError:
        memory = empty(size, "uint8", "cpu")
    taken, offset = [], 0
    for copy in copies:
        taken.append(copy._replace(dst=array_at(memory, offset, copy.dst.shape, copy.dst.dtype)))
        offset += _aligned(copy.size)
    with naming(taken) as pairs:
        _core.copy_many(pairs, **options)
    return [copy._replace(src=kept.dst) for copy, kept in zip(copies, taken, strict=True)]


def _default_budget(pins: bool) -> int:
    """Half of the pinned pool's limit, which knows a container's. With no GPU in use, the driver is left alone."""
    return _core.pinned_limit(pins) // 2 or sys.maxsize


@overload
def save(arrays: object, path: FilePath, *, non_blocking: Literal[True], **options: Any) -> SaveTicket: ...
@overload
def save(arrays: object, path: FilePath, *, non_blocking: bool = False, **options: Any) -> SaveTicket | None: ...
def save(  # type: ignore[misc]
    arrays: object,
    path: FilePath,
    *,
    metadata: Mapping[str, str] | None = None,
    dtype: object = None,
    non_blocking: bool = False,
    budget_bytes: int | None = None,
    shard_bytes: int = 5_000_000_000,
    sync: bool = True,
    stream: object = None,
    progress: Progress | None = None,
) -> SaveTicket | None:
    """Write a mapping of arrays as safetensors, or in shards if the path ends in .json; or one array as .npy.

    The file appears whole or not at all, and with `sync` it is on the disk by then. With `non_blocking`, the arrays are
    copied to host memory in the order of their streams, and a thread writes that snapshot. What does not fit
    `budget_bytes` is written before the call returns.
    """
    target, wanted = Path(path), None if dtype is None else as_dtype(dtype)
    if budget_bytes is not None and operator.index(budget_bytes) < 0:
        raise ValueError(f"budget_bytes is {budget_bytes}, which is not a number of bytes")
    # Shards are named after those that exist, so their saves cannot overlap.
    if not non_blocking or target.suffix.lower() == ".json":
        pending.wait_for(target)
    options = {"casting": "equiv" if wanted is None else "unsafe", "stream": stream}
    files = Replacement(sync)
    try:
        copies = _start(files, target, arrays, wanted, metadata, shard_bytes)
        meter = Meter(sum(copy.size for copy in copies), progress)
        if not non_blocking:
            with files.flushing():
                meter.run(copies, **options)
            files.commit()
            return None
        pins = any(_core.is_on_device(copy.src) for copy in copies)
        budget = _default_budget(pins) if budget_bytes is None else budget_bytes
        at_once, later = _divide(copies, budget)
        size = sum(_aligned(copy.size) for copy in later)
        meter.run(at_once, **options)
        pending.wait_for_room(size, budget)
        snapshot = _take_snapshot(later, size, pins, options)

        def finish() -> None:
            try:
                with files.flushing():
                    meter.run(snapshot, casting="no")
                files.commit()
            except BaseException:
                files.discard()
                raise
            finally:
                snapshot.clear()

        return pending.start(target, size, finish)
    except BaseException:
        files.discard()
        raise
