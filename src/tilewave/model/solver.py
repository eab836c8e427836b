"""The one way in which a model is fitted: its loss, L-BFGS, and the search for the penalty."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from tilewave.kernels.compiler import Floats
from tilewave.kernels.logistic import log_losses

# The loss and its gradient at some coefficients, of which the last is the intercept.
Objective = Callable[[Floats], tuple[float, Floats]]
FIRST_STRENGTH = 0.01
_STRENGTH_STEP, _MOST_STRENGTH_STEPS, _LEVEL = 10**0.5, 12, 1e-5
_MOST_STEPS, _REMEMBERED_STEPS = 200, 10
_Fit = TypeVar("_Fit")


def predictions(scores: Floats, is_binary: bool) -> Floats:
    """Scores are logits if the label is binary, and else predictions of it."""
    return 0.5 + 0.5 * np.tanh(scores / 2) if is_binary else scores


def losses(scores: Floats, labels: Floats, is_binary: bool) -> Floats:
    """Log loss, or else half the squared error. Either has the slope `predictions - labels`."""
    if not is_binary:
        return (scores - labels) ** 2 / 2
    return np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores))) - labels * scores


def loss_and_slopes(scores: Floats, labels: Floats, weights: Floats, is_binary: bool) -> tuple[float, Floats]:
    """The weighted sum of `losses`, and its slope at each score."""
    if not is_binary:
        return float(weights @ losses(scores, labels, False)), weights * (scores - labels)
    own, slopes = np.empty(len(scores)), np.empty(len(scores))
    log_losses(*(np.require(each, float, ["C", "W"]) for each in (scores, labels, weights)), own, slopes)
    return float(own.sum()), slopes


def curvatures(scores: Floats, is_binary: bool) -> Floats:
    predicted = predictions(scores, is_binary)
    return np.maximum(predicted * (1 - predicted), 1e-9) if is_binary else np.ones(len(scores))


def constant_score(mean: float, is_binary: bool) -> float:
    return float(np.log(mean / (1 - mean))) if is_binary else mean


def penalized(objective: Objective, penalty: float) -> Objective:
    def apply(point: Floats) -> tuple[float, Floats]:
        loss, gradient = objective(point)
        return loss + penalty * float(point[:-1] @ point[:-1]) / 2, gradient + penalty * np.append(
            point[:-1], 0
        )

    return apply


def minimize(
    objective: Objective, point: Floats, inverse: Callable[[Floats], Floats], tolerance: float
) -> Floats:
    """Each call of `objective` may be a pass over all rows. `inverse` is near that of its Hessian.

    It ends when the last step and the next together lower the loss by less than this share.
    """
    (loss, gradient), history = (
        objective(point),
        deque[tuple[Floats, Floats, float]](maxlen=_REMEMBERED_STEPS),
    )
    scale, gain = 1.0, np.inf
    for _ in range(_MOST_STEPS):
        step, shares = -gradient, []
        for moved, change, product in reversed(history):
            shares.append(moved @ step / product)
            step -= shares[-1] * change
        step = scale * inverse(step)
        for moved, change, product in history:
            step += (shares.pop() - change @ step / product) * moved
        if not (slope := float(gradient @ step)) < -1e-14 * abs(loss) or gain - slope < tolerance * abs(loss):
            break
        size = 1.0
        while not (tried := objective(point + size * step))[0] <= loss + 1e-4 * size * slope:
            # To the lowest point of a parabola, but not too far.
            size *= np.nan_to_num(
                np.clip(-slope * size / (2 * (tried[0] - loss - slope * size)), 0.02, 0.5), nan=0.02
            )
            if size < 1e-12:
                return point
        moved, change, gain = size * step, tried[1] - gradient, loss - tried[0]
        if (product := float(moved @ change)) > 0:
            history.append((moved, change, product))
            scale = product / float(change @ inverse(change))
        point, (loss, gradient) = point + moved, tried
    return point


def best_fit(
    first: _Fit,
    refit: Callable[[_Fit, float], _Fit],
    loss: Callable[[_Fit], float],
    factors: Iterable[float] = (_STRENGTH_STEP, 1 / _STRENGTH_STEP),
) -> _Fit:
    """`refit` multiplies a setting, such as the inverse of the penalty, while the held-out `loss` falls."""
    best = first
    for factor in factors:
        tried = first
        for _ in range(_MOST_STRENGTH_STEPS):
            tried = refit(tried, factor)
            # A level stretch is crossed, since features of small weight do nothing at first.
            if loss(tried) > loss(best) * (1 + _LEVEL):
                break
            best = tried if loss(tried) < loss(best) * (1 - _LEVEL) else best
        if best is not first:
            break
    return best
