"""PyTorch's tensors, on the CPU and on a GPU if there is one, and the examples that use them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from torch.multiprocessing.reductions import StorageWeakRef

import towpath
from kit.manual import examples
from kit.process import run_script

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.int16, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2, torch.complex64]
)
def test_every_dtype_goes_there_and_back(device, dtype):
    source = torch.randint(0, 2, (5, 7, 3)).to(dtype).to(device)[1:].permute(2, 0, 1)
    array = towpath.to(source, "pinned")
    assert array.dtype == dtype
    result = torch.from_dlpack(towpath.to(array, source.device))
    assert (result.dtype, result.device) == (dtype, source.device)
    assert result.tolist() == source.tolist() == torch.from_dlpack(array).tolist()


@pytest.mark.parametrize("device", DEVICES)
def test_the_two_lines(device):
    source, tensor = np.arange(24.0).reshape(4, 6), torch.nn.Parameter(torch.empty(3, 4, dtype=float, device=device))
    towpath.copy(tensor, source[:, ::2].T)
    assert tensor.tolist() == source[:, ::2].T.tolist()
    cache = torch.zeros(5, 6, dtype=float, device=device)
    towpath.copy(cache, source[:2], dst_index={0: torch.tensor([4, 1], device=device)})
    assert cache[[4, 1]].tolist() == source[:2].tolist()


class Wrapper(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, *arguments, **keywords):
        raise NotImplementedError


@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (lambda: torch.ones(2, dtype=torch.complex64).conj(), ValueError, "resolve_conj"),
        (lambda: torch.ones(2, dtype=torch.complex64).conj().imag, ValueError, "resolve_neg"),
        (lambda: torch.Tensor._make_wrapper_subclass(Wrapper, (2,)), TypeError, "no memory of its own"),
        (lambda: torch.ones(2, device="meta"), (RuntimeError, BufferError, ValueError), "meta"),
        (lambda: torch.ones(2).to_sparse(), (RuntimeError, BufferError), "(?i)sparse|storage|strided"),
    ],
)
def test_tensors_whose_memory_is_not_their_values(make, error, cause):
    with pytest.raises(error, match=cause):
        towpath.asarray(make())


def test_a_forked_data_loader():
    run = run_script("""
        import torch, towpath
        kept = towpath.to(torch.ones(4, device="cuda" if torch.cuda.is_available() else "cpu"), None)
        class Transposes(torch.utils.data.Dataset):
            def __len__(self):
                return 4
            def __getitem__(self, i):
                return torch.from_dlpack(towpath.contiguous(torch.arange(6).reshape(2, 3).T + i))
        loader = torch.utils.data.DataLoader(Transposes(), num_workers=2, multiprocessing_context="fork")
        print(torch.cat(list(loader))[3].tolist(), kept.numpy().sum())
    """)
    assert run.stdout == "[[3, 6], [4, 7], [5, 8]] 4.0\n"


@pytest.mark.parametrize("code", list(examples(use_torch=True)))
def test_the_manual_s_examples(code):
    if "needs a GPU" in code and "cuda" not in DEVICES:
        pytest.skip("there is no GPU")
    assert "assert" in code
    run_script(code)


def test_the_kv_cache():
    assert (
        "came back unchanged" in run_script(EXAMPLES / "kv_cache.py", "--layers=2", "--pages=32", "--width=64").stdout
    )


def test_the_image_loader():
    assert "same pixels" in run_script(EXAMPLES / "image_loader.py", "--batch=8", "--steps=3").stdout


@pytest.mark.parametrize("ranks", [2] if DEVICES == ["cpu"] else [1, 2])
def test_the_all_reduce(ranks, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*launcher, f"--nproc-per-node={ranks}", f"--log-dir={tmp_path}", EXAMPLES / "all_reduce.py"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert f"summed over {ranks} ranks" in run.stdout, run.stderr
    assert run.returncode == 0


@pytest.mark.parametrize("device", DEVICES)
def test_an_array_keeps_the_storage_that_its_tensor_gave_up(device):
    tensor = torch.full((1 << 20,), 3.0, device=device)
    storage = StorageWeakRef(tensor.untyped_storage())
    array = towpath.asarray(tensor)
    tensor.data = torch.zeros(1, device=device)
    assert not storage.expired()
    assert (array.numpy() == 3).all()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("bytes_left", [0, 4, 16380])
def test_a_tensor_whose_storage_was_shrunk_is_refused(device, bytes_left):
    whole = torch.ones(4096, device=device)
    part, dst = whole[1024:], np.zeros(3072, "f4")
    whole.untyped_storage().resize_(bytes_left)
    with pytest.raises(ValueError, match=r"outside its storage|no memory"):
        towpath.copy(dst, part)
    assert not dst.any()


def test_a_tensor_with_no_axes_is_a_fill_value():
    dst = torch.zeros(3)
    towpath.fill(dst, torch.tensor(2.5))
    assert dst.tolist() == [2.5] * 3
    with pytest.raises(TypeError, match="not a value"):
        towpath.fill(dst, torch.ones(3))


@pytest.mark.parametrize("device", DEVICES)
def test_a_batch_of_one_tensors_columns(device):
    table = torch.arange(40 * 30, device=device).reshape(40, 30)
    result = torch.zeros_like(table)
    for _ in range(2):  # the second time, some were wrapped a moment ago
        towpath.copy(result[:, 0], table[:, 0])
        towpath.copy_many((result[:, 29 - i], table[:, i]) for i in range(30))
        assert torch.equal(result, table.flip(1))
        table += 1


@pytest.mark.parametrize("non_blocking", [False, True])
def test_a_state_dict_becomes_tensors_of_the_framework(non_blocking):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    state = torch.nn.Sequential(torch.nn.Linear(5, 7), torch.nn.BatchNorm1d(7)).state_dict()
    moved = towpath.torch.to(state, device, non_blocking=non_blocking)
    assert all(moved[name].device.type == device and torch.equal(moved[name].cpu(), state[name]) for name in state)
    weight = towpath.torch.to(moved["0.weight"].T, "cpu", dtype=torch.bfloat16, non_blocking=non_blocking)
    assert torch.equal(weight, state["0.weight"].T.bfloat16())


def test_a_plan_whose_tensor_has_moved_raises():
    device = "cuda" if torch.cuda.is_available() else "cpu"
    dst, src = torch.zeros(2, 4, device=device), torch.ones(4, device=device)
    plan = towpath.prepare([(dst[0], dst[1]), (dst[1], src)])
    plan.run()
    assert dst.tolist() == [[0] * 4, [1] * 4]
    src.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match=r"pairs\[1\]: a tensor's memory has moved"):
        plan.run()


@pytest.mark.parametrize("move", [towpath.to, towpath.torch.to])
@pytest.mark.parametrize("leaf", [torch.ones(3).to_sparse(), torch.ones(3, device="meta")])
def test_a_leaf_that_pytorch_cannot_describe_is_named(move, leaf):
    with pytest.raises((RuntimeError, BufferError), match=r"^\['odd'\]: "):
        move({"plain": torch.ones(3), "odd": leaf}, "cpu")


@pytest.mark.parametrize("kind", [torch.clone, torch.nn.Parameter])
@pytest.mark.parametrize("change", [torch.utils.swap_tensors, lambda old, new: setattr(old, "data", new)])
def test_a_plan_notices_a_tensor_that_was_given_other_memory(kind, change):
    dst, src = torch.zeros(4), kind(torch.ones(4))
    plan = towpath.prepare([(dst, src)])
    plan.run()
    change(src, kind(torch.full((4,), 2.0)))
    with pytest.raises(ValueError, match=r"pairs\[0\]: a tensor's memory has moved"):
        plan.run()
    assert dst.tolist() == [1] * 4


@pytest.mark.parametrize("device", DEVICES)
def test_a_state_dict_is_saved_while_training_goes_on(tmp_path, device):
    def make():
        network = torch.nn.Sequential(torch.nn.Linear(300, 300), torch.nn.BatchNorm1d(300), torch.nn.Linear(300, 300))
        network[2].weight = network[0].weight
        return network.to(device)

    network, path = make(), tmp_path / "model.safetensors"
    optimizer = torch.optim.SGD(network.parameters(), lr=1)
    network(torch.randn(8, 300, device=device)).square().sum().backward()
    if device == "cuda":
        torch.cuda._sleep(100_000_000)
    before = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    ticket = towpath.save(network.state_dict(), path, non_blocking=True)
    optimizer.step()
    ticket.wait()
    torch.testing.assert_close(safetensors.torch.load_file(path, device), before, rtol=0, atol=0)
    halves = {name: each.bfloat16() if each.is_floating_point() else each for name, each in before.items()}
    torch.testing.assert_close(towpath.torch.load(path, device, dtype=torch.bfloat16), halves, rtol=0, atol=0)

    safetensors.torch.save_model(network, path)
    other = make().double()
    assert towpath.load_into(other.state_dict(), path, casting="safe") == ([], [])
    torch.testing.assert_close(other.state_dict(), network.double().state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    "name", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu", "float4_e2m1fn_x2", "complex64"]
)
def test_dtypes_pass_both_ways_through_safetensors(tmp_path, name):
    tensor = torch.arange(48, dtype=torch.uint8).reshape(3, 16).view(getattr(torch, name))
    safetensors.torch.save_file({"a": tensor}, tmp_path / "theirs")
    towpath.save({"a": tensor}, tmp_path / "ours")
    for got in (towpath.torch.load(tmp_path / "theirs")["a"], safetensors.torch.load_file(tmp_path / "ours")["a"]):
        assert got.dtype == tensor.dtype
        assert torch.equal(got.view(torch.uint8), tensor.view(torch.uint8))


def test_a_load_to_no_device_takes_the_default_one(tmp_path):
    towpath.save({"a": torch.ones(3)}, tmp_path / "a.safetensors")
    assert towpath.torch.load(tmp_path / "a.safetensors", None)["a"].tolist() == [1, 1, 1]
