"""A spec, its fingerprint, and Arrow batches or Python rows in, features out."""

from tilewave.pipeline.layout import Feature
from tilewave.pipeline.pipeline import Pipeline

__all__ = ["Feature", "Pipeline"]
