"""Moves arrays into PyTorch's tensors, and lets PyTorch allocate from Towpath's pools."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

from towpath import _core
from towpath._dtypes import DType, as_dtype
from towpath._errors import Error
from towpath._files.loading import FilePath, load_with
from towpath._files.ranges import Progress
from towpath._nested import move_nested


def _maker(device: object) -> Callable[[tuple[int, ...], DType], object]:
    """Gives a function that makes empty tensors on a device."""
    import torch

    pinned = device == "pinned"
    place = None if device is None else torch.device("cpu" if pinned else device)

    def make(shape: tuple[int, ...], dtype: DType) -> object:
        item = dtype._swaps or dtype
        if (theirs := getattr(torch, item.name, None)) is None:
            raise TypeError(f"PyTorch has no dtype {item}; pass `dtype` to convert it")
        return torch.empty(shape, dtype=theirs, device=place, pin_memory=pinned)

    return make


def to(
    arrays: object,
    device: object,
    *,
    dtype: object = None,
    non_blocking: bool = False,
    casting: str = "unsafe",
    scale: object = None,
    bias: object = None,
    saturate: bool = False,
) -> Any:
    """As towpath.to(), but it gives tensors from PyTorch's allocator, and "cuda" is PyTorch's current device.

    The current stream's later work follows the copies. With `non_blocking`, the host does not wait for pinned memory.
    """
    import torch

    wanted = None if dtype is None else as_dtype(dtype)
    place = torch.device("cpu" if device == "pinned" else device)
    make, is_plain = _maker(device), wanted is None and device != "pinned"

    def make_for(leaf: Any) -> object:
        if is_plain and type(leaf) is torch.Tensor and leaf.is_contiguous():
            return torch.empty_like(leaf, device=place)
        shape, own = _core.describe(leaf)
        return make(shape, wanted or own)

    # A tensor on the host could be read at once, so that copy always blocks.
    stream = torch.cuda.current_stream(place) if non_blocking and place.type == "cuda" else None
    return move_nested(
        arrays,
        make_for,
        stream=stream,
        non_blocking=stream is not None,
        casting=casting,
        scale=scale,
        bias=bias,
        saturate=saturate,
    )


def load(
    path: FilePath,
    device: object = "cpu",
    *,
    dtype: object = None,
    casting: str = "unsafe",
    progress: Progress | None = None,
    direct: bool = True,
) -> Any:
    """As towpath.load(), but it gives tensors from PyTorch's allocator, and "cuda" is PyTorch's current device."""
    return load_with(_maker(device), path, dtype, progress, direct, casting=casting)


@functools.cache
def use_allocator() -> None:
    """Serve all of PyTorch's device memory from Towpath's pools, for the rest of the process.

    Call it before PyTorch first uses a GPU. Calling it again does nothing.
    """
    import torch

    if not torch.cuda.is_available():
        raise Error("PyTorch has no GPU to allocate on", "unavailable")
    if torch.cuda.is_initialized():
        raise Error("PyTorch has already used the GPU; call use_allocator() before it does", "unsupported")
    path = _core.__file__
    allocator = torch.cuda.memory.CUDAPluggableAllocator(path, "towpath_torch_allocate", "towpath_torch_free")
    hooks = ctypes.CDLL(path)
    # Without its hook, Tensor.record_stream() would silently do nothing.
    allocator.allocator().set_record_stream_fn(ctypes.cast(hooks.towpath_torch_record_stream, ctypes.c_void_p).value)
    allocator.allocator().set_reset_fn(ctypes.cast(hooks.towpath_torch_reset, ctypes.c_void_p).value)
    torch.cuda.memory.change_current_allocator(allocator)
