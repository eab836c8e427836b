"""Keeping a share's examples in a temporary file, since making them costs as much as several passes."""

import contextlib
import pickle
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, TypeVar

_Item = TypeVar("_Item")
_MOST_BYTES = 8 << 30


def room() -> int:
    """What all spools together may take."""
    return min(_MOST_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 4)


class Spool:
    """The file has no name, so a kill leaves nothing. A copy in another process keeps nothing."""

    def __init__(self, has_room: bool = False) -> None:
        self._has_room, self._items = has_room, 0
        self._file: IO[bytes] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Spool, ()

    def items(self, make: Callable[[], Iterable[_Item]]) -> Iterator[_Item]:
        """Those of `make`, which is called only if they are not kept."""
        if self._file and self._items:
            self._file.seek(0)
            for _ in range(self._items):
                yield pickle.load(self._file)
            return
        if self._file:
            # The first pass was cut short.
            self.close()
        count = 0
        for item in make():
            self._write(item)
            count += 1
            yield item
        self._items, self._has_room = count, False

    def _write(self, item: object) -> None:
        if not self._has_room:
            return
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            pickle.dump(item, self._file, protocol=5)
            self._file.flush()
        except OSError:
            # A full disk only costs time.
            self.close()

    def close(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()
        self._file, self._has_room = None, False
