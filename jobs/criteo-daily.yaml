# For a scheduler: tilewave run jobs/criteo-daily.yaml --date 2025-01-31 --json
pipeline: ../pipelines/criteo.yaml
input:
  path: ../data/logs/{date}/*.tsv*
output:
  path: ../out/criteo-daily/dt={date}
  mode: update
max_bad_rows: 100
