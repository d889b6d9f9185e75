"""Recognises the frameworks' streams."""

import operator
import sys
from typing import Any

from towpath import _core
from towpath._devices import ordinal_of


def _recognise(given: Any) -> tuple[int, int] | None:
    """Gives the device, or -1 if the stream does not say, and the native handle."""
    if hasattr(given, "cuda_stream") and hasattr(given, "device_index"):  # PyTorch
        return given.device_index, given.cuda_stream
    if hasattr(given, "ptr") and hasattr(given, "device_id"):  # CuPy, whose default streams have no device
        return given.device_id if given.device_id >= 0 else sys.modules["cupy"].cuda.get_device_id(), given.ptr
    if hasattr(given, "__cuda_stream__"):
        device = getattr(given, "device", None)
        return -1 if device is None else ordinal_of(getattr(device, "device_id", device)), given.__cuda_stream__()[1]
    return None


def foreign_stream(given: object) -> tuple[int, int]:
    if found := _recognise(given):
        return found
    advice = "; wrap a handle as towpath.Stream(device, native=handle)" if isinstance(given, int) else ""
    raise TypeError(f"stream must be a towpath.Stream or a framework's stream, not {type(given).__name__}{advice}")


def new_stream(device: object, native: int | None, priority: int) -> tuple[int, int | None] | tuple[int, None, int]:
    found = _recognise(device) if native is None else None
    if native is None and not found:
        return ordinal_of(device), None, priority
    if priority:
        raise ValueError("only a new stream can be given a priority")
    if found:
        return found
    assert native is not None
    if not 0 <= operator.index(native) < 1 << 64:
        raise ValueError(f"native is {native}, which is not a handle")
    return ordinal_of(device), operator.index(native)


def stream_repr(stream: _core.Stream) -> str:
    return f"towpath.Stream({stream.device!r}, native={stream.native:#x})"
