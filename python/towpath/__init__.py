"""Fast, correctly ordered array copies between GPUs and the host, for NumPy, PyTorch, CuPy and JAX."""

import atexit as _atexit

from towpath import _core
from towpath import cupy as cupy
from towpath import torch as torch
from towpath._arrays import contiguous, empty, to
from towpath._core import Array, Stream, Ticket, asarray, copy, copy_many, explain, fill, use
from towpath._devices import Device, PeerAccess, devices, peer_access
from towpath._dtypes import DType
from towpath._errors import AxisError, Error
from towpath._hooks import Route
from towpath._installation import get_include, get_library
from towpath._pools import MemoryStats, memory_stats, set_memory_limit, trim_memory

__version__: str = _core.library_facts()[0]

# `from towpath import *` must not hide the real torch and cupy, so those two are left out.
__all__ = [
    "Array",
    "AxisError",
    "DType",
    "Device",
    "Error",
    "MemoryStats",
    "PeerAccess",
    "Route",
    "Stream",
    "Ticket",
    "asarray",
    "contiguous",
    "copy",
    "copy_many",
    "devices",
    "empty",
    "explain",
    "fill",
    "get_include",
    "get_library",
    "memory_stats",
    "peer_access",
    "set_memory_limit",
    "to",
    "trim_memory",
    "use",
]

# Pickles and tracebacks name a class by its module, and the private ones may move.
for _kind in (AxisError, DType, Device, Error, MemoryStats, PeerAccess, Route):
    _kind.__module__ = __name__

_atexit.register(_core.stop)
