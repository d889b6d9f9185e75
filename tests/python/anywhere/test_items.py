"""Records, scalars and single values are taken for what they are, and never for their bytes or for text."""

import ctypes
import pickle

import numpy as np
import pytest

import towpath


@pytest.mark.parametrize("fields", [["f0"], ["f1"], ["f0", "f2"]])
def test_a_view_of_some_fields_is_refused(fields):
    records = np.zeros(3, "i8,i8,i8")
    with pytest.raises(TypeError, match="skip bytes"):
        towpath.copy(records[fields], np.ones_like(records)[fields])
    with pytest.raises(TypeError, match="skip bytes"):
        towpath.fill(records[fields], (1,) * len(fields))
    assert not records.view("i8").any()


@pytest.mark.parametrize("align", [False, True])
def test_whole_records_are_copied_in_any_order_of_fields(align):
    records = np.array([(1, (2, 3), 4)] * 2, np.dtype([("a", "u1"), ("b", "u1,i4"), ("c", "u2")], align=align))
    for source in (records, records[["c", "a", "b"]]):
        dst = np.zeros(2, source.dtype)
        towpath.copy(dst, source)
        assert dst.tolist() == source.tolist()


def test_a_record_that_hides_its_fields_is_refused():
    class Union(ctypes.Union):
        _fields_ = (("object", ctypes.py_object), ("number", ctypes.c_int))

    with pytest.raises(TypeError, match=r"does not say what its items hold|Python objects"):
        towpath.copy(Union(), Union())


@pytest.mark.parametrize("scalar", [np.datetime64(5, "s"), np.timedelta64(5, "s"), np.bytes_(b"abcdefgh"), np.int64(5)])
def test_a_numpy_scalar_is_one_item(scalar):
    dst = np.zeros(2, scalar.dtype)
    towpath.copy(dst, scalar)
    assert list(dst) == [scalar, scalar]
    with pytest.raises(TypeError, match="converts nothing"):
        towpath.copy(np.zeros(8, "u1"), scalar)


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_bytes_are_never_parsed(kind):
    dst = np.zeros(2, "f4")
    towpath.fill(dst, kind(b"1234"))
    assert dst.tobytes() == b"12341234"
    with pytest.raises(TypeError, match="not a value"):
        towpath.fill(dst, kind(b"12"))


@pytest.mark.parametrize("device", ["cpu", None])
def test_an_array_gives_its_values(device):
    array = towpath.to(np.array([49, 50], "u1"), device)
    assert (int(array[0]), float(array[1]), 49 in array, 1 in array) == (49, 50.0, True, False)
    assert complex(towpath.to(np.array(1 + 2j), device)) == 1 + 2j
    array[0] = 0
    assert (bool(array[0]), bool(array[:1]), bool(array[1])) == (False, False, True)
    with pytest.raises(ValueError, match="ambiguous"):
        bool(array)


@pytest.mark.parametrize("number", [1, True, np.float64(1), np.float32(1), np.int8(1), np.complex64(1), np.True_])
def test_any_number_can_be_assigned(number):
    array = towpath.empty(2, "f2")
    array[:] = number
    assert array.numpy().tolist() == [1, 1]


def test_a_pickle_names_no_private_module():
    array = towpath.empty(1, "u1")
    error = towpath.Error("stuck", "deadlock")
    values = [array.dtype, towpath.devices(), towpath.memory_stats(), towpath.explain(array, array)]
    pickled = pickle.dumps([error, towpath.AxisError(), towpath.peer_access(0, 0), values])
    assert b"towpath._" not in pickled
    assert (pickle.loads(pickled)[0].status, pickle.loads(pickled)[-1]) == ("deadlock", values)


def test_one_picked_row_fits_an_array_with_one_axis_less():
    table, dst = np.arange(12).reshape(3, 4), np.zeros(4, int)
    towpath.copy(dst, table, src_index={0: [1]})
    assert dst.tolist() == [4, 5, 6, 7]
    towpath.copy(dst, table, src_index={0: [2], 1: [0, 1]}, dst_index={0: [3, 0]})
    assert dst.tolist() == [9, 5, 6, 8]
