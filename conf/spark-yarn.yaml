# NOT RUN: no test has had a YARN cluster. Start it on a gateway machine, with HADOOP_CONF_DIR set.
#   venv-pack -o environment.tar.gz
#   tilewave run job.yaml --conf conf/spark-yarn.yaml --date 2025-01-31
engine: spark
address: yarn
workers: 32   # executors times their cores
settings:
  spark.archives: environment.tar.gz#environment
  spark.pyspark.python: ./environment/bin/python
  spark.executor.instances: 8
  spark.executor.cores: 4
  # The work is done in Python, outside the JVM's heap. Allow 1 GB a core.
  spark.executor.memory: 1g
  spark.executor.memoryOverhead: 4g
  spark.log.level: WARN
