"""The few file operations that publishing needs, alike on a disk and in an object store."""

import contextlib
import errno
import os
import posixpath
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tilewave.errors import TilewaveError
from tilewave.spec.location import Location


@contextlib.contextmanager
def doing(action: str, location: Location) -> Iterator[None]:
    """Report any failure of the file system as a StorageError."""
    try:
        yield
    except TilewaveError:
        raise
    except Exception as error:
        raise location.failure(action, error) from error


def entries(folder: Location) -> dict[str, dict[str, Any]]:
    """What a folder holds, by name. Empty if there is no such folder."""
    with doing("list", folder):
        try:
            listed = folder.fs.ls(folder.path, detail=True)
        except (FileNotFoundError, NotADirectoryError):
            return {}
    paths = ((info["name"].rstrip("/"), info) for info in listed)
    return {posixpath.basename(path): info for path, info in paths if path != folder.path}


def exists(location: Location) -> bool:
    with doing("look", location):
        try:
            # Not fsspec's `exists`, which reports a store that is down as a file that is absent.
            location.fs.info(location.path)
        except (FileNotFoundError, NotADirectoryError):
            return False
    return True


def read_bytes(location: Location) -> bytes | None:
    with doing("read", location):
        try:
            return bytes(location.fs.cat_file(location.path))
        except (FileNotFoundError, NotADirectoryError):
            return None


def write_whole(location: Location, content: bytes, scratch: Location) -> None:
    """Readers see all of the content or none. On a disk it passes through the folder `scratch`."""
    with doing("write", location):
        if not location.is_local:
            location.fs.pipe_file(location.path, content)
            return
        temporary = Path(scratch.path, f"{uuid.uuid4().hex}.tmp")
        try:
            temporary.write_bytes(content)
            temporary.replace(location.path)
        except BaseException:
            with contextlib.suppress(OSError):
                temporary.unlink()
            raise


def flush_to_disk(location: Location) -> None:
    if location.is_local:
        with doing("flush", location):
            descriptor = os.open(location.path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            except OSError as error:
                # Some network file systems cannot flush a folder.
                if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                    raise
            finally:
                os.close(descriptor)


def move(source: Location, target: Location) -> None:
    with doing("move a file here", target):
        if source.is_local:
            os.replace(source.path, target.path)
        else:
            source.fs.cp_file(source.path, target.path)
            source.fs.rm_file(source.path)


def remove(location: Location) -> None:
    with doing("remove", location), contextlib.suppress(FileNotFoundError):
        location.fs.rm_file(location.path)


def remove_tree(folder: Location) -> None:
    """File by file, since fsspec's recursive removal would read brackets in a path as a pattern."""
    for name, info in entries(folder).items():
        (remove_tree if is_folder(info) else remove)(folder / name)
    remove_if_empty(folder)


def is_folder(info: dict[str, Any]) -> bool:
    """Not a link to one, whose files are someone else's."""
    return info["type"] == "directory" and not info.get("islink")


def make_folder(folder: Location) -> None:
    # Object stores have no folders, and fsspec would create the bucket.
    if folder.is_local:
        with doing("create the folder", folder):
            os.makedirs(folder.path, exist_ok=True)


def remove_if_empty(folder: Location) -> None:
    if folder.is_local:
        with contextlib.suppress(OSError):
            os.rmdir(folder.path)
