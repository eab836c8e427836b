"""A histogram as inline SVG. It holds numbers only, and takes its colours from the page."""

import math
from collections.abc import Callable, Iterator

from tilewave.insight.drift import Histograms
from tilewave.insight.numerals import moment, number, percent
from tilewave.kernels.counting import rank_of

_WIDTH, _HEIGHT, _AXIS = 300, 84, 18
_CHARACTER_WIDTH = 6.4


def histogram_svg(data: Histograms, is_time: bool) -> str:
    """Bars for the first counts, and an outline for the second. Heights are shares of the values."""
    span = data.high - data.low

    def label(value: float) -> str:
        return moment(round(value)).removesuffix(":00") if is_time else number(value, span)

    shares = [counts / max(1, counts.sum()) for counts in data.counts]
    top, step = max(each.max() for each in shares), _WIDTH / len(shares[0])
    # A value that occurs at all stays visible.
    heights = [[max(1.0, share / top * (_HEIGHT - 2)) if share else 0.0 for share in each] for each in shares]
    bounds = [data.low, *data.edges[1:-1], data.high]
    marks = [
        f'<rect x="{index * step + 0.4:.1f}" y="{_HEIGHT - height:.1f}" width="{step - 0.8:.1f}" '
        f'height="{height:.1f}"><title>{label(bounds[index])} to {label(bounds[index + 1])}: '
        f"{percent(shares[0][index]).replace('<', '&lt;')}</title></rect>"
        for index, height in enumerate(heights[0])
        if height
    ]
    for other in heights[1:]:
        outline = "".join(f"V{_HEIGHT - height:.1f}h{step:.2f}" for height in other)
        marks.append(f'<path class="other" d="M0 {_HEIGHT}{outline}V{_HEIGHT}"/>')
    marks.append(f'<path class="axis" d="M0 {_HEIGHT + 0.5}h{_WIDTH}"/>')
    marks += _ticks(data, label)
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT + _AXIS}">{"".join(marks)}</svg>'


def _ticks(data: Histograms, label: Callable[[float], str]) -> Iterator[str]:
    """The two ends, and the round values that fit between them."""
    y, low, high = _HEIGHT + _AXIS - 3, label(data.low), label(data.high)
    if data.low == data.high:
        yield f'<text x="{_WIDTH / 2}" y="{y}" text-anchor="middle">{low}</text>'
        return
    yield f'<text y="{y}">{low}</text><text x="{_WIDTH}" y="{y}" text-anchor="end">{high}</text>'
    taken = [(0.0, len(low) * _CHARACTER_WIDTH), (_WIDTH - len(high) * _CHARACTER_WIDTH, float(_WIDTH))]
    first, last = rank_of(data.edges[0]), rank_of(data.edges[-1])
    for value in _round_values(data.low, data.high):
        x = _WIDTH * (rank_of(value) - first) / max(1, last - first)
        reach = len(label(value)) * _CHARACTER_WIDTH / 2
        if all(x + reach + 14 < start or x - reach - 14 > end for start, end in taken):
            taken.append((x - reach, x + reach))
            yield (
                f'<path class="axis" d="M{x:.1f} {_HEIGHT}v4"/>'
                f'<text x="{x:.1f}" y="{y}" text-anchor="middle">{label(value)}</text>'
            )


def _round_values(low: float, high: float) -> list[float]:
    powers = [0.0, *(sign * 10.0**power for power in range(13) for sign in (1, -1))]
    inside = [value for value in powers if low < value < high]
    if len(inside) > 1 or not 1e-300 < high - low < 1e15:
        return inside
    unit = 10.0 ** math.floor(math.log10((high - low) / 3))
    multiples = range(math.ceil(low / unit), math.floor(high / unit) + 1)
    return inside + [unit * each for each in sorted(multiples, key=lambda n: (n % 10 > 0, n % 5 > 0, n % 2))]
