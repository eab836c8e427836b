"""Backslash escapes and long separators, rewritten as the plain CSV that parsers read. Lines stay lines."""

import re
from dataclasses import dataclass

BACKSLASH = "\\"
STAND_IN = "\x1f"
"""Takes the place of a separator of several characters."""
ESCAPE_ADVICE = (
    "Set `escape: '\\'` if a backslash escapes quotes and itself, as Spark writes by default, "
    "or `escape: '\"'` if it is ordinary text."
)


@dataclass(frozen=True)
class Dialect:
    separator: str
    """As the file has it."""
    quote: str
    escaped: bool = False

    @property
    def delimiter(self) -> str:
        """The one character between the fields of the plain text."""
        return self.separator if len(self.separator) == 1 else STAND_IN

    def plain(self, content: bytes, multiline: bool = True) -> bytes:
        if self.escaped and b"\\" in content:
            quote = self.quote.encode()

            def unescaped(field: re.Match[bytes]) -> bytes:
                parts = field[0].split(b"\\\\")
                return b"\\".join([part.replace(b"\\" + quote, quote * 2) for part in parts])

            content = self._quoted_fields(multiline).sub(unescaped, content)
        if self.delimiter != self.separator:
            content = content.replace(self.separator.encode(), STAND_IN.encode())
        return content

    def has_doubtful_backslash(self, content: bytes) -> bool:
        """Whether a quoted field reads well with and without escapes, but differently."""
        # Python finds one byte far faster than two.
        if b"\\" not in content or b"\\\\" not in content:
            return False
        fields = (field[1] for field in self._quoted_fields(True).finditer(content))
        return any(b"\\\\" in field and not self._is_unescaped(field) for field in fields)

    def rules_out_escapes(self, content: bytes) -> bool:
        """Whether backslashes are beyond doubt: they are read as escapes, or a field shows they are none."""
        if self.escaped or not self.quote:
            return True
        fields = self._quoted_fields(True).finditer(content) if b"\\" in content else ()
        return any(self._is_unescaped(field[1]) for field in fields)

    def _is_unescaped(self, field: bytes) -> bool:
        """Whether it has a quote or a backslash that no backslash escapes."""
        rest = field.replace(b"\\\\", b"").replace(b"\\" + self.quote.encode(), b"")
        return b"\\" in rest or self.quote.encode() in rest

    def _quoted_fields(self, multiline: bool) -> re.Pattern[bytes]:
        """A field that is still open at the end counts too, since the next block may finish it."""
        quote, separator = re.escape(self.quote), re.escape(self.separator)
        ordinary = rf"[^{quote}\\]" if multiline else rf"[^{quote}\\\n]"
        inside = rf"(?:{ordinary}++|\\[\s\S]|{quote}{quote})*+"
        return re.compile(rf"(?m)(?:^|(?<={separator})) *+{quote}({inside})(?:{quote}|\Z)".encode())
