"""Devices, and the names of the memories: "cuda:0", "pinned", "cpu"."""

import functools
import operator
import os
import re
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

from towpath import _core

DEVICE, PINNED, PAGEABLE, FILE = 1, 2, 3, 4
_BACKENDS = {1: "cpu", 2: "cuda", 3: "hip"}
_PEER_STATES = {1: "self", 2: "direct", 3: "not_connected", 4: "disabled", 5: "failed", 6: "not_enrolled"}


class Place(NamedTuple):
    memory: int
    ordinal: int = -1


@dataclass(frozen=True)
class Device:
    """A GPU, or the CPU back end's stand-in for one. Pass it, or its str(), wherever a device is wanted."""

    backend: str
    ordinal: int
    name: str  # of the product
    architecture: str
    total_bytes: int
    free_bytes: int
    processors: int
    has_kernels: bool
    has_pools: bool

    def __str__(self) -> str:
        return f"{self.backend}:{self.ordinal}"


@dataclass(frozen=True)
class PeerAccess:
    """Whether one device's kernels reach another's memory, and why. It is true if they do."""

    state: str
    reason: str

    def __bool__(self) -> bool:
        return self.state in ("self", "direct")


@functools.cache
def _runtime() -> tuple[str, tuple[int, ...]]:
    backend, ordinals = _core.runtime_facts()
    return _BACKENDS[backend], ordinals


os.register_at_fork(after_in_child=_runtime.cache_clear)


def device_name(ordinal: int) -> str:
    return f"{_runtime()[0]}:{ordinal}"


def device_names() -> list[str]:
    return [device_name(ordinal) for ordinal in _runtime()[1]]


def memory_name(backend: int, memory: int, ordinal: int) -> str:
    return {PINNED: "pinned", PAGEABLE: "cpu", FILE: "file"}.get(memory) or f"{_BACKENDS[backend]}:{ordinal}"


def _as_name(given: Any) -> str:
    package = type(given).__module__.partition(".")[0]
    if isinstance(given, str | Device):
        return str(given)
    if given is None:
        return device_name(_runtime()[1][0])
    if package == "torch" and hasattr(given, "type") and hasattr(given, "index"):
        is_current = given.type == "cuda" and given.index is None
        index = sys.modules["torch"].cuda.current_device() if is_current else given.index
        return "cpu" if given.type == "cpu" else f"{given.type}:{index or 0}"
    if package == "cupy" and hasattr(given, "id"):
        return f"cuda:{given.id}"
    if package == "jaxlib" and hasattr(given, "platform"):
        return "cpu" if given.platform == "cpu" else f"cuda:{given.local_hardware_id}"
    if hasattr(given, "__index__") and not isinstance(given, bool):
        return device_name(operator.index(given))
    raise TypeError(f"a device must be a name such as 'cuda:0', or a number, not {type(given).__name__}")


def place_of(given: object) -> Place:
    name = _as_name(given)
    if name in ("cpu", "pinned"):
        return Place(PAGEABLE if name == "cpu" else PINNED)
    backend, ordinals = _runtime()
    # PyTorch and CuPy say "cuda" on AMD's GPUs too.
    match = re.fullmatch(rf"(?:{'hip|rocm|cuda' if backend == 'hip' else backend})(?::([0-9]{{1,9}}))?", name)
    if match and (ordinal := int(match[1] or ordinals[0])) in ordinals:
        return Place(DEVICE, ordinal)
    if name == "cpu:0":
        return Place(PAGEABLE)
    known = ", ".join(map(repr, [*device_names(), "pinned", "cpu"]))
    advice = ". No GPU is in use, and `towpath info` says why" if backend == "cpu" else ""
    raise ValueError(f"there is no device {name!r}; choose from {known}{advice}")


def ordinal_of(given: object) -> int:
    place = place_of(given)
    if place.memory != DEVICE:
        raise ValueError(f"{given!r} is host memory, but a device is needed, such as {device_names()[0]!r}")
    return place.ordinal


def devices() -> list[Device]:
    """The devices. With no GPU there is the CPU back end's "cpu:0", which has real streams."""
    backend, ordinals = _runtime()
    return [Device(backend, ordinal, *_core.device_facts(ordinal)) for ordinal in ordinals]


def peer_access(device: object, owner: object) -> PeerAccess:
    """Whether kernels on `device` reach the memory of `owner`. If not, copies between them are staged."""
    state, reason = _core.peer_facts(ordinal_of(device), ordinal_of(owner))
    return PeerAccess(_PEER_STATES[state], reason)
