# tilewave run jobs/avazu.yaml --input train.csv.gz
pipeline: ../pipelines/avazu.yaml
input:
  path: ../data/avazu.csv
output:
  path: ../out/avazu
