"""Arrays in, arrays out. The order of every operation here is part of the format: see docs/encoding.md.

Input is column-major, `(columns, rows)`. Kernels write straight into the row-major output, from `start` on.
Hot loops index with unsigned integers, which spares numba's check for negatives and lets them vectorize.
"""
