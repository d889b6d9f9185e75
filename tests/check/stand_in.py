"""A program's side of stand_in_driver.c: each function makes the driver calls that its name says."""

import ctypes
import itertools
import json
import mmap
import os
import re
import struct
import sys
from dataclasses import dataclass
from pathlib import Path

READ, WRITE, UPDATE, POLL, SIGNAL = range(5)
MAPPED_READ, MADE_MAP = 6, 7
PRIMARY = 1
RESOURCE, CONTEXT_STARTS, CONTEXT_ENDS, MODULE_LOADED = 3, 2, 4, 9
KERNEL_NODE, FILL_NODE, HOST_NODE, CHILD_NODE, ALLOCATION_NODE, CONDITIONAL_NODE = 0, 2, 3, 4, 10, 13
OVERLAP, COMPLETION_EVENT = 6, 12


class State(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_uint64)
        for name in (
            "is_stuck",
            "is_slow",
            "refuses_events",
            "refuses_launches",
            "has_graph",
            "patches",
            "recorded",
            "current",
        )
    ]


IDS = {
    name: int(number) for name, number in re.findall(r"API_(cu\w+) += (\d+)", Path(os.environ["CALL_IDS"]).read_text())
}
driver = ctypes.CDLL("libcuda.so.1")
state = State.in_dll(driver, "stand_in")
kept = []
addresses = itertools.count(1 << 44, 1 << 30)
handles = itertools.count(1 << 20, 16)


def place(data):
    """Returns the address of a lasting copy."""
    kept.append(ctypes.create_string_buffer(data))
    return ctypes.addressof(kept[-1])


def words(*values):
    return struct.pack(f"{len(values)}Q", *values)


def call(name, *values, during=None, number=None):
    """Each value is a parameter that takes eight bytes with its padding, or the bytes of several."""
    parameters = b"".join(value if isinstance(value, bytes) else words(value) for value in values)
    arguments = number or IDS[name], ctypes.c_void_p(place(name.encode())), ctypes.create_string_buffer(parameters)
    driver.stand_in_call(*arguments, 0)
    if during:
        during()
    driver.stand_in_call(*arguments, 1)


def create_context(handle):
    driver.stand_in_tell(RESOURCE, CONTEXT_STARTS, words(handle, 0))


def start():
    """Returns the program's one module."""
    assert driver.cuInit(0) == 0
    create_context(PRIMARY)
    state.current = PRIMARY
    return load_module()


def run_program(programs):
    """Runs the one that the command line names, and prints its counts."""
    programs[sys.argv[1]](*sys.argv[2:])
    call("cuCtxSynchronize")
    print(json.dumps({"patches": state.patches, "recorded": state.recorded}))


def load_module(edit=bytes):
    image, module = edit(Path(os.environ["CUBIN"]).read_bytes()), place(bytes(8))
    driver.stand_in_tell(RESOURCE, MODULE_LOADED, words(state.current, module, len(image), place(image), 0))
    return module


def end_queued_kernels():
    while driver.cuEventQuery(None):
        pass


def make_stream(context=PRIMARY):
    return place(words(context))


def allocate(size, address=None, name="cuMemAlloc_v2", *rest):
    address = address or next(addresses)
    call(name, place(words(address)), size, *rest)
    return address


def host_pages(size):
    kept.append(mmap.mmap(-1, size))
    return ctypes.addressof(ctypes.c_char.from_buffer(kept[-1]))


def order(earlier, later):
    call("cuEventRecord", 8, earlier)
    call("cuStreamWaitEvent", later, 8, 0)


def fill(address, size, stream):
    call("cuMemsetD8Async", address, 0, size, stream)


def copy(destination, source, size, stream):
    call("cuMemcpyAsync", destination, source, size, stream)


def pack_spans(touched):
    return b"".join(struct.pack("3Q2I", address, size, 0, 1, mode) for mode, address, size in touched)


class Kernel:
    """The checker reads the machine code of the kernel of this name in stand_in.ptx, if there is one."""

    def __init__(self, module, name, *parameter_bytes):
        sizes = [*parameter_bytes, *[0] * (8 - len(parameter_bytes))]
        self.handle = place(words(module, place(name.encode()), *sizes))

    def launch(self, stream, arguments, *touched, blocks=1, attribute=None, is_packed=False, during=None):
        """Each of `touched` is a mode, an address and a size."""
        values = [value if isinstance(value, bytes) else words(value) for value in arguments]
        each, extra = place(words(*map(place, values))), 0
        if is_packed:
            each, extra = 0, place(words(1, place(b"".join(values)), 2, place(words(len(b"".join(values)))), 0))
        shape = struct.pack("8I", blocks, 1, 1, 256, 1, 1, 0, 0) + words(stream)
        spans = pack_spans(touched)

        def run():
            driver.stand_in_run(ctypes.c_void_p(self.handle), spans, ctypes.c_size_t(len(touched)))
            if during:
                during()

        if attribute or is_packed:
            attributes = words(place(words(*attribute) + bytes(64)), 1) if attribute else words(0, 0)
            call("cuLaunchKernelEx", place(shape + attributes), self.handle, each, extra, during=run)
        else:
            call("cuLaunchKernel", self.handle, shape, each, extra, during=run)


@dataclass(eq=False)
class Node:
    """A kernel has its handle and its arguments in place of an address and a size. A child graph has its nodes."""

    type: int
    address: int = 0
    size: int = 0
    touched: tuple = ()
    after: tuple = ()
    nodes: tuple = ()
    grid: int = 0
    is_enabled: bool = True
    handle: int = 0  # It is set when the node is described.

    def place(self, address, size, grid, after):
        edges = [*after, 0, 0][:2]
        return place(
            words(self.type, address, size, grid, place(pack_spans(self.touched)), len(self.touched), *edges, 0)
        )


def chain(*nodes):
    for earlier, later in itertools.pairwise(nodes):
        later.after = (*later.after, earlier)
    return nodes


def describe_graph(nodes):
    """Returns the program's own graph. It lists the nodes backwards, since the driver promises no order."""
    for node in nodes:
        address = describe_graph(node.nodes) if node.type == CHILD_NODE else node.address
        node.handle = node.place(address, node.size, 0, [each.handle for each in node.after])
    return place(words(len(nodes), *(node.handle for node in reversed(nodes))))


class Graph:
    """An executable graph. As on a GPU, its nodes have handles of their own, and no arguments."""

    def __init__(self, *nodes):
        call("cuGraphCreate", place(words(0)), 0)
        state.has_graph = True
        self.handle, self.nodes = next(handles), nodes
        call("cuGraphInstantiateWithFlags", place(words(self.handle)), describe_graph(nodes), 0)

    def launch(self, stream, during=None, order=None):
        """`order` gives the order in which the nodes are told."""
        own = {}

        def tell(nodes):
            for node in nodes:
                size = 0 if node.type == KERNEL_NODE else node.size
                own[node] = node.place(
                    node.address, size, node.grid or len(own) + 1, [own[each] for each in node.after]
                )
                tell(node.nodes)
                if node.is_enabled and node.type not in (CHILD_NODE, ALLOCATION_NODE, CONDITIONAL_NODE):
                    driver.stand_in_run_node(ctypes.c_void_p(own[node]))

        def run():
            tell(order or self.nodes)
            if during:
                during()

        call("cuGraphLaunch", self.handle, stream, during=run)
