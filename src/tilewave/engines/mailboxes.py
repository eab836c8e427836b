"""A shuffle on one machine: a file of messages for each address. Dask's would first fill 2 GB of memory."""

import struct
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from tilewave.tasks.shuffle.messages import Message, in_order

# A message's numbers, and the length of its body.
_HEADER = struct.Struct("<5q")


class Mailboxes:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder, self._locks = folder, defaultdict[int, threading.Lock](threading.Lock)

    def send(self, messages: Iterable[Message]) -> None:
        for message in messages:
            with self._locks[message.to], open(f"{self._folder}/{message.to}", "ab") as file:
                file.writelines([_HEADER.pack(*message[:-1], len(message.body)), message.body])

    def receive(self, address: int) -> Iterator[Message]:
        """Call it once, after all messages are sent. It deletes their file."""
        if address not in self._locks:
            return iter(())
        # Into Arrow's pool, whose pages are used again.
        with pa.OSFile(str(path := self._folder / str(address))) as file:
            content, messages = memoryview(file.read_buffer()), []
        path.unlink()
        while content:
            *numbers, size = _HEADER.unpack_from(content)
            messages.append(Message._make([*numbers, content[_HEADER.size :][:size]]))
            content = content[_HEADER.size + size :]
        return in_order(messages)
