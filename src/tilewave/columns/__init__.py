"""Columns as the kernels want them, so that the type which holds a value never changes a bit."""
