"""Any categorical column as the bytes that are hashed, so that 7, 7.0 and "7" agree."""

import datetime
import decimal
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tilewave.columns.buffers import Texts, flags, from_numpy, is_list, null_mask, view, with_nulls
from tilewave.columns.digits import integer_digits
from tilewave.columns.mixed import is_mixed, mix, pieces
from tilewave.columns.refusal import refuse_where, wrong_type

# The white space that numbers and times may have around them.
SPACE = " \t\n\v\f\r"
NOT_ONE_VALUE = "is a list or an object, not one value."
_MAY_BE_LISTED = (str, bytes, bytearray, int, float, decimal.Decimal, np.number, np.bool_)
_NUMBER_LIKE = re.compile(r"-?[\d.]+|true|false")


def is_null_marker(value: object) -> bool:
    """pandas' NA and NaT, known by name so that pandas need not be loaded, and NumPy's NaT."""
    if isinstance(value, np.datetime64):
        return bool(np.isnat(value))
    return type(value).__name__ in ("NAType", "NaTType")


def category_of(value: object) -> bytes:
    """The bytes of one Python value, empty if it is missing. Raises TypeError."""
    if isinstance(value, str):
        return value.encode(errors="surrogatepass")
    if value is None:
        return b""
    # Tuples, since a union is built anew in every call.
    if isinstance(value, (bytes, bytearray)):
        return bytes(value)
    if isinstance(value, (bool, np.bool_)):
        return b"true" if value else b"false"
    if isinstance(value, (int, np.integer)) and not isinstance(value, np.timedelta64):
        return b"%d" % int(value)
    if isinstance(value, float | np.floating):
        number = float(value)
        return category_of(int(number) if number.is_integer() else decimal.Decimal(repr(number)))
    if isinstance(value, decimal.Decimal):
        if not value.is_finite():
            return b""
        digits = format(value, "f") if value else "0"
        return (digits.rstrip("0").rstrip(".") if "." in digits else digits).encode()
    if is_null_marker(value):
        return b""
    if isinstance(value, np.datetime64) and value.dtype == "datetime64[D]":
        return str(value).encode()
    if isinstance(value, datetime.date) and not isinstance(value, datetime.datetime):
        return value.isoformat().encode()
    raise TypeError(type(value).__name__)


def read_categories(array: pa.Array, column: str) -> pa.Array:
    """A binary array, in which null and empty are missing."""
    kind = array.type
    if is_mixed(kind):
        return mix([read_categories(each, column) for each in pieces(array)])
    if pa.types.is_string(kind) or pa.types.is_binary(kind):
        return array.view(pa.binary())
    if pa.types.is_fixed_size_binary(kind):
        return array.cast(pa.binary())
    if pa.types.is_integer(kind):
        array = integer_digits(array)
    elif pa.types.is_date(kind):
        array = array.cast(pa.date32(), safe=False)
    elif pa.types.is_floating(kind):
        array = _float_digits(array.cast(pa.float64()))
    elif pa.types.is_decimal(kind):
        array = _decimal_digits(array)
    elif is_list(kind):
        # In JSON, only some rows may be.
        refuse_where(~null_mask(array), column, array, NOT_ONE_VALUE)
        raise wrong_type(column, kind, "one category", "For a list, use `kind: hash` with `max_length`.")
    elif not (pa.types.is_boolean(kind) or pa.types.is_null(kind)):
        raise wrong_type(column, kind, "a category")
    return array.cast(pa.string()).view(pa.binary())


def has_value(texts: pa.Array) -> NDArray[np.bool_]:
    return np.diff(Texts.of_arrow(texts).offsets) > 0


def without_values(array: pa.Array, column: str, values: Sequence[str], trim: bool = False) -> pa.Array:
    """Null where it holds one of these. A number is spelled as a category, so "-999" finds it in any type."""
    kind = array.type
    if is_mixed(kind):
        return mix([without_values(each, column, values, trim) for each in pieces(array)])
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    may_match = (is_number or kind == pa.bool_()) and any(map(_NUMBER_LIKE.fullmatch, values))
    is_text = kind in (pa.string(), pa.binary()) or pa.types.is_fixed_size_binary(kind)
    if not (may_match or is_text):
        return array
    texts = read_categories(array, column)
    if trim:
        texts = pc.ascii_trim(texts.view(pa.string()), SPACE).view(pa.binary())
    return with_nulls(array, flags(pc.is_in(texts, Texts.of([each.encode() for each in values]).to_arrow())))


def value_dropper(values: Sequence[str], trim: bool) -> Callable[[Any], Any]:
    """`without_values` as a function of one Python value."""
    listed, around = {value.encode() for value in values}, SPACE.encode() * trim

    def kept(value: Any) -> Any:
        is_listed = isinstance(value, _MAY_BE_LISTED) and category_of(value).strip(around) in listed
        return None if is_listed else value

    return kept


def _float_digits(array: pa.Array) -> pa.Array:
    values = view(array, np.float64)
    missing = null_mask(array) | ~np.isfinite(values)
    values = np.where(missing, 0.0, values) + 0.0
    sizes = np.abs(values)
    if ((sizes < 2.0**63) & (values == np.floor(values))).all():
        return from_numpy(values.astype(np.int64), missing).cast(pa.string())
    text = from_numpy(values, missing).cast(pa.string())
    # Past 2**53 a float's shortest digits are not its exact integer.
    return _by_distinct_value(array) if _has_exponent(text) or sizes.max() >= 2.0**53 else text


def _decimal_digits(array: pa.Array) -> pa.Array:
    kind, text = array.type, array.cast(pa.string())
    if _has_exponent(text):
        return _by_distinct_value(array.cast(pa.decimal256(kind.precision, kind.scale)))
    return pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), ".") if kind.scale > 0 else text


def _has_exponent(text: pa.Array) -> bool:
    return bool(flags(pc.match_substring_regex(text, "[eE]")).any())


def _by_distinct_value(array: pa.Array) -> pa.Array:
    """The slow way, for the very large and very small numbers that Arrow spells differently."""
    encoded = array.dictionary_encode()
    distinct = Texts.of([category_of(value) for value in encoded.dictionary.to_pylist()])
    return distinct.to_arrow().view(pa.string()).take(encoded.indices)
