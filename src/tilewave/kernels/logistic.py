"""The logistic function and its loss, by series. libm's differ between machines, and are not vectorized."""

import numpy as np

from tilewave.kernels.compiler import Floats, f64, helper, kernel
from tilewave.kernels.memory import float_with_bits
from tilewave.kernels.values import log2_of_one_plus

_LN2 = 0.6931471805599453


@helper
def _odds_against(score: float) -> float:
    """`exp(-abs(score))`."""
    size = abs(score) if abs(score) < 700 else 700.0
    halvings = np.floor(size * 1.4426950408889634 + 0.5)
    rest, series = halvings * _LN2 - size, 1.0
    for term in range(13, 0, -1):
        series = 1.0 + series * rest * (1.0 / term)
    return f64(series * float_with_bits(1023 - np.int64(np.int32(halvings)) << 52))


@kernel
def to_probabilities(scores: Floats) -> None:
    for row in range(len(scores)):
        odds = _odds_against(scores[row])
        scores[row] = (odds if scores[row] < 0 else 1.0) / (1.0 + odds)


@kernel
def log_losses(scores: Floats, labels: Floats, weights: Floats, losses: Floats, slopes: Floats) -> None:
    """Each row's weighted loss, and its slope."""
    for row in range(len(scores)):
        slopes[row] = _odds_against(scores[row])
    for row in range(len(scores)):
        score, odds = scores[row], slopes[row]
        loss = log2_of_one_plus(odds) * _LN2 + (score if score > 0 else 0.0) - labels[row] * score
        losses[row] = weights[row] * loss
        slopes[row] = weights[row] * ((odds if score < 0 else 1.0) / (1.0 + odds) - labels[row])
