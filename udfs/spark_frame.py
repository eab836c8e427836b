"""A whole Spark frame, encoded in one pass and written to Parquet: python udfs/spark_frame.py FOLDER"""

import sys

from pyspark.sql import SparkSession

import tilewave
from tilewave import Fourier, Hash, Tiles

if len(sys.argv) != 2:
    sys.exit(__doc__)
folder = sys.argv[1]

spark = SparkSession.builder.getOrCreate()
clicks = spark.range(1000, numPartitions=2).selectExpr(
    "id", "id % 9 = 0 AS click", "id * id AS followers", "concat('site', id % 20) AS site"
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

# A lazy frame, for more work in Spark.
tilewave.encode(clicks, pipeline).show(3, truncate=40)

# For files, this beats `encode(...).write.parquet(...)`: the features never go back through the JVM.
manifest = tilewave.write(clicks, pipeline, folder, mode="overwrite")
print(f"{manifest['rows']['written']:,} rows with features {manifest['fingerprint']} are in {folder}")
