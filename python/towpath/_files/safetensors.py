"""The safetensors format: eight bytes of length, a header in JSON, and the arrays' bytes. And its sharded index."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from towpath._core import Array
from towpath._dtypes import DType, as_dtype
from towpath._files.ranges import array_at, bytes_in, open_regular

HEADER_LIMIT = 100_000_000
_METADATA = "__metadata__"
_MAX_RANK = 32
_DTYPES = {
    "BOOL": "bool",
    **{
        f"{letter}{bits}": f"{kind}{bits}" for letter, kind in (("I", "int"), ("U", "uint")) for bits in (8, 16, 32, 64)
    },
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "F4": "float4_e2m1fn_x2",  # the header's last extent counts both halves of each byte
}
_CODES = {name: code for code, name in _DTYPES.items()}


class Entry(NamedTuple):
    """An array's place among the bytes that follow the header."""

    shape: tuple[int, ...]
    dtype: DType
    offset: int

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {key!r} occurs twice")
        members[key] = value
    return members


def _parse(text: bytes, what: str) -> dict[str, Any]:
    try:
        value = json.loads(text, object_pairs_hook=_unique)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{what} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise ValueError(f"{what} is not a JSON object")
    return value


def _are_counts(values: object) -> bool:
    return isinstance(values, list) and all(type(value) is int and value >= 0 for value in values)


def _read_entry(name: str, facts: object) -> Entry:
    if not isinstance(facts, dict):
        raise ValueError(f"the entry of {name!r} is not a JSON object")
    code, shape, offsets = facts.get("dtype"), facts.get("shape"), facts.get("data_offsets")
    if not isinstance(code, str) or code not in _DTYPES:
        raise ValueError(f"{name!r} has the dtype {code!r:.40}, which is not one of {', '.join(_DTYPES)}")
    if not isinstance(shape, list) or len(shape) > _MAX_RANK or not _are_counts(shape):
        raise ValueError(f"the shape of {name!r} is not a list of at most {_MAX_RANK} extents")
    if not isinstance(offsets, list) or len(offsets) != 2 or not _are_counts(offsets) or offsets[0] > offsets[1]:
        raise ValueError(f"the data_offsets of {name!r} are not a start and an end")
    if code == "F4":
        if not shape or shape[-1] % 2:
            raise ValueError(f"{name!r} has 4-bit items, but its rows are not whole bytes")
        shape = [*shape[:-1], shape[-1] // 2]
    entry = Entry(tuple(shape), as_dtype(_DTYPES[code]), offsets[0])
    if max(offsets[1], math.prod(filter(None, shape)) * entry.dtype.itemsize) >= 1 << 63:
        raise ValueError(f"the size or the offsets of {name!r} overflow 63 bits")
    if entry.size != offsets[1] - offsets[0]:
        raise ValueError(f"{name!r} needs {entry.size} bytes, but its data_offsets span {offsets[1] - offsets[0]}")
    return entry


def _check_coverage(entries: dict[str, Entry], size: int) -> None:
    """The format wants each byte of the data in exactly one array."""
    end, previous = 0, ""
    for name, entry in sorted(entries.items(), key=lambda item: (item[1].offset, item[1].size)):
        if entry.offset + entry.size > size:
            raise ValueError(
                f"the file is cut short: {name!r} ends at byte {entry.offset + entry.size} of {size} in the data"
            )
        if entry.offset < end:
            raise ValueError(f"{name!r} overlaps {previous!r}")
        if entry.offset > end:
            raise ValueError(f"the {entry.offset - end} bytes before {name!r} belong to no array")
        end, previous = end + entry.size, name
    if end < size:
        raise ValueError(f"the last {size - end} bytes belong to no array")


def _is_text_map(value: object) -> bool:
    return isinstance(value, Mapping) and all(isinstance(each, str) for pair in value.items() for each in pair)


def read(path: Path, direct: bool) -> tuple[dict[str, Array], dict[str, Any]]:
    """Gives a file's arrays, which stay in it, and its metadata."""
    with open_regular(path) as file:
        try:
            size, start = os.fstat(file.fileno()).st_size, file.read(8)
            length = int.from_bytes(start, "little")
            if len(start) < 8:
                raise ValueError(f"the file is cut short: it has {size} bytes")
            if length > HEADER_LIMIT:
                raise ValueError(
                    f"not safetensors: the header would have {length} bytes, and the limit is {HEADER_LIMIT}"
                )
            if 8 + length > size:
                raise ValueError(f"the file is cut short: it has {size} bytes, but its header alone has {length}")
            header = _parse(file.read(length), "the header")
            metadata = header.pop(_METADATA, None)
            if metadata is not None and not _is_text_map(metadata):
                raise ValueError(f"{_METADATA} does not map strings to strings")
            entries = {name: _read_entry(name, facts) for name, facts in header.items()}
            _check_coverage(entries, size - 8 - length)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        data = bytes_in(file, 8 + length, size - 8 - length, direct)
    return {name: array_at(data, each.offset, each.shape, each.dtype) for name, each in entries.items()}, metadata or {}


def read_weight_map(path: Path) -> tuple[dict[str, str], dict[str, Any]]:
    """Gives the shard of each name in an index, and the index's metadata."""
    with open_regular(path) as file:
        text = file.read(HEADER_LIMIT + 1)
    if len(text) > HEADER_LIMIT:
        raise ValueError(f"{path} has more than {HEADER_LIMIT} bytes, so it is no index")
    index = _parse(text, str(path))
    shards, metadata = index.get("weight_map"), index.get("metadata")
    if not isinstance(shards, dict) or not _is_text_map(shards):
        raise ValueError(f"{path} has no weight_map from names to files")
    for shard in set(shards.values()):
        # Links are followed, since a model hub's cache is made of them.
        if PurePosixPath(shard).is_absolute() or ".." in PurePosixPath(shard).parts:
            raise ValueError(f"{path}: the shard {shard!r} lies outside the index's folder")
    return shards, metadata if isinstance(metadata, dict) else {}


def read_index(path: Path, direct: bool) -> tuple[dict[str, Array], dict[str, Any]]:
    shards, metadata = read_weight_map(path)
    contents = {shard: read(path.parent / shard, direct) for shard in dict.fromkeys(shards.values())}
    for name, shard in shards.items():
        if name not in contents[shard][0]:
            raise ValueError(f"{path} says that {name!r} is in {shard}, but it is not")
    merged = {key: value for _, own in contents.values() for key, value in own.items()} | metadata
    return {name: contents[shard][0][name] for name, shard in shards.items()}, merged


def stored_dtype(name: object, dtype: DType) -> DType:
    """Checks an array's name and type. The format is little-endian."""
    if not isinstance(name, str):
        raise TypeError(f"the name {name!r} is not a string")
    if name == _METADATA:
        raise ValueError(f"the format keeps the name {_METADATA!r} for itself")
    native = dtype._swaps or dtype
    if native.name not in _CODES:
        raise TypeError(f"{name!r} has dtype {dtype}, which safetensors cannot hold")
    return native


def lay_out(
    arrays: Mapping[str, tuple[tuple[int, ...], DType]], metadata: Mapping[str, str] | None
) -> tuple[bytes, dict[str, Entry]]:
    """Gives all that comes before the data, and each array's place. The widest items come first, so all are aligned."""
    if metadata is not None and not _is_text_map(metadata):
        raise TypeError("metadata must map strings to strings")
    entries, offset = {}, 0
    for name in sorted(arrays, key=lambda name: -arrays[name][1].itemsize):
        entries[name] = Entry(*arrays[name], offset)
        offset += entries[name].size
    header: dict[str, object] = {_METADATA: dict(metadata)} if metadata else {}
    for name in arrays:
        entry = entries[name]
        code, shape = _CODES[entry.dtype.name], list(entry.shape)
        if code == "F4":
            if not shape:
                raise ValueError(f"{name!r} has 4-bit items, so it needs an axis")
            shape[-1] *= 2
        header[name] = {"dtype": code, "shape": shape, "data_offsets": [entry.offset, entry.offset + entry.size]}
    text = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    if len(text) > HEADER_LIMIT:
        raise ValueError(f"the header would have {len(text)} bytes, but the format allows {HEADER_LIMIT}")
    return len(text).to_bytes(8, "little") + text, entries


def index_text(shards: Mapping[str, str], size: int) -> bytes:
    return json.dumps({"metadata": {"total_size": size}, "weight_map": shards}, indent=2).encode() + b"\n"
