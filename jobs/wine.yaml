# tilewave run jobs/wine.yaml --input winequality-white.csv
pipeline: ../pipelines/wine.yaml
input:
  path: ../data/winequality-red.csv
  separator: ";"
output:
  path: ../out/wine
