"""Encoders registered as SQL functions. Run it with python or spark-submit."""

from pyspark.sql import SparkSession

from tilewave import Cyclic, Hash, Tiles
from tilewave.udfs.spark import pandas_udf

spark = SparkSession.builder.getOrCreate()
spark.udf.register("ad_id", pandas_udf(Hash(columns="ad")))
spark.udf.register("price_tiles", pandas_udf(Tiles(columns="price", transform="log", tilings=4)))
spark.udf.register("time_of_day", pandas_udf(Cyclic(columns="shown", periods="day", zone="Europe/Paris")))

# On the way to a function in SQL, a BIGINT may be rounded and a TIMESTAMP loses its zone. Text loses nothing.
features = spark.sql("""
    SELECT ad_id(CAST(ad AS STRING)) AS ad,
           price_tiles(price) AS price,
           time_of_day(date_format(shown, "yyyy-MM-dd HH:mm:ss.SSSSSSXXX")) AS shown
    FROM VALUES (9007199254740993, 0.30, TIMESTAMP '2024-03-05 06:00:00Z'),
                (NULL, 19.99, TIMESTAMP '2024-07-05 22:30:00Z') AS clicks(ad, price, shown)
""")
features.show(truncate=40)
