"""Public libraries that use several streams: for offloading, prefetching, sharding and checkpoints."""

import contextlib
import tempfile

import torch
from torch import nn

from support import run_program


def language_model(dtype=torch.bfloat16):
    import transformers

    config = transformers.LlamaConfig(
        hidden_size=256, intermediate_size=512, num_hidden_layers=3, num_attention_heads=4, vocab_size=1024
    )
    return transformers.LlamaForCausalLM(config).to(dtype)


def train(model, steps=3):
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(steps):
        tokens = torch.randint(1024, (4, 128), device="cuda")
        model(tokens, labels=tokens, use_cache=False).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.cuda.synchronize()


@contextlib.contextmanager
def one_rank():
    with tempfile.TemporaryDirectory() as folder:
        torch.cuda.set_device(0)
        torch.distributed.init_process_group("cpu:gloo,cuda:nccl", f"file://{folder}/store", rank=0, world_size=1)
        yield folder
        torch.distributed.destroy_process_group()


def shard_and_train(options):
    from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

    with one_rank():
        model = language_model(torch.float32)
        for part in (*model.model.layers, model):
            fully_shard(part, mp_policy=MixedPrecisionPolicy(torch.bfloat16, torch.float32), **options)
        train(model)


def fully_shard():
    shard_and_train({})


def fully_shard_with_offloading():
    from torch.distributed.fsdp import CPUOffloadPolicy

    shard_and_train({"offload_policy": CPUOffloadPolicy()})


def sharded_data_parallel_with_offloading():
    from torch.distributed.fsdp import CPUOffload, FullyShardedDataParallel
    from torch.distributed.fsdp.wrap import ModuleWrapPolicy

    with one_rank():
        model = language_model(torch.float32)
        policy = ModuleWrapPolicy([type(model.model.layers[0])])
        train(FullyShardedDataParallel(model, auto_wrap_policy=policy, cpu_offload=CPUOffload(True), device_id=0))


def activations_saved_on_the_host():
    model = language_model().cuda()
    with torch.autograd.graph.save_on_cpu(pin_memory=True):
        train(model)


def weights_offloaded_by_accelerate():
    import accelerate

    model = accelerate.cpu_offload(language_model().eval(), torch.device("cuda"))
    model.generate(torch.randint(3, 1024, (1, 32), device="cuda"), max_new_tokens=3, pad_token_id=0)


def prefetching_by_timm():
    """Older releases of timm leave it to the caller to tell the allocator of the consuming stream."""
    from timm.data.loader import PrefetchLoader

    batches = [(torch.ones(8, 3, 64, 64, dtype=torch.uint8).pin_memory(), torch.zeros(8).pin_memory())] * 6
    network = nn.Conv2d(3, 16, 3).cuda()
    for images, labels in PrefetchLoader(batches):
        for each in (images, labels):
            each.record_stream(torch.cuda.current_stream())
        (network(images).mean() + labels.sum()).backward()


def checkpoint_in_the_background():
    from torch.distributed import checkpoint

    with one_rank() as folder:
        model = language_model().cuda()
        train(model, 1)
        saving = checkpoint.async_save(model.state_dict(), checkpoint_id=folder)
        train(model, 1)
        saving.result()


def checkpoint_by_the_default_stager(fixed):
    """race"""
    from torch.distributed import checkpoint
    from torch.distributed.checkpoint.staging import DefaultStager, StagingOptions

    with one_rank() as folder:
        weights, stager = torch.zeros(1 << 20, device="cuda"), DefaultStager(StagingOptions(use_shared_memory=False))
        torch.cuda._sleep(1), weights.fill_(1), torch.cuda.synchronize()  # Loading a kernel may wait for the GPU.
        torch.cuda._sleep(4_000_000_000)
        weights.fill_(2)  # blamed
        if fixed:
            torch.cuda.synchronize()
        saving = checkpoint.async_save({"weights": weights}, checkpoint_id=f"{folder}/saved", async_stager=stager)
        saving.upload_completion.result()
        loaded = {"weights": torch.empty(1 << 20)}
        checkpoint.load(loaded, checkpoint_id=f"{folder}/saved")
        print("the checkpoint holds", loaded["weights"][0].item(), "and should hold 2")
        stager.close()


if __name__ == "__main__":
    run_program(globals())
