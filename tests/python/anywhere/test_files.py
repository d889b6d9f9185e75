"""Checkpoints, against the safetensors and NumPy packages."""

import errno
import json
import os
import resource
import threading
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import towpath
from kit.process import run_script

PLACES = ["cpu", "pinned", None]


def model(seed=0):
    rng = np.random.default_rng(seed)
    return {
        "bias": rng.random(7).astype("f2"),
        'gewicht.ä"\n': rng.random((600, 900)).astype("f4"),
        "mask": rng.random((3, 5)) > 0.5,
        "step": np.array(seed + 12),
        "nothing": np.zeros((0, 4), "u1"),
        "cube": rng.random((40, 50, 60)),
    }


def assert_same(got, wanted):
    assert sorted(got) == sorted(wanted)
    for name, values in wanted.items():
        np.testing.assert_array_equal(np.asarray(got[name]), values, name, strict=True)


@pytest.fixture
def path(tmp_path):
    save_file(model(), tmp_path / "model.safetensors", {"format": "np"})
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize("place", PLACES)
def test_their_file_loads(path, place):
    assert_same(towpath.load(path, place), model())
    assert_same(towpath.load(str(path.parent), place), model())
    halves = {name: each.astype("f2") if each.dtype.kind == "f" else each for name, each in model().items()}
    assert_same(towpath.load(path, place, dtype="float16"), halves)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    "options", [{}, *({"non_blocking": True, "budget_bytes": most} for most in (None, 0, 700_000))]
)
def test_our_file_loads_there(tmp_path, place, options):
    path, steps = tmp_path / "out.safetensors", []
    arrays = {name: towpath.to(each.T, place).T for name, each in model().items()} | {
        "swapped": np.arange(5, dtype=">i4")
    }
    ticket = towpath.save(arrays, path, metadata={"step": "1"}, progress=lambda *step: steps.append(step), **options)
    for each in arrays.values():
        towpath.fill(each, 0)
    assert_same(towpath.load(path, "cpu"), wanted := model() | {"swapped": np.arange(5, dtype="i4")})
    assert ticket is None or ticket.done()
    assert_same(load_file(path), wanted)
    assert list(towpath.open(path)) == list(arrays)
    with safe_open(path, "np") as file:
        assert file.metadata() == {"step": "1"}
    assert steps[-1] == (sum(each.nbytes for each in wanted.values()),) * 2
    assert os.listdir(tmp_path) == [path.name]


@pytest.mark.parametrize("place", PLACES)
def test_lazy_arrays_are_sliced_and_fused(path, place):
    name = list(model())[1]
    values = model()[name]
    with towpath.open(path) as file:
        assert (file.metadata, file[name].device, file[name].readonly) == ({"format": "np"}, "file", True)
        weight = file[name]
    for key in (np.s_[150:300], np.s_[:, 225:450], np.s_[::-7, ::3], np.s_[5, 5, ...]):
        assert (towpath.to(weight[key].T, place).numpy() == values[key].T).all()
    fused = towpath.empty((3, 200, 900), "bfloat16", place)
    towpath.copy_many([(fused[k], weight[200 * k : 200 * k + 200]) for k in range(3)], casting="same_kind")
    assert (fused.numpy() == values.reshape(3, 200, 900).astype(ml_dtypes.bfloat16)).all()
    rows = towpath.empty((2, 900), "f4", place)
    towpath.copy(rows, weight, src_index={0: towpath.to(np.array([599, 3]), place)})
    assert (rows.numpy() == values[[599, 3]]).all()
    for export in (memoryview, np.from_dlpack):
        with pytest.raises(BufferError, match="in a file"):
            export(weight)


def test_files_are_closed(path):
    before = len(os.listdir("/proc/self/fd"))
    towpath.load(path, "cpu")
    with towpath.open(path) as file:
        assert len(os.listdir("/proc/self/fd")) == before + 1
        towpath.save(file, path)
    assert len(os.listdir("/proc/self/fd")) == before
    assert_same(load_file(path), model())


def test_load_into_reports_names_and_checks_first(path):
    arrays = {name: towpath.to(np.zeros_like(each), None) for name, each in model().items() if name != "step"}
    arrays |= {"tied": arrays["bias"][:], "extra": np.ones(3)}
    with pytest.raises(ValueError, match=r"lacks \['extra'\], and has the unexpected \['step'\]"):
        towpath.load_into(arrays, path, strict=True)
    with pytest.raises(ValueError, match=r"'mask' has shape \(2, 3, 5\), but \(3, 5\)"):
        towpath.load_into(arrays | {"mask": np.zeros((2, 3, 5), bool)}, path)
    for progress in (None, print):
        with pytest.raises(TypeError, match="'mask': dst has dtype float64"):
            towpath.load_into(arrays | {"mask": np.zeros((3, 5))}, path, progress=progress)
    assert not any(each.numpy().any() for name, each in arrays.items() if name != "extra")
    assert towpath.load_into(arrays, path) == (["extra"], ["step"])
    assert all((arrays[name].numpy() == each).all() for name, each in model().items() if name != "step")


def test_shards_replace_older_ones_whole(tmp_path):
    index = tmp_path / "model.safetensors.index.json"
    for seed in range(3):
        ticket = towpath.save(
            model(seed), index, shard_bytes=1_000_000, metadata={"seed": str(seed)}, non_blocking=seed == 1
        )
        assert_same(towpath.load(tmp_path, None), model(seed))
        assert ticket is None or ticket.done()
        shards = json.loads(index.read_text())["weight_map"]
        assert sorted(os.listdir(tmp_path)) == sorted({index.name, *shards.values()})
        assert_same({name: load_file(tmp_path / shard)[name] for name, shard in shards.items()}, model(seed))
        assert towpath.open(index).metadata["seed"] == str(seed)
    assert shards["bias"] == "model-00001-of-00003.safetensors"


def test_a_pending_save_removes_only_its_own_old_shards(tmp_path, monkeypatch):
    name, moved = "model.safetensors.index.json", threading.Event()
    for folder in "ab":
        (tmp_path / folder).mkdir()
        towpath.save({"x": np.ones(9), "y": np.ones(9)}, tmp_path / folder / name, shard_bytes=1)
    monkeypatch.chdir(tmp_path / "a")
    ticket = towpath.save({"x": np.zeros(9)}, name, non_blocking=True, progress=lambda *_: moved.wait())
    monkeypatch.chdir(tmp_path / "b")
    moved.set()
    ticket.wait()
    assert [len(os.listdir(tmp_path / folder)) for folder in "ab"] == [2, 3]


def test_a_folder_waits_for_the_save_that_its_link_leads_to(path):
    (folder := path.parent / "linked").mkdir()
    (folder / "model.safetensors").symlink_to(path)
    towpath.save({"new": np.ones(9)}, path, non_blocking=True, progress=lambda *_: time.sleep(0.1))
    assert list(towpath.open(folder)) == ["new"]


@pytest.mark.filterwarnings("ignore:Stored array in format")
@pytest.mark.parametrize(
    "values",
    [
        np.arange(24.0).reshape(2, 3, 4).T,
        np.arange(6, dtype=">i2"),
        np.array(3 + 1j),
        np.zeros((0, 3)),
        np.array([(1, "ab")], [("λ", "i4"), ("text", "U2")]),
        np.array(["2026-01-01"], "M8[D]"),
    ],
)
def test_npy_goes_both_ways(tmp_path, values):
    np.save(tmp_path / "theirs.npy", values)
    loaded = towpath.load(tmp_path / "theirs.npy", None)
    towpath.save(loaded, tmp_path / "ours.npy", non_blocking=True).wait()
    np.testing.assert_array_equal(np.load(tmp_path / "ours.npy"), values, strict=True)
    assert towpath.load_into(filled := np.zeros_like(values), tmp_path / "ours.npy") == ([], [])
    assert (filled == values).all()


def with_header(header, data=b"\0" * 8):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def entry(dtype="U8", shape=(8,), offsets=(0, 8)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "cut short"),
        (b"version https://git-lfs", "not safetensors.*limit is 100000000"),
        (with_header({"a": entry()})[:20], "header alone"),
        (with_header({"a": entry()})[:-1], "cut short: 'a' ends at byte 8"),
        (with_header({"a": entry()}) + b"x", "last 1 bytes"),
        (with_header({"a": entry(shape=[4], offsets=[4, 8])}), "4 bytes before 'a'"),
        (with_header({"a": entry(), "b": entry(shape=[2], offsets=[6, 8])}), "'b' overlaps 'a'"),
        (with_header({"a": entry("F32")}), "needs 32 bytes"),
        (with_header({"a": entry(shape=[2**62, 4, 0], offsets=[0, 0])}, b""), "overflow"),
        (with_header({"a": entry(shape=[-8, -1])}), "shape of 'a'"),
        (with_header({"a": entry(shape=[8.0])}), "shape of 'a'"),
        (with_header({"a": entry(offsets=[8, 0])}), "data_offsets of 'a'"),
        (with_header({"a": entry(["U8"])}), "has the dtype"),
        (with_header({"a": 1}), "entry of 'a'"),
        (with_header({"__metadata__": {"a": 1}}, b""), "strings to strings"),
        (with_header(b'{"a": 1, "a": 2}'), "occurs twice"),
        (with_header(b"[" * 100_000), "not valid JSON"),
        (with_header(b"{\xff}"), "not valid JSON"),
        (with_header([]), "not a JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_header_that_lies(tmp_path, content, message):
    (tmp_path / "bad.safetensors").write_bytes(content)
    with pytest.raises(ValueError, match=f"bad.safetensors: .*{message}"):
        towpath.load(tmp_path / "bad.safetensors", "cpu")


@pytest.mark.parametrize(
    ("shards", "message"),
    [
        ({"bias": "../model.safetensors"}, "outside the index's folder"),
        ({"bias": "/model.safetensors"}, "outside the index's folder"),
        ({"absent": "model.safetensors"}, "'absent' is in model.safetensors, but it is not"),
        (["model.safetensors"], "no weight_map"),
    ],
)
def test_an_index_that_lies(path, shards, message):
    path.with_name("index.json").write_text(json.dumps({"weight_map": shards}), "utf-8-sig")
    with pytest.raises(ValueError, match=message):
        towpath.open(path.with_name("index.json"))


def test_other_bad_files(tmp_path):
    np.save(tmp_path / "short.npy", np.ones(100))
    os.truncate(tmp_path / "short.npy", 500)
    np.save(tmp_path / "objects.npy", np.array([None]))
    (tmp_path / "text.npy").write_text("1 2 3 4 5 6")
    os.mkfifo(tmp_path / "pipe")
    for name, message in {
        "short.npy": "cut short",
        "objects.npy": "objects",
        "text.npy": "magic",
        "pipe": "regular",
    }.items():
        with pytest.raises(ValueError, match=f"{name}.*{message}"):
            towpath.open(tmp_path / name)
    with pytest.raises(FileNotFoundError, match="neither"):
        towpath.open(tmp_path)


def test_a_file_that_is_cut_in_mid_read(tmp_path):
    path = tmp_path / "large.safetensors"
    towpath.save({"a": np.broadcast_to(np.uint8(1), 70 << 20)}, path, sync=False)
    with pytest.raises(OSError, match=r"large\.safetensors: the file is cut short"):
        towpath.load(path, "cpu", progress=lambda *_: os.truncate(path, 1000))


def test_what_cannot_be_saved_leaves_the_old_file(path):
    for arrays, error, message in [
        ({"a": np.ones(1), "b": 3}, TypeError, "'b': "),
        ({"a": np.array(["x"])}, TypeError, "'a' has dtype <U1"),
        ({1: np.ones(1)}, TypeError, "not a string"),
        (np.ones(1), TypeError, "must map names"),
    ]:
        with pytest.raises(error, match=message):
            towpath.save(arrays, path)
    with pytest.raises(TypeError, match="no dtype bfloat16"):
        towpath.save(np.ones(1, ml_dtypes.bfloat16), path.with_suffix(".npy"))

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, before[1]))
    try:
        with pytest.raises(OSError, match="too large") as blocking:
            towpath.save(model(1), path)
        with pytest.raises(OSError, match="too large"):
            towpath.save(model(1), path, non_blocking=True).wait()
        with pytest.warns(RuntimeWarning, match="was not saved"):
            towpath.save(model(1), path, non_blocking=True)
            for thread in threading.enumerate():
                if thread.name == "towpath.save":
                    thread.join()
            del thread
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert blocking.value.errno == errno.EFBIG
    assert os.listdir(path.parent) == [path.name]
    assert_same(load_file(path), model())


def test_a_save_keeps_links_and_permissions(path):
    path.chmod(0o640)
    (link := path.with_name("latest.safetensors")).symlink_to(path)
    towpath.save(model(1), link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o640)
    assert_same(load_file(path), model(1))


def test_a_kill_leaves_the_old_file_and_an_exit_waits_for_the_new(path):
    script = """
        import os, signal, sys, time
        import numpy as np
        import towpath

        if os.fork() == 0:
            towpath.save({"a": np.ones(9)}, sys.argv[1], progress=lambda *_: os.kill(os.getpid(), signal.SIGKILL))
        assert os.wait()[1] == signal.SIGKILL
        assert "bias" in towpath.open(sys.argv[1])
        towpath.save({"b": np.ones(9)}, sys.argv[1], non_blocking=True, progress=lambda *_: time.sleep(0.2))
    """
    run_script(script, str(path))
    assert_same(load_file(path), {"b": np.ones(9)})


def test_ctrl_c_stops_a_long_read(tmp_path):
    script = """
        import os, signal, sys
        import numpy as np
        import towpath

        np.lib.format.open_memmap(sys.argv[1], "w+", "u1", (1 << 28,))
        column = towpath.open(sys.argv[1])[::8192]
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        out = np.ones((4096, len(column)), "u1")
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            towpath.copy(out, column)
        except KeyboardInterrupt:
            print("stopped" if out.any() and not out.all() else "finished")
    """
    assert run_script(script, str(Path(tmp_path, "sparse.npy"))).stdout == "stopped\n"


def test_a_save_that_is_interrupted_as_its_thread_starts_writes_nothing(tmp_path, monkeypatch):
    path, started, failures, start = tmp_path / "model.safetensors", [], [], threading.Thread.start
    towpath.save({"old": np.ones(4)}, path)

    def start_and_interrupt(thread):
        start(thread)
        started.append(thread)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", start_and_interrupt)
        patch.setattr(threading, "excepthook", failures.append)
        with pytest.raises(KeyboardInterrupt):
            towpath.save({"new": np.ones(4)}, path, non_blocking=True)
        started[0].join()
    assert (failures, list(tmp_path.iterdir()), list(towpath.load(path, "cpu"))) == ([], [path], ["old"])


def test_a_flush_that_fails_during_the_save_keeps_the_old_file(tmp_path, monkeypatch):
    path, has_failed = tmp_path / "model.safetensors", threading.Event()
    towpath.save({"a": np.zeros(3)}, path)

    def fail(_):
        has_failed.set()
        raise OSError(errno.EIO, "the disk failed")

    monkeypatch.setattr(os, "fdatasync", fail)
    with pytest.raises(OSError, match="the disk failed"):
        towpath.save({"a": np.ones(3)}, path, progress=lambda *_: has_failed.wait(30))
    assert load_file(path)["a"].tolist() == [0] * 3
    assert list(tmp_path.iterdir()) == [path]


def test_an_exit_handler_can_save(tmp_path):
    path = tmp_path / "model.safetensors"
    run_script(f"import atexit, towpath; atexit.register(towpath.save, {{'a': bytearray(b'xy')}}, {str(path)!r})")
    assert load_file(path)["a"].tobytes() == b"xy"
