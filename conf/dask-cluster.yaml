# A running `dask scheduler`. Its workers need Tilewave, and must see the same input and output paths.
engine: dask
address: tcp://127.0.0.1:8786
settings:
  distributed.comm.timeouts.connect: 30s
