"""Replaces files whole or not at all."""

import os
import secrets
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_FLUSH_SECONDS = 0.05


class Replacement:
    """New files, which lie hidden beside their places until they are committed. The last one commits the whole."""

    def __init__(self, sync: bool) -> None:
        self._sync = sync
        self._files: list[tuple[BinaryIO, Path]] = []
        self.outdated: list[Path] = []  # files to remove afterwards

    def create(self, path: Path) -> BinaryIO:
        target = Path(os.path.realpath(path))
        if target.exists() and not target.is_file():
            raise ValueError(f"{path} exists, and is not a regular file")
        try:
            file = target.with_name(f".{target.name[:60]}.{secrets.token_hex(4)}.tmp").open("xb+")
        except OSError as error:
            error.filename = os.fspath(path)
            raise
        self._files.append((file, target))
        with suppress(FileNotFoundError):
            shutil.copymode(target, file.name)
        return file

    @contextmanager
    def flushing(self) -> Iterator[None]:
        """Keeps the disk at work while the files are being written, so that little is left for the commit."""
        written, flushing = threading.Event(), threading.Lock()
        errors: list[OSError | ValueError] = []

        def flush() -> None:
            while not written.wait(_FLUSH_SECONDS) and not errors:
                with flushing:
                    if written.is_set():
                        return
                    try:
                        for file, _ in self._files:
                            os.fdatasync(file.fileno())
                    except (OSError, ValueError) as error:  # the latter if the files were discarded meanwhile
                        errors.append(error)

        if self._sync:
            with suppress(RuntimeError):  # No thread can start while the interpreter exits.
                threading.Thread(target=flush, name="towpath.flush", daemon=True).start()
        try:
            yield
        finally:
            written.set()
        # The kernel tells of a failed write only once, so the commit's own flush would succeed.
        with flushing:
            if errors:
                raise errors[0]

    def _sync_folder(self) -> None:
        if self._sync:
            folder = os.open(self._files[-1][1].parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def commit(self) -> None:
        for file, _ in self._files:
            file.flush()
            if self._sync:
                os.fsync(file.fileno())
            file.close()
        *shards, (last, place) = self._files
        for file, target in shards:
            Path(file.name).replace(target)
        if shards:
            self._sync_folder()
        Path(last.name).replace(place)
        self._sync_folder()
        for path in self.outdated:
            path.unlink(missing_ok=True)

    def discard(self) -> None:
        for file, _ in self._files:
            with suppress(OSError):  # closing flushes, which fails again on a full disk
                file.close()
            Path(file.name).unlink(missing_ok=True)
