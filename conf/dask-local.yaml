# Threads on this machine. Without `workers`, there is one per core.
engine: dask
workers: 2
