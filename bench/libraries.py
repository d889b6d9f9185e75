"""The libraries that Towpath is compared with, each doing a copy in the best ways that its users know.

Views are made ahead of the timing, and results go to memory that is already there where the library allows.
A library is imported only when it is opened, so any of them may be missing.
"""

import math
import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

from cases import Case

Action = Callable[[], object]

SOURCE, DESTINATION = 0, 1
NOISE_BYTES = 1 << 20


class Arenas:
    """A source and a destination of random bytes, which grow as needed and serve one row after another."""

    def __init__(self, allocate: Callable[[int], Any], dtype: Callable[[str], Any] = str) -> None:
        self._allocate = allocate
        self._dtype = dtype
        self._bytes: list[Any] = [(), ()]

    def array(self, role: int, shape: tuple[int, ...], item_size: int, dtype: str) -> Any:
        size = math.prod(shape) * item_size
        if len(self._bytes[role]) < size:
            self._bytes[role] = ()
            self._bytes[role] = self._allocate(math.ceil(size * 1.1 / NOISE_BYTES) * NOISE_BYTES)
        return self._bytes[role][:size].view(self._dtype(dtype)).reshape(shape)

    def whole(self, case: Case) -> Any:
        """The array that the case's view is taken of."""
        return self.array(DESTINATION if case.view_is_destination else SOURCE, case.shape, case.item_size, case.dtype)

    def dense(self, case: Case) -> Any:
        return self.array(
            SOURCE if case.view_is_destination else DESTINATION, case.view_shape, case.item_size, case.dtype
        )

    def table(self, role: int, count: int, row_bytes: int) -> Any:
        if row_bytes % 4:
            return self.array(role, (count, row_bytes), 1, "uint8")
        return self.array(role, (count, row_bytes // 4) if row_bytes > 4 else (count,), 4, "float32")


def host_noise(size: int) -> Any:
    numpy = import_module("numpy")
    return numpy.tile(numpy.frombuffer(os.urandom(NOISE_BYTES), "uint8"), size // NOISE_BYTES)


HOST = Arenas(host_noise)


class Library:
    """Each method gives the ways to do one row. The fastest of them counts."""

    version: str
    compiles = True  # at its first sight of a row

    def wait(self) -> None:
        """Returns when the work that was started is complete."""

    def layout(self, case: Case) -> list[Action]:
        raise NotImplementedError

    def pageable(self, case: Case) -> list[Action]:
        """The view is in pageable memory, and the dense array on the device."""
        raise NotImplementedError

    def indexed(self, count: int, row_bytes: int, scatter: bool) -> list[Action]:
        raise NotImplementedError

    def pinned_gather(self, count: int, row_bytes: int) -> list[Action]:
        raise NotImplementedError


def _copy_to(module: Any, arenas: Arenas, case: Case) -> list[Action]:
    view, dense = case.view(arenas.whole(case)), arenas.dense(case)
    dst, src = (view, dense) if case.view_is_destination else (dense, view)
    return [lambda: module.copyto(dst, src)]


class NumPy(Library):
    compiles = False

    def __init__(self) -> None:
        self.numpy = import_module("numpy")
        self.version = self.numpy.__version__

    def layout(self, case: Case) -> list[Action]:
        return _copy_to(self.numpy, HOST, case)


class CuPy(Library):
    def __init__(self) -> None:
        self.cupy = import_module("cupy")
        self.version = self.cupy.__version__
        self.arenas = Arenas(lambda size: self.cupy.asarray(host_noise(size)))
        self.wait()

    def wait(self) -> None:
        self.cupy.cuda.runtime.deviceSynchronize()

    def layout(self, case: Case) -> list[Action]:
        return _copy_to(self.cupy, self.arenas, case)

    def pageable(self, case: Case) -> list[Action]:
        cupy, view, dense = self.cupy, case.view(HOST.whole(case)), self.arenas.dense(case)
        if view.flags.c_contiguous:
            return [lambda: dense.get(out=view)] if case.view_is_destination else [lambda: dense.set(view)]
        # The array travels in the order that it has on the host, and is permuted on the device.
        inverse = tuple(map(case.axes.index, range(len(case.axes))))
        sliced, permuted = view.transpose(inverse), dense.transpose(inverse)
        if not case.view_is_destination:
            return [lambda: cupy.copyto(permuted, cupy.asarray(sliced))]
        if sliced.flags.c_contiguous:
            return [lambda: cupy.ascontiguousarray(permuted).get(out=sliced)]
        return [lambda: sliced.__setitem__(..., permuted.get())]

    def indexed(self, count: int, row_bytes: int, scatter: bool) -> list[Action]:
        src, dst = (self.arenas.table(role, count, row_bytes) for role in (SOURCE, DESTINATION))
        order = self.cupy.random.permutation(count).astype("int64")
        if scatter:
            return [lambda: dst.__setitem__(order, src)]
        return [lambda: self.cupy.take(src, order, axis=0, out=dst)]


class Torch(Library):
    def __init__(self, device: str = "cuda") -> None:
        self.torch = import_module("torch")
        self.version = str(self.torch.__version__)
        self.device = device
        self.arenas = Arenas(
            lambda size: self.torch.randint(256, (size,), dtype=self.torch.uint8, device=device),
            lambda name: getattr(self.torch, name),
        )
        self.wait()

    def wait(self) -> None:
        if self.device == "cuda":
            self.torch.cuda.synchronize()

    def layout(self, case: Case) -> list[Action]:
        slices, flips = case.without_reversals()
        view, dense = self.arenas.whole(case)[slices].permute(case.axes), self.arenas.dense(case)
        if case.view_is_destination:
            return [lambda: view.copy_(dense.flip(flips) if flips else dense)]
        # PyTorch has no negative strides. A flip makes a new tensor, which may be the result already.
        return [lambda: view.flip(flips).contiguous()] if flips else [lambda: dense.copy_(view)]

    def pageable(self, case: Case) -> list[Action]:
        slices, flips = case.without_reversals()
        view, dense = (
            self.torch.from_numpy(HOST.whole(case))[slices].permute(case.axes),
            self.arenas.dense(case),
        )
        if case.view_is_destination:
            return [lambda: view.copy_(dense.flip(flips) if flips else dense)]
        if view.is_contiguous() and not flips:
            return [lambda: dense.copy_(view)]
        # to() keeps the host's order of axes, so that the device does the permuting.
        if flips:
            return [lambda: view.to(self.device).flip(flips).contiguous()]
        return [lambda: view.to(self.device).contiguous()]

    def indexed(self, count: int, row_bytes: int, scatter: bool) -> list[Action]:
        src, dst = (self.arenas.table(role, count, row_bytes) for role in (SOURCE, DESTINATION))
        order = self.torch.randperm(count, device=self.device)
        if scatter:
            return [lambda: dst.index_copy_(0, order, src), lambda: dst.index_put_((order,), src)]
        return [lambda: self.torch.index_select(src, 0, order, out=dst), lambda: src[order]]

    def pinned_gather(self, count: int, row_bytes: int) -> list[Action]:
        table = self.torch.from_numpy(HOST.table(SOURCE, count, row_bytes)).pin_memory()
        packed = self.torch.empty_like(table).pin_memory()
        dst, order = self.arenas.table(DESTINATION, count, row_bytes), self.torch.randperm(count)
        return [lambda: dst.copy_(self.torch.index_select(table, 0, order, out=packed))]


class CompiledTorch(Torch):
    """Each copy as a function of its own, compiled for its one shape."""

    def compiled_copy(self, case: Case, whole: Any, dense: Any, change: Callable[[Any], Any] = lambda x: x) -> Action:
        slices, flips = case.without_reversals()

        def copy(whole: Any, dense: Any) -> None:
            view = whole[slices].permute(case.axes)
            dst, src = (view, dense) if case.view_is_destination else (dense, view)
            dst.copy_(change(src.flip(flips) if flips else src))

        self.torch.compiler.reset()
        compiled = self.torch.compile(copy, dynamic=False)
        return lambda: compiled(whole, dense)

    def layout(self, case: Case) -> list[Action]:
        return [self.compiled_copy(case, self.arenas.whole(case).detach(), self.arenas.dense(case).detach())]


class Jax(Library):
    def __init__(self, platform: str = "gpu") -> None:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        self.jax = import_module("jax")
        self.jax.config.update("jax_enable_x64", True)
        self.version = self.jax.__version__
        self.device = self.jax.devices(platform)[0]
        self.latest: Any = None

    def wait(self) -> None:
        self.jax.block_until_ready(self.latest)

    def _upload(self, array: Any) -> Any:
        return self.jax.device_put(array, self.device)

    def _keeping(self, compute: Callable[[], Any]) -> list[Action]:
        return [lambda: setattr(self, "latest", compute())]

    def layout(self, case: Case) -> list[Action]:
        whole = self._upload(HOST.whole(case))
        if not case.view_is_destination:
            read = self.jax.jit(case.view)
            return self._keeping(lambda: read(whole))
        # Donating the array lets JAX update it in place.
        inverse = tuple(map(case.axes.index, range(len(case.axes))))
        write = self.jax.jit(lambda array, items: array.at[case.slices].set(items.transpose(inverse)), donate_argnums=0)
        dense, self.latest = self._upload(HOST.dense(case)), whole
        return self._keeping(lambda: write(self.latest, dense))

    def pageable(self, case: Case) -> list[Action]:
        view = case.view(HOST.whole(case))
        if not case.view_is_destination:
            return self._keeping(lambda: self._upload(view))
        # JAX keeps the host copy of an array, so each download needs an array of its own.
        inverse = tuple(map(case.axes.index, range(len(case.axes))))
        dense, sliced = self._upload(HOST.dense(case)), view.transpose(inverse)
        fresh = self.jax.jit(lambda array: array.transpose(inverse).copy())
        if sliced.flags.c_contiguous:
            return [lambda: self.jax.device_get(fresh(dense))]
        return [lambda: sliced.__setitem__(..., self.jax.device_get(fresh(dense)))]


LIBRARIES: dict[str, Callable[[], Library]] = {
    "torch": Torch,
    "torch.compile": CompiledTorch,
    "cupy": CuPy,
    "jax": Jax,
    "numpy": NumPy,
}
