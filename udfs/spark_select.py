"""Encoders as pandas UDFs in `select`. Run it with python or spark-submit."""

from pyspark.sql import SparkSession, functions

from tilewave import Axis, Cross, Fourier, Hash
from tilewave.udfs.spark import pandas_udf

spark = SparkSession.builder.getOrCreate()
clicks = spark.createDataFrame(
    [(2**53 + 1, 120, 8, 48.86, 2.35), (7, 45_000, 3, 48.85, 2.29), (None, None, 0, 40.71, -74.01)],
    "ad bigint, followers int, following int, lat double, lon double",
)

# An encoder's column names set the feature's name and salt. The call says which values go in.
ad = pandas_udf(Hash(columns="ad"))
count = pandas_udf(Fourier(columns="count", transform="log", exponents=[0, 2]))
place = pandas_udf(Cross(name="place", of=[Axis(column="lat", width=0.5), Axis(column="lon", width=0.5)]))

features = clicks.select(
    ad("ad"),
    count("followers").alias("followers"),
    count(functions.col("followers") + functions.col("following")).alias("contacts"),
    place("lat", "lon"),
)
features.show(truncate=40)
