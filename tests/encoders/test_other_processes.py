"""What only a fresh interpreter can show."""

import json
import os
import subprocess
import sys

from support.contract import whole_spec
from support.many_rows import MANY_ROWS, digest

import tilewave

DIGEST = """
import tilewave
from support.contract import whole_spec
from support.many_rows import MANY_ROWS, digest
print(digest(tilewave.encode(MANY_ROWS, tilewave.Pipeline.from_dict(whole_spec("packed")))))
"""
LOADED = """
import json, sys
import tilewave
heavy = {"pyspark", "dask", "distributed", "pandas", "polars", "torch", "sklearn"}
print(sorted((heavy | {"numba", "pyarrow"}) & set(sys.modules)))
pinned = json.load(open(sys.argv[1], encoding="utf-8"))
for vector in pinned["vectors"]:
    pipeline = tilewave.Pipeline.from_dict(vector["pipeline"])
    [pipeline.encode_row(row) for row in pinned["rows"]]
    pipeline.encode_rows(pinned["rows"])
tilewave.Pipeline.from_file(sys.argv[2]).encode_row({})
print(sorted(heavy & set(sys.modules)))
"""


def python(script, *arguments, **environment):
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_generic_cpu_and_another_locale_give_the_same_bits(root, tmp_path):
    here = digest(tilewave.encode(MANY_ROWS, tilewave.Pipeline.from_dict(whole_spec("packed"))))
    assert [here] == python(
        DIGEST,
        PYTHONPATH=str(root / "tests"),
        NUMBA_CPU_NAME="generic",
        NUMBA_CACHE_DIR=str(tmp_path),
        ARROW_USER_SIMD_LEVEL="NONE",
        PYTHONHASHSEED="1",
        TZ="Asia/Tokyo",
        LC_ALL="C",
    )


def test_importing_and_encoding_rows_load_no_engine(root, tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps(whole_spec("packed")))
    assert python(LOADED, root / "tests/encoders/vectors.json", tmp_path / "spec.json") == ["[]", "[]"]
