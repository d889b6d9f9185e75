#!/usr/bin/env python3
"""Sums a block of columns over all ranks. Towpath packs and orders; torch.distributed carries.

torchrun --standalone --nproc-per-node 2 examples/all_reduce.py
"""

import os

import numpy as np
import torch
import torch.distributed as dist

import towpath


def main() -> None:
    # NCCL wants a GPU for each rank. Otherwise Gloo carries pinned memory.
    on_gpu = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    device = int(os.environ["LOCAL_RANK"]) if on_gpu else 0
    if on_gpu:
        torch.cuda.set_device(device)
    os.environ["TOWPATH_DEVICES"] = str(device)  # or each rank would have a context on every GPU
    dist.init_process_group("nccl" if on_gpu else "gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()

    start = np.arange(512 * 512, dtype=np.float32).reshape(512, 512)
    matrix = towpath.to(start + rank, device)
    columns = matrix[:, 100:164]
    packed = towpath.to(columns, device if on_gpu else "pinned")  # only queued

    # The collective's stream, or the host for Gloo, waits for the packing. The unpacking waits for the collective.
    with towpath.use(writes=packed, stream=torch.cuda.current_stream() if on_gpu else None):
        dist.all_reduce(torch.from_dlpack(packed))
    towpath.copy(columns, packed)

    expected = start + rank
    expected[:, 100:164] = start[:, 100:164] * ranks + sum(range(ranks))
    if not np.array_equal(matrix.numpy(), expected):
        raise SystemExit(f"rank {rank} has the wrong sums")
    if rank == 0:
        print(f"summed over {ranks} ranks with {dist.get_backend()}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
