"""Sorting keys and times. Logs repeat both, so the distinct values are sorted and the others counted."""

import secrets

import numpy as np

from tilewave.kernels.compiler import Ids, Integers, helper, kernel, u64

# It changes no result. Drawn at random, so that no log can crowd its keys into one part of the table.
_MULTIPLIER = np.uint64(secrets.randbits(64) | 1)


def stable_order(values: Integers, earlier: Integers | None = None) -> Integers:
    """As a stable `argsort`. Equal values keep the `earlier` order, if there is one."""
    rows, values = len(values), np.require(values, np.int64, ["C", "W"])
    table, distinct = np.zeros(2 << rows.bit_length(), np.int32), np.empty(rows + 1, np.int64)
    shift, counts, codes = 63 - rows.bit_length(), np.zeros(rows + 1, np.int32), np.empty(rows, np.int32)
    found = _count(values, table, distinct, _MULTIPLIER, shift, counts, codes)
    _to_starts(np.sort(distinct[1 : found + 1]), table, distinct, _MULTIPLIER, shift, counts)
    _place(np.arange(rows) if earlier is None else earlier, codes, counts, order := np.empty(rows, np.int64))
    return order


@helper
def _slot(value: int, table: Ids, distinct: Integers, multiplier: int, shift: int) -> int:
    """Where the table has the value's code, or 0 if it has none yet."""
    slot = u64(value) * multiplier
    # Folded, since a plain product lays evenly spaced times in clusters under some multipliers.
    slot = (slot ^ slot >> u64(32)) * multiplier >> u64(shift)
    while table[slot] and distinct[u64(table[slot])] != value:
        slot = (slot + u64(1)) & u64(len(table) - 1)
    return slot


@kernel
def _count(
    values: Integers, table: Ids, distinct: Integers, multiplier: int, shift: int, counts: Ids, codes: Ids
) -> int:
    """Gives each distinct value a code from 1, and returns how many there are."""
    found = 0
    for row in range(len(values)):
        slot = _slot(values[row], table, distinct, multiplier, shift)
        if not table[slot]:
            found += 1
            table[slot], distinct[u64(found)] = found, values[row]
        codes[row] = table[slot]
        counts[u64(table[slot])] += 1
    return found


@kernel
def _to_starts(
    in_order: Integers, table: Ids, distinct: Integers, multiplier: int, shift: int, counts: Ids
) -> None:
    start = 0
    for at in range(len(in_order)):
        code = u64(table[_slot(in_order[at], table, distinct, multiplier, shift)])
        counts[code], start = start, start + counts[code]


@kernel
def _place(earlier: Integers, codes: Ids, starts: Ids, order: Integers) -> None:
    for at in range(len(earlier)):
        code = u64(codes[u64(earlier[at])])
        order[u64(starts[code])] = earlier[at]
        starts[code] += 1
