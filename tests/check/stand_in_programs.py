"""Programs for the stand-in driver. `stand_in_programs.py NAME [ARGUMENT...]` runs one, and prints its counts."""

import ctypes
import json
import mmap
import os
import random
import struct
import sys
import threading
import time

import stand_in as s
from stand_in import (
    POLL,
    READ,
    SIGNAL,
    UPDATE,
    WRITE,
    Kernel,
    Node,
    allocate,
    call,
    chain,
    copy,
    fill,
    order,
    place,
    words,
)

SIZE, STEPS, LATE = 1 << 16, 400, 200

module = s.start()
one, two = s.make_stream(), s.make_stream()
a, b = allocate(SIZE), allocate(SIZE)
mover = Kernel(module, "move", 8, 8, 4)


def move(destination, source, stream, size=SIZE, kernel=mover, **options):
    touched = (WRITE, destination, size), (READ, source, size)
    kernel.launch(stream, [destination, source, size], *touched, blocks=size // 256, **options)


def training(racy_steps="", variant=""):
    """A side stream fetches the next batch. Arrays lie end to end in one block, and move from step to step."""
    racy, chance = {int(step) for step in racy_steps.split()}, random.Random(1)
    pool, batches = allocate(64 * SIZE), allocate(8 * SIZE)
    # Its second argument is padding, which holds old pointers, and its last is a seed.
    layer, novel = Kernel(module, "layer", 8, 16, 8, 8), Kernel(module, "novel", 8, 8, 4)
    for step in range(STEPS):
        batch, following = batches + step % 8 * SIZE, batches + (step + 1) % 8 * SIZE
        if step not in racy:
            order(two, one)
        move(following, a, two)
        value = pool + chance.randrange(60) * SIZE
        move(value, batch, one, kernel=novel if variant == "novel" and step in racy else mover)
        for _ in range(3):
            padding = words(chance.choice([0, following, value + 512]), chance.getrandbits(64))
            touched = (WRITE, value + SIZE, SIZE), (READ, value, SIZE)
            layer.launch(one, [value + SIZE, padding, value, step], *touched, is_packed=True)
            value += SIZE
        call("cuStreamSynchronize", one)


def ring_buffer():
    """The slot follows from a count, so no recording tells which one a later launch uses."""
    slot, ring = Kernel(module, "slot", 8, 4), allocate(4 * SIZE)
    for step in range(STEPS):
        slot.launch(one, [ring, step], (WRITE, ring + step % 4 * SIZE, SIZE))
        slot.launch(two, [ring, step + 2], (WRITE, ring + (step + 2) % 4 * SIZE, SIZE))
        order(one, two)
        order(two, one)


def launches_alone(ending):
    """The last launches race, and no other call comes between or after them."""
    other = allocate(SIZE)
    for _ in range(STEPS):
        move(b, a, one)
    call("cuCtxSynchronize")
    for _ in range(3 if ending == "recurs" else 1):
        move(b, a, one)
        move(a, other, two)
    print("{}", flush=True)
    (os._exit if ending == "abruptly" else sys.exit)(0)


def overlapping_chain():
    for _ in range(STEPS):
        move(b, a, one)
    call("cuCtxSynchronize")
    for arrays in [(a, b), (b, a)] * 10:
        move(*arrays, one, attribute=(s.OVERLAP, 1))


def race_after_a_failed_context():
    """Nothing but the wait at the end can bring the kernel's recording in."""
    s.state.refuses_launches = True
    move(b, a, one)
    s.state.refuses_launches = False
    s.driver.stand_in_tell(s.RESOURCE, s.CONTEXT_ENDS, words(s.PRIMARY, 0))
    s.end_queued_kernels()
    s.create_context(2)
    s.state.current = 2
    array = allocate(SIZE)
    Kernel(s.load_module(), "writer", 8).launch(s.make_stream(2), [array], (WRITE, array, SIZE))
    fill(array, SIZE, s.make_stream(2))
    call("cuCtxSynchronize")
    print("{}", flush=True)
    os._exit(0)


def decoding():
    cache, grown = allocate(STEPS * 256), allocate(STEPS * 256)
    for step in range(1, STEPS):
        move(grown, cache, one, size=256 * step)


def always_new():
    for step in range(STEPS):
        kernel = Kernel(module, f"kernel{step}", 8, 8, 4)
        for _ in range(30):
            move(b, a, one, kernel=kernel)


def late_module():
    for _ in range(STEPS):
        move(b, a, one)
    late = Kernel(s.load_module(), "late", 8, 8, 4)
    move(b, a, one, kernel=late)
    move(a, b, two, kernel=late)


def stuck_kernel():
    s.state.is_stuck = True
    for _ in range(60):
        move(b, a, one)


def slow_gpu():
    """The launches of the first window take over two seconds to drain."""
    s.state.is_slow = True
    for _ in range(STEPS):
        move(b, a, one)


def block_another_thread():
    """Returns once that thread is in a call that takes a while."""
    is_inside = threading.Event()

    def block():
        is_inside.set()
        time.sleep(0.2)

    threading.Thread(target=call, args=("cuMemcpy", 0, 0, 0), kwargs={"during": block}).start()
    is_inside.wait()


def busy_thread():
    block_another_thread()
    for _ in range(STEPS):
        move(b, a, one)


def graph_after_a_long_run(variant=""):
    for _ in range(STEPS):
        move(b, a, one)
    if variant == "busy thread":
        block_another_thread()
    elif variant == "other context":
        s.create_context(2)
        s.state.current = 2
    graph = s.Graph(Node(s.FILL_NODE, a, SIZE))
    s.state.current = s.PRIMARY
    graph.launch(one)
    for _ in range(STEPS):
        move(b, a, one)
    move(a, b, two)


def freed_under_a_prediction():
    for step in range(STEPS):
        block = allocate(SIZE, None, "cuMemAllocAsync", one)
        if step == LATE:
            call("cuMemFreeAsync", block, one)
        move(block, a, one)


def only_a_predicted_launch_signals():
    flag, signaller, waiter = allocate(4), Kernel(module, "hinted", 8), Kernel(module, "spins", 8)
    waiter.launch(one, [flag], (POLL, flag, 4))
    for _ in range(STEPS):
        signaller.launch(one, [flag])
    call("cuCtxSynchronize")
    fill(a, SIZE, one)
    signaller.launch(one, [flag], (SIGNAL, flag, 4))
    waiter.launch(two, [flag], (POLL, flag, 4))
    fill(a, SIZE, two)


def managed_counter(name):
    """The host may have watched the counter before it queued the fill."""
    counter = allocate(4096, s.host_pages(4096), "cuMemAllocManaged", 1)
    Kernel(module, name, 8).launch(one, [counter], (UPDATE, counter, 4), (WRITE, a, SIZE))
    fill(a, SIZE, two)


def strong_loads(name, size=SIZE):
    Kernel(module, "hinted", 8).launch(one, [a], (SIGNAL, a, SIZE))
    Kernel(module, name, 8).launch(two, [a], (POLL, a, int(size)))


def overlapping_launch(name):
    move(a, b, one)
    move(b, a, one)
    result = allocate(SIZE)
    move(result, b, one, kernel=Kernel(module, name, 8, 8, 4), attribute=(s.OVERLAP, 1))
    move(b, result, one)


def overwrites_previous_input(name):
    move(b, a, one, kernel=Kernel(module, name, 8, 8, 4))
    move(a, allocate(SIZE), one, attribute=(s.OVERLAP, 1))


def completion_event(what):
    other = allocate(SIZE)
    fill(other, SIZE, one)
    move(a, b, one, attribute=(s.COMPLETION_EVENT, 8))
    call("cuStreamWaitEvent", two, 8, 0)
    fill(a if what == "own" else other, SIZE, two)


def chain_of_kernels(second_grid):
    first, second = (Kernel(module, name, 8).handle for name in ("first", "second"))
    earlier = Node(s.KERNEL_NODE, first, touched=[(WRITE, a, 1)], grid=3)
    s.Graph(*chain(earlier, Node(s.KERNEL_NODE, second, touched=[(WRITE, b, 1)], grid=int(second_grid)))).launch(one)
    fill(a, SIZE, two)


def hidden_host_memory(how, racy_steps="0", steps="1"):
    """A kernel writes pinned memory that is not guarded as it is launched."""
    result = allocate(SIZE, s.host_pages(SIZE), "cuMemHostAlloc")
    kernel, arguments = {
        "stored pointer": (Kernel(module, "writer", 8), [a]),
        "long arguments": (Kernel(module, "writer", 8, 512), [result, bytes(512)]),
        "flags on the device": (Kernel(module, "acquires", 8), [result]),
    }[how]
    if how != "stored pointer":
        kernel.launch(one, [a, *arguments[1:]], (WRITE, a, SIZE))
    for step in range(int(steps)):
        kernel.launch(one, arguments, (WRITE, result, 256), (POLL if how.startswith("flags") else READ, a, 4))
        if str(step) not in racy_steps.split():
            call("cuStreamSynchronize", one)
        ctypes.string_at(result + 255, 1)
        call("cuStreamSynchronize", one)


def system_call_after_a_flag():
    result = allocate(SIZE, s.host_pages(SIZE), "cuMemHostAlloc")
    kernel, file = Kernel(module, "hinted", 8), os.memfd_create("result")
    for _ in range(STEPS):
        kernel.launch(one, [result], (WRITE, result + 4096, 256), (SIGNAL, result, 4))
        os.write(file, (ctypes.c_char * 256).from_address(result + 4096))


def next_slot_is_filled(kind):
    """A system call fills one slot of a block while a kernel reads another."""
    slots = s.host_pages(2 * SIZE)
    if kind == "registered":
        call("cuMemHostRegister_v2", slots, 2 * SIZE, 0)
    else:
        allocate(2 * SIZE, slots, "cuMemHostAlloc")
    Kernel(module, "reader", 8).launch(one, [slots if kind == "registered" else a], (READ, slots, SIZE))
    os.readv(os.open("/dev/zero", os.O_RDONLY), [(ctypes.c_char * SIZE).from_address(slots + SIZE)])
    os.write(os.memfd_create("copy"), (ctypes.c_char * SIZE).from_address(slots))


def slot_is_changed():
    slots = s.host_pages(2 * SIZE)
    call("cuMemHostRegister_v2", slots, 2 * SIZE, 0)
    Kernel(module, "reader", 8).launch(one, [slots], (READ, slots, SIZE))
    ctypes.memset(slots + SIZE - 1, 1, 1)


def read_only_file():
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    file = os.open(sys.executable, os.O_RDONLY)
    mapped = libc.mmap(None, ctypes.c_size_t(4096), mmap.PROT_READ, mmap.MAP_SHARED, file, ctypes.c_long(0))
    call("cuMemHostRegister_v2", mapped, 4096, 8)
    Kernel(module, "reader", 8).launch(one, [mapped], (READ, mapped, 4096))
    call("cuCtxSynchronize")
    ctypes.string_at(mapped, 1)


def overlapping_downloads(part):
    """Two downloads are pending in one buffer, and the host waits for the first, which fills it all."""
    pinned = allocate(2 * SIZE, s.host_pages(2 * SIZE), "cuMemHostAlloc")
    source, target = allocate(2 * SIZE), (ctypes.c_char * SIZE).from_address(pinned + SIZE)
    copy(pinned, source, 2 * SIZE, one)
    call("cuEventRecord", 8, one)
    copy(pinned, source, SIZE if part == "beyond the second" else 2 * SIZE, one)
    call("cuEventSynchronize", 8)
    if part == "under the second":
        ctypes.string_at(target, 1)
    if part == "after both":
        call("cuStreamSynchronize", one)
    os.readv(os.open("/dev/zero", os.O_RDONLY), [target])


def many_hinted_launches():
    """Each recording comes in many spans, which join into one."""
    flag, large = allocate(SIZE, s.host_pages(SIZE), "cuMemHostAlloc"), allocate(1 << 27)
    kernel = Kernel(module, "hinted", 8)
    for _ in range(2100):
        kernel.launch(one, [flag], (READ, large, 1 << 27), (SIGNAL, flag, 4))
        call("cuStreamSynchronize", one)


def kernels_behind_a_gate():
    """No kernel ends until the host has launched them all."""
    gate = allocate(SIZE, s.host_pages(SIZE), "cuMemHostAlloc")
    s.state.is_slow = True
    call("cuStreamWaitValue32_v2", one, gate, 1, 0)
    for step in range(STEPS):
        move(b, a, one, kernel=Kernel(module, f"kernel{step}", 8, 8, 4))
    s.end_queued_kernels()


def launches_after_waits_in_vain(waiter, where):
    """Eight kernels cannot end behind a waiter. Then the GPU catches up, and eight more write hidden host memory."""
    gate, result = (allocate(SIZE, s.host_pages(SIZE), "cuMemHostAlloc") for _ in range(2))
    s.state.is_slow = True
    if waiter == "value":
        call("cuStreamWaitValue32_v2", one, gate, 1, 0)
    elif waiter == "host function":
        call("cuLaunchHostFunc", one, 1, 0)
    elif waiter == "slow kernel":
        move(b, a, one)
    for step in range(8):
        Kernel(module, "spins" if waiter == "first kernel" and not step else f"kernel{step}", 8).launch(one, [a])
    s.end_queued_kernels()
    s.state.is_slow = False
    if where == "after a wait":
        call("cuStreamSynchronize", one)
    for _ in range(8):
        Kernel(module, "writer", 8).launch(two if where == "beside" else one, [a], (WRITE, result, 256))


def aliases(what):
    first, second = next(s.addresses), next(s.addresses)
    allocate(SIZE, 8, "cuMemCreate")
    call("cuMemMap", first, SIZE, 0, 8, 0)
    if what == "same handle, other memory":
        allocate(SIZE, 8, "cuMemCreate")
    call("cuMemMap", second, SIZE, 0, 8, 0)
    fill(first, 256, one)
    fill(second + 256 * (what == "other bytes"), 256, two)


def green_event(which):
    greens = [next(s.handles), next(s.handles)]
    for green in greens:
        call("cuGreenCtxCreate", place(words(green)), 0, 0)
    s.create_context(next(s.handles))
    fill(a, SIZE, s.make_stream(greens[0] + 1))
    if which == "relay":
        relay = s.make_stream(greens[1] + 1)
        fill(b, SIZE, one)
        order(one, relay)
        call("cuEventRecord", 16, relay)
        call("cuStreamWaitEvent", two, 16, 0)
        fill(b, SIZE, two)
        call("cuCtxSynchronize")
    elif which == "whole":
        call("cuCtxSynchronize")
    else:
        call("cuGreenCtxRecordEvent", greens[int(which)], 8)
        call("cuStreamWaitEvent", two, 8, 0)
    fill(a, SIZE, two)


def host_pool(what):
    call("cuMemPoolCreate", place(words(8)), place(struct.pack("4I", 1, 0, 3, 0)))
    pinned = allocate(SIZE, s.host_pages(SIZE), "cuMemAllocFromPoolAsync", 8, one)
    call("cuStreamSynchronize", one)
    if what == "changed":
        copy(a, pinned, SIZE, one)
        ctypes.memset(pinned, 1, 1)
    elif what == "read early":
        copy(pinned, a, SIZE, one)
        ctypes.string_at(pinned, 1)
    else:
        call("cuMemcpy", pinned, a, SIZE)
        fill(a, SIZE, two)


def graph_memory():
    first, second = next(s.addresses), next(s.addresses)
    allocations = [Node(s.ALLOCATION_NODE, each, SIZE) for each in (first, second)]
    graph = s.Graph(*chain(*allocations, Node(s.FILL_NODE, first, SIZE)))
    for _ in range(2):
        graph.launch(one)
        call("cuMemFreeAsync", first, one)
    graph.launch(one)
    fill(a, SIZE, one)
    copy(first, second, SIZE, one)
    fill(a, SIZE, two)


def graph_with_a_new_owner(what):
    graph = s.Graph(Node(s.FILL_NODE, a, SIZE))
    call("cuMemFree_v2", a)
    allocate(SIZE, a)
    if what == "updated":
        call("cuGraphExecMemsetNodeSetParams", graph.handle, 0, 0, 0)
    graph.launch(one)


def unpatched_graphs_signal():
    for _ in range(STEPS):
        move(b, a, one)
    s.state.refuses_events = True
    signaller, waiter = (Node(s.KERNEL_NODE, Kernel(module, name, 8).handle) for name in ("hinted", "spins"))
    s.Graph(*chain(Node(s.FILL_NODE, a, SIZE), signaller)).launch(one)
    s.Graph(*chain(waiter, Node(s.FILL_NODE, a, SIZE))).launch(two)


def signals_the_host(how):
    """The host reads a download once a kernel has raised a flag, which most of its launches do not."""
    flag, result = (allocate(SIZE, s.host_pages(SIZE), "cuMemHostAlloc") for _ in range(2))
    step = Kernel(module, "step", 8, 8)
    if how == "stored pointer":
        step.launch(one, [a, 0], (WRITE, a, SIZE), (SIGNAL, flag, 4))
    for _ in range(STEPS):
        step.launch(one, [a, 0], (WRITE, a, SIZE))
    call("cuCtxSynchronize")
    copy(result, a, SIZE, one)
    step.launch(one, [a, flag if how == "argument" else 0], (WRITE, a, SIZE), (SIGNAL, flag, 4))
    ctypes.string_at(result, 1)


def read_before_the_call_returns(cause):
    """The work that lets another thread read a download runs while the call that queued it is still going on."""
    flag, result = (allocate(SIZE, s.host_pages(SIZE), "cuMemHostAlloc") for _ in range(2))

    def read():
        reader = threading.Thread(target=ctypes.string_at, args=(result, 1))
        reader.start()
        reader.join()

    if cause == "host node after a kernel":
        Kernel(module, "writer", 8).launch(one, [result], (WRITE, result, SIZE))
    else:
        copy(result, a, SIZE, one)
    if cause.startswith("host node"):
        s.Graph(Node(s.HOST_NODE)).launch(one, during=read)
    elif cause == "value":
        call("cuStreamWriteValue32_v2", one, flag, 1, 0, during=read)
    elif cause == "kernel":
        Kernel(module, "hinted", 8).launch(one, [flag], (SIGNAL, flag, 4), during=read)
    else:
        move(b, a, one, during=read)


def namesakes(variant):
    """Compilers such as Triton give one name to kernels in different modules. Here their arguments differ."""
    extra = [0] if variant == "longer" else []
    other = Kernel(s.load_module(lambda image: image + b"other"), "move", 8, 8, 4, *[8 for _ in extra])
    for step in range(STEPS):
        move(b, a, one)
        other.launch(one, [a, b, SIZE, *extra], (READ, a, SIZE), (WRITE, b, SIZE), blocks=SIZE // 256)
        if step >= LATE:
            fill(b, SIZE, two)
        call("cuCtxSynchronize")


def unreadable_code():
    unread = Kernel(s.load_module(lambda image: b"no cubin"), "unread", 8, 8, 4)
    for _ in range(STEPS):
        move(b, a, one)
        move(a, b, one, kernel=unread)


def call_of_cuda_12():
    fill(a, SIZE, one)
    call("cuEventRecord", 8, one)
    call("cuEventElapsedTime", 0, 8, 8)
    fill(a, SIZE, two)


def later_call(name):
    call(name, number=850)


def unheard_calls():
    print(json.dumps([name for name, number in s.IDS.items() if not s.driver.stand_in_is_heard(number) & 1]))


s.run_program(globals())
