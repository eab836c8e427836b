# A running Spark Connect server. Its executors need Tilewave.
engine: spark
address: sc://127.0.0.1:15002
workers: 8   # the cluster's cores, which a Connect client cannot ask for
