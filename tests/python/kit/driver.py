"""The CUDA driver as a framework would use it: NumPy arrays of pinned memory, stalled streams, and captures."""

import contextlib
import ctypes
import functools
import threading
import time

import numpy as np
import pytest

from cuda_calls import NOT_READY, allocate_pinned, call, end_capture, library, try_call


def pinned(size):
    """Never freed, since that would wait for the device."""
    return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(allocate_pinned(size)))


def download(host, address, stream):
    call("cuMemcpyDtoHAsync_v2", host.ctypes.data, address, host.nbytes, stream)


def simulated_calls(name):
    """Asks the `calls` of towpath_sim.h, which is the fifth word of its table. Skips the test on a real driver."""
    if not hasattr(library(), "tow_sim_table"):
        pytest.skip("only the simulator counts calls")
    table = (ctypes.c_void_p * 5).in_dll(library(), "tow_sim_table")
    return ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_char_p)(table[4])(name.encode())


def is_held(stream):
    """Asks many times, since the simulator may take a while over work that is asked about."""
    time.sleep(0.005)
    return all(try_call("cuStreamQuery", stream) == NOT_READY for _ in range(100))


@functools.cache
def _flags():
    return iter(pinned(4 * 4096).view(np.uint32).reshape(-1, 1))


class Gate(contextlib.AbstractContextManager):
    """Stalls a stream. It opens by itself, and fails the test, if the test is stuck behind it."""

    def __init__(self, stream):
        self.flag = next(_flags())
        self.flag[0] = 0
        self.was_forced = False
        call("cuStreamWaitValue32_v2", stream, self.flag.ctypes.data, 1, 0)
        self.timers = [threading.Timer(10, self._force)]
        self.timers[0].start()

    def _force(self):
        self.was_forced = not self.is_open
        self.open()

    @property
    def is_open(self):
        return bool(self.flag[0])

    def open(self):
        self.flag[0] = 1

    def open_soon(self):
        """From a Python thread, so it stays shut for a caller that blocks with the GIL."""
        self.timers.append(threading.Timer(0.05, self.open))
        self.timers[-1].start()

    def __exit__(self, *error):
        self.open()
        for timer in self.timers:
            timer.cancel()
        assert not self.was_forced, "the test waited for the stream that it had stalled"


@contextlib.contextmanager
def capture(stream):
    """Gives a list that afterwards holds the executable graph."""
    result = []
    call("cuStreamBeginCapture_v2", stream, 0)
    try:
        yield result
    finally:
        result.append(end_capture(stream))
