"""A save that does not block, on a stalled stream."""

import pytest

import towpath
from kit.driver import is_held
from kit.handoffs import holds, ours, stalled_write


@pytest.mark.parametrize("name", ["a.safetensors", "a.safetensors.index.json"])
def test_it_holds_the_values_as_of_the_call(tmp_path, name):
    array, later = ours(0), towpath.Stream()
    towpath.fill(array, 1)
    towpath.save({"a": array}, tmp_path / name, non_blocking=True).wait()  # so that its pinned memory exists
    with stalled_write(array, 2):
        ticket = towpath.save({"a": array}, tmp_path / name, non_blocking=True)
        towpath.fill(array, 3, stream=later)
        assert is_held(later.native)
        assert not ticket.done()
    ticket.wait()
    assert holds(towpath.load(tmp_path / name)["a"], 2)
    assert holds(array, 3)
