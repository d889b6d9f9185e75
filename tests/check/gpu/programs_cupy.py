"""CuPy programs, racy and correct."""

import cupy
import cupyx
import cupyx.scipy.sparse
import numpy

from support import run_program

COUNT = 1 << 20


def two_streams():
    return cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)


def cross_stream_read(fixed):
    """race"""
    producer, consumer = two_streams()
    with producer:
        values = cupy.arange(COUNT)  # blamed
    if fixed:
        consumer.wait_event(producer.record())
    with consumer:
        doubled = values * 2  # blamed
    cupy.cuda.Device().synchronize()
    return doubled


def pool_block_reused(fixed):
    """race"""
    owner, borrower = two_streams()
    with owner:
        values = cupy.arange(COUNT)
    borrower.wait_event(owner.record())
    with borrower:
        doubled = values * 2  # blamed
    if fixed:
        owner.wait_event(borrower.record())
    del values
    with owner:
        reused = cupy.arange(COUNT)  # blamed
    cupy.cuda.Device().synchronize()
    return doubled, reused


def double_buffering():
    streams = two_streams()
    staging = [cupyx.empty_pinned(COUNT, numpy.float32) for _ in streams]
    for step in range(8):
        with streams[step % 2] as stream:
            stream.synchronize()
            staging[step % 2][:] = step
            values = cupy.empty(COUNT, numpy.float32)
            values.set(staging[step % 2])
            (values * 2).get(out=staging[step % 2], blocking=False)
    cupy.cuda.Device().synchronize()
    assert staging[1][0] == 14


def shared_input():
    matrix = cupy.asarray(numpy.eye(128, dtype=numpy.float32))
    cupy.cuda.Device().synchronize()
    for stream in two_streams():
        with stream:
            assert (matrix @ matrix).sum(axis=0).max() == 1


def libraries_on_side_streams():
    for stream in two_streams():
        with stream:
            generator = cupy.random.RandomState(1)
            matrix = generator.rand(96, 96, dtype=numpy.float32)
            cupy.fft.irfft2(cupy.fft.rfft2(matrix))
            cupy.fft.fft(matrix.ravel()[:1009])
            cupy.linalg.eigh(matrix @ matrix.T)
            cupy.linalg.svd(cupy.linalg.inv(matrix))
            cupyx.scipy.sparse.csr_matrix(matrix) @ matrix
            stream.synchronize()


if __name__ == "__main__":
    run_program(globals())
