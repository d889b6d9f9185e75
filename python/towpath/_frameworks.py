"""What Towpath knows of each framework, beyond what its arrays' protocols say. None is imported here."""

import functools
import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from towpath.torch import use_allocator

_LEGACY = 1


class Framework(NamedTuple):
    # Takes a device, or -1 for the current one. Gives that device and its current stream's handle, or None.
    current_stream: Callable[[int], tuple[int, int] | None] | None = None
    # Takes an array and its name in the call. Raises if copying its bytes would lose some of its meaning.
    check: Callable[[Any, str], None] | None = None
    prefers_dlpack: bool = False
    is_immutable: bool = False
    is_torch: bool = False
    is_scalar: bool = False


def _torch_stream(device: int) -> tuple[int, int] | None:
    cuda = sys.modules["torch"].cuda
    if not cuda.is_initialized():
        return None
    stream = cuda.current_stream(device if device >= 0 else None)
    return stream.device_index, stream.cuda_stream


def _cupy_stream(device: int) -> tuple[int, int]:
    cuda = sys.modules["cupy"].cuda
    device = device if device >= 0 else cuda.get_device_id()
    return device, cuda.get_current_stream(device).ptr


def _is_torchs_own(stream: Any) -> bool:
    """PyTorch never destroys its own streams. Their ids are 0 or odd, and an external one's is its handle."""
    return bool(stream.stream_id == 0 or stream.stream_id % 2)


def current_streams(device: int) -> list[tuple[int, object, bool]]:
    """The frameworks' current streams, other than default and capturing ones.

    Each is a handle, its object, and whether keeping the object keeps the stream.
    """
    found: list[tuple[int, object, bool]] = []
    if (torch := sys.modules.get("torch")) and hasattr(torch, "cuda") and torch.cuda.is_initialized():
        with torch.cuda.device(device):
            stream = torch.cuda.current_stream()
            if stream.cuda_stream and not torch.cuda.is_current_stream_capturing():
                found.append((stream.cuda_stream, stream, _is_torchs_own(stream)))
    if (cupy := sys.modules.get("cupy")) and hasattr(cupy, "cuda"):
        stream = cupy.cuda.get_current_stream(device)
        if stream.ptr and not stream.is_capturing():
            found.append((stream.ptr, stream, type(stream) is cupy.cuda.Stream))
    return found


@functools.cache
def _allocator_records_streams() -> bool:
    """Another library's plug-in allocator may ignore record_stream()."""
    torch = sys.modules["torch"]
    backend = torch.cuda.get_allocator_backend()
    if backend == "cudaMallocAsync":
        # It warns, once in a process, when it is told of a block's own stream. That would be no fault of the user's.
        with warnings.catch_warnings(action="ignore"):
            torch.empty(1, device="cuda").record_stream(torch.cuda.current_stream())
    return backend in ("native", "cudaMallocAsync") or bool(use_allocator.cache_info().currsize)


_allocator_streams: dict[tuple[int, int], object] = {}


def allocator_stream(device: int, native: int, source: Any, lasts: bool) -> object:
    """PyTorch's object for a stream, to pass to record_stream(); None if that would be unsafe or have no effect.

    The allocator records an event there when the block is freed, so the stream must never be destroyed.
    """
    if (known := _allocator_streams.get((device, native))) is not None or not _allocator_records_streams():
        return known
    cuda = sys.modules["torch"].cuda
    if lasts:
        return _allocator_streams.setdefault((device, native), cuda.ExternalStream(native, device))
    stream = source if isinstance(source, cuda.Stream) else cuda.current_stream(device)
    if (stream.cuda_stream or _LEGACY) != native or not _is_torchs_own(stream):
        return None
    return _allocator_streams.setdefault((device, native), stream)


def _refuse_mask(array: Any, name: str) -> None:
    if b"\1" in sys.modules["numpy"].asarray(array.mask).tobytes():
        raise TypeError(f"{name} has masked items, and a copy would ignore the mask; pass its .data, or .filled()")


def framework_of(kind: type) -> Framework:
    packages = {str(getattr(base, "__module__", "")).partition(".")[0] for base in kind.__mro__}
    if "torch" in packages and issubclass(kind, tensor := sys.modules["torch"].Tensor):
        if getattr(kind, "__torch_dispatch__", None) is not tensor.__torch_dispatch__:
            raise TypeError(f"a {kind.__name__} has no memory of its own; pass the plain tensor inside it")
        return Framework(_torch_stream, prefers_dlpack=True, is_torch=True)
    if "cupy" in packages and issubclass(kind, sys.modules["cupy"].ndarray):
        return Framework(_cupy_stream, prefers_dlpack=True)
    if packages & {"jax", "jaxlib"} and hasattr(kind, "__dlpack__"):
        return Framework(prefers_dlpack=True, is_immutable=True)
    if "numpy" in packages and issubclass(kind, sys.modules["numpy"].ndarray) and hasattr(kind, "mask"):
        return Framework(check=_refuse_mask)
    return Framework(is_scalar="numpy" in packages and issubclass(kind, sys.modules["numpy"].generic))
