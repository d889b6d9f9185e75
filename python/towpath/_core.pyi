from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import EllipsisType
from typing import Any, Literal, Self, SupportsIndex, TypeAlias, final, overload

from towpath._dtypes import DType
from towpath._hooks import Route

_Entry: TypeAlias = SupportsIndex | slice | EllipsisType | None
_Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]
_Index: TypeAlias = Mapping[Any, Any] | None

@final
class Array:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> DType: ...
    @property
    def ndim(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def itemsize(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def device(self) -> str: ...
    @property
    def address(self) -> int: ...
    @property
    def readonly(self) -> bool: ...
    @property
    def is_contiguous(self) -> bool: ...
    @property
    def T(self) -> Array: ...
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...
    def transpose(self, *axes: SupportsIndex | Sequence[SupportsIndex] | None) -> Array: ...
    def view(self, dtype: object, /) -> Array: ...
    def reshape(self, *shape: SupportsIndex | Sequence[SupportsIndex]) -> Array: ...
    def numpy(self) -> Any: ...
    def to_capsule(self) -> object: ...
    @classmethod
    def from_capsule(cls, capsule: object, dtype: object, /) -> Array: ...
    def __bool__(self) -> bool: ...
    def __complex__(self) -> complex: ...
    def __int__(self) -> int: ...
    def __float__(self) -> float: ...
    def __contains__(self, value: object, /) -> bool: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Array]: ...
    def __getitem__(self, key: _Entry | tuple[_Entry, ...], /) -> Array: ...
    def __setitem__(self, key: _Entry | tuple[_Entry, ...], value: object, /) -> None: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

@final
class Stream:
    def __new__(cls, device: object = None, *, native: int | None = None, priority: int = 0) -> Self: ...
    @property
    def device(self) -> str: ...
    @property
    def native(self) -> int: ...
    def synchronize(self) -> None: ...
    def ticket(self) -> Ticket: ...
    def to_capsule(self) -> object: ...
    @classmethod
    def from_capsule(cls, capsule: object, /) -> Stream: ...
    def __cuda_stream__(self) -> tuple[int, int]: ...

@final
class Ticket:
    def done(self) -> bool: ...
    def wait(self) -> None: ...
    def wait_on(self, stream: object, /) -> None: ...

@final
class Plan:
    @overload
    def run(
        self, *, dst_index: _Index = None, src_index: _Index = None, stream: object = None, non_blocking: Literal[True]
    ) -> Ticket: ...
    @overload
    def run(
        self, *, dst_index: _Index = None, src_index: _Index = None, stream: object = None, non_blocking: bool = False
    ) -> Ticket | None: ...

@final
class use:
    def __new__(
        cls, *, reads: object = None, writes: object = None, stream: object = None, disjoint: bool = False
    ) -> Self: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *error: object) -> None: ...

@overload
def copy(
    dst: object,
    src: object,
    *,
    stream: object = None,
    dst_index: _Index = None,
    src_index: _Index = None,
    non_blocking: Literal[True],
    disjoint: bool = False,
    casting: _Casting = "no",
    scale: object = None,
    bias: object = None,
    saturate: bool = False,
    skip_index: int | None = None,
    max_processors: int | None = None,
) -> Ticket: ...
@overload
def copy(
    dst: object,
    src: object,
    *,
    stream: object = None,
    dst_index: _Index = None,
    src_index: _Index = None,
    non_blocking: bool = False,
    disjoint: bool = False,
    casting: _Casting = "no",
    scale: object = None,
    bias: object = None,
    saturate: bool = False,
    skip_index: int | None = None,
    max_processors: int | None = None,
) -> Ticket | None: ...
@overload
def fill(
    dst: object,
    value: object,
    *,
    stream: object = None,
    dst_index: _Index = None,
    non_blocking: Literal[True],
    disjoint: bool = False,
    skip_index: int | None = None,
    max_processors: int | None = None,
) -> Ticket: ...
@overload
def fill(
    dst: object,
    value: object,
    *,
    stream: object = None,
    dst_index: _Index = None,
    non_blocking: bool = False,
    disjoint: bool = False,
    skip_index: int | None = None,
    max_processors: int | None = None,
) -> Ticket | None: ...
@overload
def copy_many(
    pairs: Iterable[Sequence[object]],
    *,
    stream: object = None,
    non_blocking: Literal[True],
    casting: _Casting = "no",
    scale: object = None,
    bias: object = None,
    saturate: bool = False,
    dst_index: _Index = None,
    src_index: _Index = None,
    disjoint: bool = False,
    skip_index: int | None = None,
    max_processors: int | None = None,
) -> Ticket: ...
@overload
def copy_many(
    pairs: Iterable[Sequence[object]],
    *,
    stream: object = None,
    non_blocking: bool = False,
    casting: _Casting = "no",
    scale: object = None,
    bias: object = None,
    saturate: bool = False,
    dst_index: _Index = None,
    src_index: _Index = None,
    disjoint: bool = False,
    skip_index: int | None = None,
    max_processors: int | None = None,
) -> Ticket | None: ...
def explain(
    dst: object,
    src: object,
    *,
    stream: object = None,
    dst_index: _Index = None,
    src_index: _Index = None,
    non_blocking: bool = False,
    disjoint: bool = False,
    casting: _Casting = "no",
    scale: object = None,
    bias: object = None,
    saturate: bool = False,
    skip_index: int | None = None,
    max_processors: int | None = None,
) -> Route: ...
def prepare(
    pairs: Iterable[Sequence[object]],
    *,
    dst_index: _Index = None,
    src_index: _Index = None,
    skip_index: int | None = None,
    disjoint: bool = False,
    casting: _Casting = "no",
    scale: object = None,
    bias: object = None,
    saturate: bool = False,
    max_processors: int | None = None,
) -> Plan: ...
def asarray(array: object, /) -> Array: ...
def pin(array: object, /) -> Array: ...

# For the package's own modules.
def allocate(shape: tuple[int, ...], dtype: DType, size: int, memory: int, device: int, stream: object, /) -> Array: ...
def copy_to_new(
    make: Callable[[tuple[int, ...], DType, tuple[int, int]], Array],
    array: object,
    stream: object,
    asks_driver: bool,
    casting: str = ...,
    scale: object = ...,
    bias: object = ...,
    saturate: bool = ...,
    non_blocking: bool = ...,
    /,
) -> Array: ...
def copy_rows(rows: Array, ragged: bool, sources: Iterable[object], **options: Any) -> Ticket | None: ...
def fill_margins(rows: Array, shapes: tuple[tuple[int, ...], ...], item: Array, stream: object, /) -> None: ...
def describe(array: object, /) -> tuple[tuple[int, ...], DType]: ...
def is_on_device(array: object, /) -> bool: ...
def in_file(descriptor: int, offset: int, size: int, byte: DType, direct: bool, /) -> Array: ...
def review(array: Array, dtype: DType, shape: tuple[int, ...], strides: tuple[int, ...], /) -> Array: ...
def bytes_of(array: Array, /) -> Array: ...
def take_block(size: int, device: int, stream: int, /) -> int: ...
def give_back_block(address: int, /) -> None: ...
def runtime_facts() -> tuple[int, tuple[int, ...]]: ...
def device_facts(device: int, /) -> tuple[str, str, int, int, int, bool, bool]: ...
def peer_facts(device: int, owner: int, /) -> tuple[int, str]: ...
def pool_facts(memory: int, device: int, /) -> tuple[int, int, int, int, int, int, int, int, int]: ...
def pool_limit(memory: int, device: int, size: int, /) -> None: ...
def pool_trim(memory: int, device: int, size: int, /) -> None: ...
def library_facts() -> tuple[str, str]: ...
def collect() -> None: ...
def stop() -> None: ...
