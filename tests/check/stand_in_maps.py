"""Programs for the stand-in driver that use tensor maps. They are run as those of stand_in_programs.py are."""

import os
import struct
from pathlib import Path

import stand_in as s
from stand_in import POLL, READ, SIGNAL, WRITE, Kernel, Node, allocate, call, chain, copy, fill, order, place, words

SIZE, MAP_BYTES = 1 << 16, 48 + 3 * 64

module = s.start()
one, two = s.make_stream(), s.make_stream()
a, b = allocate(SIZE), allocate(SIZE)
first, second = allocate(SIZE), allocate(SIZE)
cublas, reader = Kernel(module, "nvjet_product", MAP_BYTES), Kernel(module, "reader", 8)


def describe(address, columns=256, rows=128):
    """A bfloat16 matrix whose rows are 512 bytes apart, as cuBLAS describes one on an H200."""
    strides, last_indices = (512 // 16, 0, 0x10000000, 0, 0), (columns - 1, rows - 1, 0, 0, 0)
    return struct.pack("Q14I", address, 0x46522, *strides, *last_indices, 0x3F000000, 0x1F, 0)


def load_hopper():
    return s.load_module(lambda _: Path(os.environ["HOPPER_CUBIN"]).read_bytes())


def made(described):
    return s.MADE_MAP, place(described), 0


def tensor_maps(what, name):
    maps = bytes(48) + describe(a, 256) * 2 + describe(b, 128)
    maps += describe(a, 256) if name.startswith("nvjet") else bytes(64)
    Kernel(module, name, len(maps)).launch(one, [maps], is_packed=True)
    last_row, other = 127 * 512, allocate(SIZE)
    if what == "write input":
        fill(a + last_row, 512, two)
    else:
        copy(other, {"read input": a, "read output": b + last_row, "read beside output": b + 256}[what], 256, two)


def recorded_maps(launch, what, racy_steps="0", steps="1"):
    """The kernel's output is its first map, and it loads through the second."""
    name = "product" if launch == "of the program's own" else "cudnn_generated_product"
    kernel, other = Kernel(module, name, 48 + 3 * 64), allocate(SIZE)
    maps = bytes(48) + describe(b) + describe(a) + (describe(other) if launch == "with two outputs" else bytes(64))
    loads = [(s.MAPPED_READ, a, SIZE // 2 if launch == "on a part" else SIZE)]
    loads += [(s.MAPPED_READ, other, 64)] if launch == "with a map in memory" else []
    spare = allocate(SIZE)
    for step in range(int(steps)):
        kernel.launch(one, [maps], *loads, is_packed=True)
        if str(step) not in racy_steps.split():
            order(one, two)
        if what == "write input":
            fill(a + SIZE // 2 - 16, 32, two)
        else:
            copy(spare, {"read input": a, "read output": b}[what], 256, two)
        call("cuCtxSynchronize")


def own_product(launch, what, racy_steps="0", steps="1"):
    """It multiplies 128 by 256 items and 256 by 256. Its result is its first map."""
    hopper = load_hopper()
    kernel = Kernel(
        *((module, "product") if launch == "that multiplies nothing" else (hopper, "own_product")), MAP_BYTES
    )
    result, right, spare = allocate(2 * SIZE), allocate(2 * SIZE), allocate(2 * SIZE)
    output = describe(result, *{"into a slot": (256, 256), "transposed": (128, 256)}.get(launch, ()))
    maps = bytes(48) + output + describe(a) + describe(right, rows=256)
    touched = [(s.MAPPED_READ, a, SIZE // 2 if launch == "on a part" else SIZE), (s.MAPPED_READ, right, 2 * SIZE)]
    touched += [(WRITE, b, SIZE)] if launch == "with another output" else []
    touched += [(s.UPDATE, b, 3 * 128)] if launch.startswith("that makes") or launch == "with atomics" else []
    touched += [made(bytes(64))] if launch == "that makes its maps, with atomics" else []
    if launch.startswith("that makes its maps"):
        touched += [made(maps[start : start + 64]) for start in (48, 112, 176, 48)]
        maps = words(a, right, result).ljust(MAP_BYTES, b"\0")
    reads = {"read input": (a, SIZE), "read output": (result, 2 * SIZE), "read a part": (result, SIZE - 2)}
    for step in range(int(steps)):
        kernel.launch(one, [maps], *touched, is_packed=True)
        if str(step) not in racy_steps.split():
            order(one, two)
        if what == "launch again":
            kernel.launch(two, [maps], *touched, is_packed=True)
        else:
            copy(spare, *reads[what], two)
        call("cuCtxSynchronize")


def some_maps_made(launch, what, racy_step="0", steps="1"):
    """The kernel is given a map of one array, and pointers to the others."""
    name = "reducing_product" if launch == "that may reach multicast memory" else "product"
    code = load_hopper() if name == "reducing_product" else module
    kernel, spare = Kernel(code, name, 48 + 64, 8, 8), allocate(SIZE)
    output = allocate(SIZE, None, "cuMemAllocAsync", two)
    order(two, one)
    given, loaded, maps = {
        "in place": (output, [a, output], [a]),
        "with an unused input": (a, [a], [b, output]),
    }.get(launch, (a, [a], [output]))
    touched = [(s.MAPPED_READ, each, SIZE) for each in loaded] + [made(describe(each)) for each in maps]
    for step in range(int(steps)):
        kernel.launch(one, [bytes(48) + describe(given), b, output], *touched, is_packed=True)
        if step != int(racy_step):
            order(one, two)
        if what == "free output":
            call("cuMemFreeAsync", output, two)
        else:
            copy(spare, {"read input": a, "read unused input": b, "read output": output}[what], SIZE, two)
        call("cuCtxSynchronize")


def grouped_product(what):
    """It makes maps for more groups than the checker keeps, with the inputs first."""
    groups = 40
    inputs, outputs, spare = (allocate(groups * SIZE) for _ in range(3))
    touched = [(s.MAPPED_READ, inputs, groups * SIZE)]
    touched += [made(describe(inputs + group * SIZE)) for group in range(groups)]
    if what != "read input with no output known":
        touched += [made(describe(outputs + group * SIZE)) for group in range(2)]
    Kernel(module, "product", 8).launch(one, [0], *touched)
    copy(spare, inputs if what.startswith("read input") else outputs + SIZE, groups // 2 * SIZE, two)
    copy(spare, inputs, groups * SIZE, two)


def arguments(*arrays):
    return place(words(place(bytes(48) + b"".join(map(describe, arrays)))))


def product(result, *after):
    return Node(s.KERNEL_NODE, cublas.handle, arguments(a, b, result), after=after)


def read(array, *after):
    return Node(s.KERNEL_NODE, reader.handle, touched=[(READ, array, SIZE)], after=after)


def read_outside(what):
    copy(allocate(SIZE), {"factor": a, "first": first, "second": second}[what], 256, two)


def products_in_a_graph(shape, what):
    """One kernel is launched twice, with different results."""
    nodes = product(first), product(second)
    if shape.endswith("chain"):
        chain(*nodes)
    if shape.startswith("child"):
        nodes = [Node(s.CHILD_NODE, nodes=nodes)]
    if shape == "conditional":
        nodes = chain(Node(s.CONDITIONAL_NODE, nodes=[product(allocate(SIZE))]), *nodes)
    s.Graph(*nodes).launch(one)
    read_outside(what)


def products_on_branches(shape, is_racy=""):
    """The driver tells the branches in either order. The racy form reads a result on the wrong branch."""
    left, right = product(first), product(second)
    if shape == "unlike after":
        branches = [left], [right, read(first if is_racy else second, right)]
    elif shape == "unlike before":
        start = Node(s.KERNEL_NODE, reader.handle, touched=[(WRITE, first if is_racy else second, SIZE)])
        branches = [left], chain(start, right)
    else:
        right = product(first if is_racy else second)
        branches = [
            chain(Node(s.FILL_NODE, own, SIZE), each, read(own)) for own, each in ((first, left), (second, right))
        ]
    graph = s.Graph(*branches[0], *branches[1])
    graph.launch(one)
    graph.launch(one, order=[*branches[1], *branches[0]])


def recorded_on_branches(what):
    """The launches differ only in their arguments, and the driver tells them in either order."""
    kernel = Kernel(module, "cudnn_generated_product", MAP_BYTES)
    nodes = [
        Node(s.KERNEL_NODE, kernel.handle, arguments(result, source, source), [(s.MAPPED_READ, source, SIZE)])
        for source, result in ((a, first), (b, second))
    ]
    graph = s.Graph(*nodes)
    for told in (nodes, nodes[::-1]):
        graph.launch(one, order=told)
        read_outside(what)
        call("cuCtxSynchronize")


def reads_of_own_results(name):
    """Like launches load the same factors, and read their own results by ordinary instructions."""
    kernel = Kernel(module, name, MAP_BYTES)
    loads = [(s.MAPPED_READ, each, SIZE) for each in (a, b)]
    nodes = [
        Node(s.KERNEL_NODE, kernel.handle, arguments(a, b, result), [*loads, (READ, result, SIZE)])
        for result in (first, second)
    ]
    graph = s.Graph(*nodes)
    graph.launch(one)
    graph.launch(one, order=nodes[::-1])


def same_kernel_in_a_conditional(what):
    kernel = Kernel(module, "cudnn_generated_product", MAP_BYTES)
    inner, outer = (
        Node(s.KERNEL_NODE, kernel.handle, arguments(result, source, source), [(s.MAPPED_READ, source, SIZE)])
        for source, result in ((b, first), (a, second))
    )
    s.Graph(*chain(Node(s.CONDITIONAL_NODE, nodes=[inner]), outer)).launch(one)
    read_outside(what)


def race_around_maps_in_memory():
    kernel = Kernel(module, "product", 8)
    branches = [
        chain(
            Node(s.KERNEL_NODE, reader.handle, touched=[(WRITE, written, SIZE)]),
            Node(s.KERNEL_NODE, kernel.handle),
            read(source),
        )
        for written, source in ((first, a), (second, first))
    ]
    s.Graph(*branches[0], *branches[1]).launch(one)


def disabled_before_an_update():
    """Without its first kernel, one product has the position that the other has with it."""

    def make():
        start = read(a)
        left, middle = product(first, start), read(a, start)
        return start, left, Node(s.FILL_NODE, first, SIZE, after=(left,)), middle, product(second, middle)

    graph = s.Graph(*make())
    graph.nodes[0].is_enabled = False
    call("cuGraphNodeSetEnabled", graph.handle, graph.nodes[0].handle, 0)
    call("cuGraphExecUpdate_v2", graph.handle, s.describe_graph(make()), 0)
    graph.launch(one)


def flag_beside_products(role, swapped):
    """A flag orders one of a child graph's products with work outside it."""
    flag = allocate(SIZE)
    signal = Node(s.KERNEL_NODE, Kernel(module, "hinted", 8).handle, touched=[(SIGNAL, flag, 4)])
    wait = Node(s.KERNEL_NODE, Kernel(module, "spins", 8).handle, touched=[(POLL, flag, 4)])
    free, bound = product(first), product(second)
    if role == "signals":
        branch, outside = chain(bound, signal), chain(wait, read(second))
        nodes = [*branch, free]
    else:
        branch, outside = chain(wait, bound), chain(read(second), signal)
        nodes = [free, *branch]
    child = Node(s.CHILD_NODE, nodes=[*branch, free] if swapped == "yes" else [free, *branch])
    graph = s.Graph(child)
    child.nodes = nodes
    graph.launch(one)
    s.Graph(*outside).launch(two)


def kernel_parameters(result, handle=cublas.handle, kernel=0):
    return words(handle, 0, 0, 0, 0, arguments(a, b, result), 0, kernel, 0)


def changed_graph(change, what):
    """Each change leaves a graph that writes the second result, and not the first."""
    nodes = chain(product(allocate(SIZE)), product(first))
    child = Node(s.CHILD_NODE, nodes=nodes)
    if change.startswith("disabled"):
        nodes = chain(product(first), product(second))
    graph = s.Graph(child) if "child" in change else s.Graph(*nodes)
    node, other = nodes[1].handle, s.describe_graph(chain(product(allocate(SIZE)), product(second)))
    if change.startswith("disabled"):
        nodes[0].is_enabled = False
        call("cuGraphNodeSetEnabled", graph.handle, nodes[0].handle, 0)
    if "updated" in change:
        call("cuGraphExecUpdate_v2", graph.handle, s.describe_graph(chain(product(first), product(second))), 0)
    if change == "updated, then set":
        call("cuGraphExecKernelNodeSetParams_v2", graph.handle, nodes[0].handle, place(kernel_parameters(second)))
    calls = {
        "first version": ("cuGraphExecKernelNodeSetParams", node, place(kernel_parameters(second))),
        "in a child": ("cuGraphExecKernelNodeSetParams_v2", node, place(kernel_parameters(second))),
        "by its kernel": (
            "cuGraphExecKernelNodeSetParams_v2",
            node,
            place(kernel_parameters(second, 0, cublas.handle)),
        ),
        "unknown node": ("cuGraphExecKernelNodeSetParams_v2", 8, place(kernel_parameters(second))),
        "any node": ("cuGraphExecNodeSetParams", node, place(words(s.KERNEL_NODE, 0) + kernel_parameters(second))),
        "whole child": ("cuGraphExecChildGraphNodeSetParams", child.handle, other),
        "child as any node": ("cuGraphExecNodeSetParams", child.handle, place(words(s.CHILD_NODE, 0, other))),
    }
    if change in calls:
        call(calls[change][0], graph.handle, *calls[change][1:])
    graph.launch(one)
    read_outside(what)


s.run_program(globals())
