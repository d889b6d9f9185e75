"""Fast, correctly ordered array copies between GPUs and the host, for NumPy, PyTorch, CuPy and JAX."""

import atexit as _atexit

from towpath import _core
from towpath import cupy as cupy
from towpath import torch as torch
from towpath._arrays import contiguous, empty, to
from towpath._batches import stack
from towpath._core import Array, Plan, Stream, Ticket, asarray, copy, copy_many, explain, fill, pin, prepare, use
from towpath._devices import Device, PeerAccess, devices, peer_access
from towpath._dtypes import DType
from towpath._errors import AxisError, Error
from towpath._files.loading import Checkpoint, LoadReport, load, load_into
from towpath._files.loading import open_file as _open_file
from towpath._files.pending import SaveTicket
from towpath._files.saving import save
from towpath._hooks import Route
from towpath._installation import get_include, get_library
from towpath._pools import MemoryStats, memory_stats, set_memory_limit, trim_memory

__version__: str = _core.library_facts()[0]

open = _open_file

# `from towpath import *` must not hide the real open, torch and cupy, so those are left out.
__all__ = [
    "Array",
    "AxisError",
    "Checkpoint",
    "DType",
    "Device",
    "Error",
    "LoadReport",
    "MemoryStats",
    "PeerAccess",
    "Plan",
    "Route",
    "SaveTicket",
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
    "load",
    "load_into",
    "memory_stats",
    "peer_access",
    "pin",
    "prepare",
    "save",
    "set_memory_limit",
    "stack",
    "to",
    "trim_memory",
    "use",
]

# Pickles and tracebacks name a class by its module, and the private ones may move.
for _kind in (AxisError, Checkpoint, DType, Device, Error, LoadReport, MemoryStats, PeerAccess, Route, SaveTicket):
    _kind.__module__ = __name__

_atexit.register(_core.stop)
