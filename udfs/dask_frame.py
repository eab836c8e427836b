"""A Dask frame, encoded lazily and written to Parquet: python udfs/dask_frame.py FOLDER"""

import sys

import dask.dataframe as dd
import pandas as pd

import tilewave
from tilewave import Fourier, Hash, Tiles

if len(sys.argv) != 2:
    sys.exit(__doc__)
folder = sys.argv[1]

ids = dd.from_pandas(pd.DataFrame({"id": range(1000)}), npartitions=2)
clicks = ids.assign(
    click=ids["id"] % 9 == 0, followers=ids["id"] ** 2, site="site" + (ids["id"] % 20).astype(str)
)
pipeline = tilewave.Pipeline(
    [
        Fourier(columns="followers", transform="log"),
        Tiles(columns="followers", transform="log"),
        Hash(columns="site"),
    ],
    label="click",
    keep=["id"],
)

# A lazy frame with the same partitions and index. It runs on threads, or on a `Client` if there is one.
print(tilewave.encode(clicks, pipeline).head(3))

manifest = tilewave.write(clicks, pipeline, folder, mode="overwrite")
print(f"{manifest['rows']['written']:,} rows with features {manifest['fingerprint']} are in {folder}")
