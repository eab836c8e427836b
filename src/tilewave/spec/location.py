"""A path on a disk or in an object store."""

import os
import posixpath
import re
from dataclasses import dataclass
from typing import Any

from tilewave.errors import SpecError, StorageError, shorten

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://(.*)", re.DOTALL)
_ALIASES = {"s3a": "s3", "s3n": "s3"}


@dataclass(frozen=True)
class Location:
    """Holds no connection and no credential, so it can travel to workers and into manifests."""

    protocol: str
    path: str

    @classmethod
    def parse(cls, text: "str | os.PathLike[str]", base: "Location | None" = None) -> "Location":
        """A relative path starts at `base`, or else at the working folder."""
        text = os.fspath(text)
        if not text or "\0" in text:
            raise SpecError(f"{text!r} is not a path.")
        if match := _URL.fullmatch(text):
            protocol, rest = match[1].lower(), match[2]
            if protocol != "file":
                if re.match(r"[^/]*:.*@", rest) or re.search(r"\?[^/]*=", rest):
                    raise SpecError(
                        f"a {protocol}:// path holds credentials or a query, which would end up in logs "
                        "and manifests. Put credentials in the environment instead."
                    )
                return cls(_ALIASES.get(protocol, protocol), rest.rstrip("/"))
            text = rest
        text = os.path.expanduser(text)
        if base is None or os.path.isabs(text):
            return cls("file", os.path.abspath(text))
        return cls(base.protocol, posixpath.normpath(posixpath.join(base.path, text)))

    @property
    def is_local(self) -> bool:
        return self.protocol == "file"

    @property
    def fs(self) -> Any:
        import fsspec

        try:
            # Other runs change these folders, so a cached listing would lie.
            return fsspec.filesystem(self.protocol, use_listings_cache=False)
        except ImportError as error:
            remedy = 'Install Tilewave\'s "s3" extra.' if self.protocol == "s3" else str(error)
            raise SpecError(f"{self}: the package for {self.protocol}:// is missing. {remedy}") from None
        except ValueError:
            raise SpecError(f"{self}: {self.protocol}:// is not a file system that fsspec knows.") from None

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> "Location":
        return Location(self.protocol, posixpath.dirname(self.path))

    @property
    def url(self) -> str:
        return self.path if self.is_local else f"{self.protocol}://{self.path}"

    def __truediv__(self, name: str) -> "Location":
        return Location(self.protocol, posixpath.join(self.path, name))

    def __str__(self) -> str:
        return self.url.removeprefix(os.getcwd() + os.sep)

    def failure(self, action: str, error: BaseException) -> Exception:
        """The error to raise when the file system fails. Stores raise types of their own, not OSError."""
        if isinstance(error, SpecError | StorageError):
            return type(error)(str(error))
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        return StorageError(f"{self}: cannot {action}: {shorten(cause, 300)}")
