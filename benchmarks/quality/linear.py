"""Logistic regression with an L2 penalty, by Newton steps and conjugate gradients."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit

from benchmarks.quality.design import Design

# The inverse of the penalty, as scikit-learn's C.
STRENGTHS = 10 ** np.arange(-4, 4.1, 0.5)


class Linear(NamedTuple):
    weights: np.ndarray
    bias: float

    def logits(self, design: Design) -> np.ndarray:
        return design.times(self.weights) + self.bias


def log_loss(labels: np.ndarray, logits: np.ndarray) -> float:
    return float(np.mean(np.logaddexp(0, logits) - labels * logits))


def fit(design: Design, labels: np.ndarray, strength: float, start: Linear | None = None) -> Linear:
    """Stops once a step gains under 1e-5 of log loss per row."""
    model = start or Linear(np.zeros(design.values.shape[1]), 0.0)
    logits = model.logits(design)

    def objective(weights: np.ndarray, logits: np.ndarray) -> float:
        return log_loss(labels, logits) + weights @ weights / (2 * strength * len(labels))

    while True:
        step = _newton_step(design, labels, strength, model.weights, logits)
        change, before, size = step.logits(design), objective(model.weights, logits), 1.0
        while (after := objective(model.weights + size * step.weights, logits + size * change)) > before:
            size /= 2
        model = Linear(model.weights + size * step.weights, model.bias + size * step.bias)
        logits = logits + size * change
        if not before - after >= 1e-5:
            return model


def _newton_step(
    design: Design, labels: np.ndarray, strength: float, weights: np.ndarray, logits: np.ndarray
) -> Linear:
    chances = expit(logits)
    errors, curvature = chances - labels, chances * (1 - chances)
    # Centring takes the bias out of the system, and with it the worst of the conditioning.
    mean = design.transposed_times(curvature) / curvature.sum()
    gradient = design.transposed_times(errors) - mean * errors.sum() + weights / strength

    def hessian_times(vector: np.ndarray) -> np.ndarray:
        return design.transposed_times(curvature * (design.times(vector) - mean @ vector)) + vector / strength

    hessian = LinearOperator((len(weights), len(weights)), hessian_times, dtype=np.float64)
    step = cg(hessian, -gradient, rtol=0.05)[0]
    return Linear(step, -errors.sum() / curvature.sum() - mean @ step)
