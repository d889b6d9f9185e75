"""The exception for each of the library's statuses."""

import re
from typing import NoReturn


class Error(RuntimeError):
    """A failure that is no fault of an argument. `status` is the C status in lower case, such as "deadlock"."""

    def __init__(self, message: str, status: str = "driver") -> None:
        super().__init__(message)
        self.status = status


class AxisError(ValueError, IndexError):
    """An axis that the array does not have. Like NumPy's, it is both kinds of error."""


_FILE = 15
_BUILT_IN: dict[int, type[Exception]] = {2: ValueError, 3: IndexError, 4: MemoryError, 14: TypeError}
_NAMES = {
    1: "busy",
    5: "deadlock",
    6: "unreachable",
    7: "unavailable",
    8: "unsupported",
    9: "capture",
    10: "driver",
    11: "device_fault",
    12: "closed",
    13: "interrupted",
}


def raise_status(status: int, message: str) -> NoReturn:
    if status == _FILE:
        cause = re.fullmatch(r"(.*) \(errno (\d+)\)", message)
        raise OSError(int(cause[2]), cause[1]) if cause else OSError(message)
    if status in _BUILT_IN:
        raise _BUILT_IN[status](message)
    raise Error(message, _NAMES[status])


def blame_pair(error: BaseException, place: int) -> None:
    if len(error.args) == 1 and isinstance(error.args[0], str):
        error.args = (f"pairs[{place}]: {error.args[0]}",)


def blamed_pair(error: BaseException) -> tuple[int, str] | None:
    """The place of the pair that an error names, and the rest of its message."""
    match = re.match(r"pairs\[(\d+)\]: (.*)", str(error), re.DOTALL)
    return (int(match[1]), match[2]) if match else None
