"""The script for spark-submit. Its arguments are those of `tilewave run`.

spark-submit --master yarn jobs/submit.py job.yaml --date 2025-01-31
"""

import runpy
import sys

sys.argv[1:1] = ["run", "--engine", "spark"]
runpy.run_module("tilewave", run_name="__main__")
