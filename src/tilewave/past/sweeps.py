"""Kernels over cells that are sorted by key and time. Those that add return False on overflow."""

from tilewave.kernels.compiler import Ids, Integers, helper, i64, kernel, overflow, u64


@helper
def _is_before(keys: Integers, times: Integers, at: int, key: int, time: int) -> bool:
    return bool(keys[u64(at)] < key or (keys[u64(at)] == key and times[u64(at)] < time))


@helper
def _seek(keys: Integers, times: Integers, near: int, key: int, time: int) -> int:
    """How many cells lie before this key and time. It is fastest if that is a little more than `near`."""
    low, high = i64(0), near - 1
    if near == 0 or _is_before(keys, times, near - 1, key, time):
        low, high, stride = near, near, 1
        while high < len(keys) and _is_before(keys, times, high, key, time):
            low, high, stride = high + 1, high + stride, stride * 4
        high = high if high < len(keys) else len(keys)
    while low < high:
        middle = (low + high) >> 1
        if _is_before(keys, times, middle, key, time):
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def seek_all(keys: Integers, times: Integers, row_keys: Integers, row_times: Integers, out: Integers) -> None:
    at = i64(0)
    for row in range(len(out)):
        out[row] = at = _seek(keys, times, at, row_keys[row], row_times[row])


@kernel
def number_runs(order: Integers, keys: Integers, times: Integers, places: Ids, out: Integers) -> int:
    """Fills the two rows of `out` with each distinct key and time, in this order. Returns their number."""
    count = key = time = 0
    for at in range(len(order)):
        row = u64(order[at])
        count += (keys[row] != key) | (times[row] != time) | (at == 0)
        key, time = keys[row], times[row]
        out[0, u64(count - 1)], out[1, u64(count - 1)], places[row] = key, time, count - 1
    return count


@kernel
def number_steps(
    keys: Integers, times: Integers, delay: int, step: int, rows: Integers, places: Ids, out: Integers
) -> int:
    """As `number_runs`, but a run is the sorted rows of one key whose windows end at the same time."""
    count = key = after = 0
    for at in range(len(keys)):
        if at == 0 or keys[at] != key or times[at] >= after:
            key, after = keys[at], times[at] - (times[at] - delay) % step + step
            out[0, u64(count)], out[1, u64(count)] = key, times[at]
            count += 1
        places[u64(rows[at])] = count - 1
    return count


@kernel
def add_at(places: Ids, values: Integers, totals: Integers) -> bool:
    """A place of -1 adds to nothing."""
    signs = 0
    for row in range(len(places)):
        if places[row] >= 0:
            signs |= overflow(totals[u64(places[row])], values[row])
            totals[u64(places[row])] += values[row]
    return signs >= 0


@kernel
def add_runs(keys: Integers, times: Integers, values: Integers, out: Integers) -> int:
    """Fills the three rows of `out` with a cell for each key and time. Returns their number, or -1."""
    count = signs = total = 0
    for at in range(len(keys)):
        signs |= overflow(total, values[at])
        total += values[at]
        out[0, u64(count)], out[1, u64(count)], out[2, u64(count)] = keys[at], times[at], total
        after = u64(at + 1 if at + 1 < len(keys) else at)
        is_last = (keys[after] != keys[at]) | (times[after] != times[at]) | (at + 1 == len(keys))
        # A total of 0 needs no cell.
        count += is_last & (total != 0)
        total = 0 if is_last else total
    return count if signs >= 0 else -1


@kernel
def add_windows(
    keys: Integers,
    times: Integers,
    values: Integers,
    row_keys: Integers,
    ends: Integers,
    window: int,
    totals: Integers,
) -> bool:
    """Adds to each row's total the cells of its key in `[end - window, end)`."""
    first = after = total = signs = i64(0)
    for row in range(len(totals)):
        key, end = row_keys[row], ends[row]
        if row == 0 or key != row_keys[u64(row - 1)] or not 0 <= end - ends[u64(row - 1)] < window:
            first = after = _seek(keys, times, after, key, end - window)
            total = 0
        while first < after and times[u64(first)] < end - window:
            signs |= overflow(total, -values[u64(first)])
            total -= values[u64(first)]
            first += 1
        while after < len(keys) and keys[u64(after)] == key and times[u64(after)] < end:
            signs |= overflow(total, values[u64(after)])
            total += values[u64(after)]
            after += 1
        signs |= overflow(totals[row], total)
        totals[row] += total
    return signs >= 0
