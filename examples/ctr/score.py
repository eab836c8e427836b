"""Score raw requests, one JSON object a line, with a saved wide-and-deep model.

echo '{"I1": 5, "C1": "68fd1e64"}' | python examples/ctr/score.py out/model.pt
"""

import argparse
import json
import sys

import torch
from network import load

from tilewave.ml import Batch
from tilewave.ml.torch import to_tensors


@torch.no_grad()
def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="the file that wide_and_deep.py saved")
    model, _ = load(parser.parse_args(arguments).model)
    for line in filter(str.strip, sys.stdin):
        batch = Batch.from_rows(model.pipeline, [json.loads(line)])
        print(model(to_tensors(batch)).sigmoid().item(), flush=True)


if __name__ == "__main__":
    main()
