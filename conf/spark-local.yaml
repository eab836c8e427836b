# One JVM on this machine. Rows of files never pass through it, so it needs little memory.
engine: spark
workers: 2
settings:
  spark.driver.memory: 1g
