"""Programs on the raw driver. Run one as `hazards.py NAME [fixed]`.

One that takes `fixed` has a bug, and its docstring is the kind of finding that it must draw. The others are correct.
"""

import ctypes
import sys
import threading

from cuda_calls import (
    HOST_FUNCTION,
    LEGACY,
    NOT_READY,
    PER_THREAD,
    allocate,
    allocate_pinned,
    call,
    context_of,
    copy,
    end_capture,
    make,
    new_event,
    new_stream,
    order,
    set_bytes,
    synchronize,
    try_call,
)

SIZE = 4096


def write(address, stream, size=SIZE, device=0):
    set_bytes(address, 1, size, stream, device)


def staging_freed_under_a_peer_copy(fixed):
    """freed-in-use"""
    staging, far, far_stream = make("cuMemAllocAsync", SIZE, one), allocate(SIZE, 1), new_stream(device=1)
    write(staging, one)
    order(one, far_stream)
    call("cuMemcpyPeerAsync", far, context_of(1), staging, context_of(0), SIZE, far_stream, device=1)
    if fixed:
        order(far_stream, one, device=1)
    call("cuMemFreeAsync", staging, one)


def blocking_copy_that_does_not_wait(fixed):
    """race"""
    write(a, one)
    if fixed:
        synchronize(one)
    call("cuMemcpyDtoH_v2", ctypes.create_string_buffer(SIZE), a, SIZE)


def event_that_moved(fixed):
    """freed-in-use"""
    block, event, three = make("cuMemAllocAsync", SIZE, one), new_event(), new_stream()
    order(one, two)
    for stream in (one, two):
        if fixed:
            call("cuStreamWaitEvent", stream, event, 0)
        copy(a if stream == one else b, block, SIZE, stream)
        call("cuEventRecord", event, stream)
    call("cuStreamWaitEvent", three, event, 0)
    call("cuMemFreeAsync", block, three)


def view_outlives_its_block(fixed):
    """freed-in-use"""
    block = make("cuMemAllocAsync", SIZE, one)
    order(one, two)
    write(block + 100, two, 8)
    if fixed:
        order(two, one)
    call("cuMemFreeAsync", block, one)


def use_before_allocation(fixed):
    """use-before-allocation"""
    block = make("cuMemAllocAsync", SIZE, one)
    if fixed:
        order(one, two)
    write(block, two)


def write_after_read(fixed):
    """race"""
    write(a, one)
    order(one, two)
    copy(b, a, SIZE, two)
    if fixed:
        order(two, one)
    write(a, one)


def two_races_on_one_line(fixed):
    """race"""
    for name, address, source in (("cuMemsetD8Async", a, 1), ("cuMemcpyAsync", a + 64, b)):
        call(name, address, source, 64, one)
    if fixed:
        order(one, two)
    write(a, two)


def read_of_a_peer_copy(fixed):
    """race"""
    far, far_stream = allocate(SIZE, 1), new_stream(device=1)
    call("cuMemcpyPeerAsync", far, context_of(1), a, context_of(0), SIZE, one)
    if fixed:
        order(one, far_stream)
    copy(pinned, far, SIZE, far_stream, device=1)


def pinned_source_rewritten(fixed):
    """pinned-changed"""
    copy(a, pinned, SIZE, one)
    if fixed:
        synchronize(one)
    ctypes.memset(pinned + 5, 9, 1)


def pinned_source_freed(fixed):
    """pinned-freed"""
    copy(a, pinned, SIZE, one)
    if fixed:
        synchronize(one)
    call("cuMemFreeHost", pinned)


def download_read_early(fixed):
    """host-access"""
    copy(pinned, a, SIZE, one)
    if fixed:
        synchronize(one)
    ctypes.string_at(pinned, 8)


def plain_fill_returns_early(fixed):
    """race"""
    call("cuMemsetD8_v2", a, 1, SIZE)
    if fixed:
        synchronize(LEGACY)
    copy(b, a, SIZE, one)


def two_threads_default_streams(fixed):
    """race"""
    thread = threading.Thread(target=lambda: (write(a, PER_THREAD), fixed and synchronize(PER_THREAD)))
    thread.start()
    thread.join()
    write(a, PER_THREAD)


def stream_handle_reused(fixed):
    """race"""
    write(a, one)
    if fixed:
        synchronize(one)
    call("cuStreamDestroy_v2", one)
    write(a, new_stream())


def failed_record_ignored(fixed):
    """failed-record"""
    event = new_event(device=0 if fixed else 1)
    write(a, one)
    try_call("cuEventRecord", event, one)
    call("cuEventSynchronize", event)


def call_in_a_callback(fixed):
    """call-in-callback"""
    function = HOST_FUNCTION(lambda _: fixed or try_call("cuMemFree_v2", a))
    call("cuLaunchHostFunc", one, function, 0)
    synchronize(one)


def one_column_shared(fixed):
    """race"""
    call("cuMemsetD2D8Async", a, 64, 1, 16, 64, one)
    call("cuMemsetD2D8Async", a + (16 if fixed else 15), 64, 2, 16, 64, two)


def graph_lacks_an_edge(fixed):
    """race"""
    call("cuStreamBeginCapture_v2", one, 0)
    order(one, two)
    write(a, one)
    if fixed:
        order(one, two)
    copy(b, a, SIZE, two)
    order(two, one)
    call("cuGraphLaunch", end_capture(one), one)


def race_after_a_long_run(fixed):
    """race"""
    write(a, one)
    for i in range(3000):
        write(b + i, one, 1)
    if fixed:
        order(one, two)
    write(a, two)


def second_small_upload():
    for value in (1, 2):
        ctypes.memset(pinned, value, 24)
        call("cuMemcpyHtoD_v2", a, pinned, 24)
        call("cuMemcpyDtoH_v2", ctypes.create_string_buffer(24), a, 24)


def two_readers():
    copy(b, a, SIZE, one)
    copy(pinned, a, SIZE, two)


def learned_by_a_query_on_another_thread():
    def poll():
        while try_call("cuStreamQuery", one) == NOT_READY:
            pass

    write(a, one)
    thread = threading.Thread(target=poll)
    thread.start()
    thread.join()
    write(a, two)


def learned_from_a_callback():
    landed = threading.Event()
    function = HOST_FUNCTION(lambda _: landed.set())
    write(a, one)
    call("cuLaunchHostFunc", one, function, 0)
    landed.wait()
    write(a, two)
    synchronize(one)


def ordered_by_the_legacy_stream():
    write(a, new_stream(flags=0))
    write(a, LEGACY)
    write(a, PER_THREAD)


def plain_free_relied_on():
    write(a, one)
    call("cuMemFree_v2", a)


if __name__ == "__main__":
    one, two, a, b, pinned = new_stream(), new_stream(), allocate(SIZE), allocate(SIZE), allocate_pinned(SIZE)
    ctypes.memset(pinned, 0, SIZE)
    program = globals()[sys.argv[1]]
    program(*["fixed" in sys.argv] * program.__code__.co_argcount)
    try_call("cuCtxSynchronize")
