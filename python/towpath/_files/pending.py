"""Saves that go on in the background. They run in turn, and the interpreter waits for them before it exits."""

import os
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import final


@final
class SaveTicket:
    """A save that has taken its snapshot, and is writing it."""

    def __init__(self, path: Path, size: int) -> None:
        self._path, self._size = path, size
        self._finished = threading.Event()
        self._error: BaseException | None = None
        self._is_reported = False

    def _raise(self) -> None:
        if self._error is not None:
            self._is_reported = True
            raise self._error

    def done(self) -> bool:
        """Whether the file is in place. Raises the error that the save ended in. Never blocks."""
        if not self._finished.is_set():
            return False
        self._raise()
        return True

    def wait(self) -> None:
        """Block until the file is in place, or raise the error that the save ended in."""
        self._finished.wait()
        self._raise()

    def __del__(self) -> None:
        if self._error is not None and not self._is_reported:
            warnings.warn(f"{self._path} was not saved: {self._error!r}", RuntimeWarning, stacklevel=1)


_pending: list[SaveTicket] = []
_lock = threading.Lock()


def _forget_in_child() -> None:
    global _lock
    _pending.clear()
    _lock = threading.Lock()


os.register_at_fork(after_in_child=_forget_in_child)


def wait_for(path: Path) -> None:
    """Wait for the saves to a file, or to any in a folder. Their errors are left for their tickets."""
    real = Path(os.path.realpath(path))
    for ticket in _pending.copy():
        if real in (ticket._path, ticket._path.parent):
            ticket._finished.wait()


def wait_for_room(size: int, budget: int) -> None:
    """Wait until a snapshot of `size` bytes fits beside the earlier ones."""
    while (earlier := _pending.copy()) and size + sum(ticket._size for ticket in earlier) > budget:
        earlier[0]._finished.wait()


def start(path: Path, size: int, finish: Callable[[], object]) -> SaveTicket:
    ticket = SaveTicket(Path(os.path.realpath(path)), size)
    work = [finish]

    def run(after: threading.Event | None) -> None:
        with _lock:
            if ticket not in _pending:  # The caller was interrupted as this thread started, and drops the save.
                return
        try:
            if after:
                after.wait()
            work.pop()()
        except BaseException as error:
            # The traceback would keep the snapshot's memory, and the ticket.
            ticket._error = error.with_traceback(None)
        with _lock:
            _pending.remove(ticket)
        ticket._finished.set()

    with _lock:
        after = _pending[-1]._finished if _pending else None
        threading.Thread(target=run, args=(after,), name="towpath.save", daemon=False).start()
        _pending.append(ticket)
    return ticket
