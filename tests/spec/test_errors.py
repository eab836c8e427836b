"""A wrong spec is refused with its file, its key and the remedy."""

import pyarrow as pa
import pytest

import tilewave
from tilewave import Cross, Fourier, Hash, Pipeline, SpecError, Tiles

AXES = "of: [{column: a, categorical: true}, {column: b, categorical: true}]"
ENTRIES = [
    ("kind: tile, columns: x", "kind", 'Did you mean "tiles"?'),
    ("columns: x", "kind", "Add one such as `kind: fourier`"),
    ("kind: tiles", "columns", "required"),
    ("kind: tiles, column: x", "column", 'Did you mean "columns"?'),
    ("kind: tiles, columns: []", "columns", "at least 1"),
    ("kind: tiles, columns: [x, x]", "columns", "Remove one"),
    ("kind: tiles, columns: x, width: 0", "width", "greater than 0"),
    ("kind: tiles, columns: x, width: nan", "width", "finite number"),
    ("kind: tiles, columns: x, width: wide", "width", "got 'wide'"),
    ("kind: tiles, columns: x, tilings: 2.5", "tilings", "integer"),
    ("kind: tiles, columns: x, tilings: 1025", "tilings", "1024"),
    ("kind: tiles, columns: x, size: 100", "size", "Use 104"),
    ("kind: tiles, columns: x, size: 8", "size", "Use 16"),
    ("kind: tiles, columns: x, transform: sqrt", "transform", "'none' or 'log'"),
    ("kind: tiles, columns: x, unit: 2", "unit", "only `transform: log`"),
    ("kind: tiles, columns: x, period: 24, width: 5", "width", "such as 4.8"),
    ("kind: tiles, columns: x, period: 24, transform: log", "period", "Remove one"),
    ("kind: tiles, columns: x, weight: 0", "weight", "from 1e-30"),
    ("kind: tiles, columns: x, name: {column}", "name", "Put quotes"),
    ("kind: tiles, columns: [x, y], name: both", "name", '"{column}_fine"'),
    ("kind: fourier, columns: x, scales: [1], base: 2", "scales", "either"),
    ("kind: fourier, columns: x, scales: [1, -2]", "scales[1]", "greater than 0"),
    ("kind: fourier, columns: x, base: 1", "base", "Make them differ"),
    ("kind: fourier, columns: x, exponents: [5000]", "exponents", "1e300"),
    ("kind: hash, columns: x, size: 1", "size", "2"),
    ("kind: hash, columns: x, transform: log", "transform", "unknown key"),
    ("kind: hash, columns: x, delimiter: ','", "max_length", "Add one"),
    ("kind: cross, of: [{column: a}]", "of", "at least 2"),
    ("kind: cross, of: [a, b]", "of[0]", "{column: a, categorical: true}"),
    ("kind: cross, of: [{column: a}, {column: b, widht: 2}]", "of[1].widht", '"width"'),
    ("kind: cross, of: [{column: a}, {column: b, categorical: true, width: 2}]", "of[1].width", "Remove"),
    (f"kind: cross, {AXES}, tilings: 4", "tilings", "one tiling"),
    ("kind: buckets, columns: x", "range", "`range` and `buckets`, or `boundaries`"),
    ("kind: buckets, columns: x, range: [0, 1]", "buckets", "`range` and `buckets`"),
    ("kind: buckets, columns: x, range: [5, 1], buckets: 2", "range", "[lowest, highest]"),
    ("kind: buckets, columns: x, range: [0, 1], buckets: 2, spacing: log", "range", "above 0"),
    ("kind: buckets, columns: x, boundaries: [2, 1]", "boundaries", "Sort them"),
    ("kind: buckets, columns: x, boundaries: [1], tilings: 2", "tilings", "Add one"),
    ("kind: cyclic, columns: x, zone: Europe/Pariss", "zone", '"Europe/Paris"'),
    ("kind: cyclic, columns: x, periods: [month]", "periods[0]", "'day', 'week' or 'year'"),
    ("kind: cyclic, columns: x, format: YYMMDDHH", "format", '"%y%m%d%H"'),
    ("kind: cyclic, columns: x, format: '%Y-%M-%d %H:%M'", "format", "%m is the month"),
    ("kind: cyclic, columns: x, format: '%I:%M'", "format", "%I and %p go together"),
    ("kind: cyclic, columns: x, format: iso, epoch: s", "epoch", "Keep one"),
    ("kind: numeric, columns: x, since: {epoch: s}", "since.column", "required"),
    ("kind: positional, columns: x, dimensions: 7", "dimensions", "multiple of 2"),
    ("kind: random_fourier, columns: [x, y], sigma: [1, 2, 3]", "sigma", "each of the 2 columns"),
    # Limits: each of these would take minutes or gigabytes if it were tried.
    ("kind: hash, columns: x, size: 2147483648", "size", "2147483647"),
    ("kind: hash, columns: [x, y], size: 2000000000", "size", "int32"),
    ("kind: hash, columns: x, max_length: 1000000", "max_length", "65536"),
    ("kind: buckets, columns: x, range: [0, 1], buckets: 1000000000", "buckets", "262,144"),
    ("kind: random_fourier, columns: x, frequencies: 1000000000", "frequencies", "131,072"),
    (f"kind: fourier, columns: x, exponents: {[n / 7 for n in range(1025)]}", "exponents", "1,024"),
]
HASH = "features: [{kind: hash, columns: x}]"
FILES = [
    ("", "features", "required"),
    ("features: []", "features", "at least 1"),
    ("features:\n  kind: hash", "features", "expected a list"),
    ("features: [hash]", "features[0]", "expected keys with values"),
    (f"{HASH}\nlable: y", "lable", 'Did you mean "label"?'),
    (f"{HASH}\nlayout: wide", "layout", "'packed' or 'columns'"),
    (f"{HASH}\npositive: yes", "positive", "no `label`"),
    (f"{HASH}\nlabel: y\nkeep: [y]", "keep", "clashes with the label"),
    (f"{HASH}\nkeep: [Sparse]", "keep", 'clashes with the packed column "sparse"'),
    (f"{HASH}\nkeep: [x_hash]\nlayout: columns", "keep", "clashes with a feature of features[0]"),
    (
        "features: [{kind: hash, columns: x, max_length: 2, name: dense}, {kind: numeric, columns: x}]",
        "features[0].name",
        "packed",
    ),
    ("features: [{kind: hash, columns: x}, {kind: hash, columns: x}]", "features[1].name", "Set a `name`"),
    ("features: [{kind: positional, columns: x, dimensions: 1000000000}]", "features[0]", "65,536"),
    ("features: [{kind: cyclic, columns: x, harmonics: 1000000000}]", "features[0]", "65,536"),
    (f"{HASH}\nlabel: a\nlabel: b", "line 3", 'the key "label" is repeated'),
    ("features:\n\t- kind: hash", "line 2", "Check the indentation"),
    ("features:\n- kind: cyclic\n  format: %y%m", "line 3", "put quotes"),
]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text):
        (tmp_path / "spec.yaml").write_text(text)
        return Pipeline.from_file("spec.yaml")

    return load


def refusal(call, *arguments):
    with pytest.raises(SpecError) as caught:
        call(*arguments)
    return str(caught.value)


@pytest.mark.parametrize(("entry", "key", "remedy"), ENTRIES, ids=lambda text: text[:60])
def test_a_wrong_entry(load, entry, key, remedy):
    message = refusal(load, f"features:\n- {{kind: numeric, columns: z}}\n- {{{entry}}}")
    assert message.startswith(f"spec.yaml: features[1].{key}: ") and remedy in message


@pytest.mark.parametrize(("text", "key", "remedy"), FILES)
def test_a_wrong_file(load, text, key, remedy):
    message = refusal(load, text)
    assert message.startswith(f"spec.yaml: {key}: ") and remedy in message


def test_several_mistakes_are_told_at_once(load):
    message = refusal(load, "features: [{kind: tiles, columns: x, width: 0}, {kind: hash}]")
    assert [line.split(": ")[1] for line in message.splitlines()] == [
        "features[0].width",
        "features[1].columns",
    ]


@pytest.mark.parametrize(
    ("text", "key", "remedy"),
    [
        ("features: [{kind: tiles, columns: I14}]", "features[0].columns", 'Did you mean "I13"?'),
        ("features: [{kind: tiles, columns: I13, since: born}]", "features[0].since", "are: I13, at, tags."),
        ("features: [{kind: cross, of: [{column: at}, {column: i13}]}]", "features[0].of[1].column", '"I13"'),
        ("features: [{kind: tiles, columns: I13}]\nlabel: click", "label", 'no column "click"'),
        ("features: [{kind: tiles, columns: I13}]\nkeep: id", "keep", 'no column "id"'),
        ("features: [{kind: tiles, columns: I13}]\nlabel: at", "label", "Choose another label"),
        ("features: [{kind: tiles, columns: tags}]", "features[0].columns", "list<item: string>"),
        ("features: [{kind: hash, columns: tags}]", "features[0].columns", "`max_length`"),
    ],
)
def test_a_spec_that_does_not_fit_the_input(load, text, key, remedy):
    schema = pa.schema({"I13": pa.int64(), "at": pa.timestamp("s"), "tags": pa.list_(pa.string())})
    message = refusal(tilewave.encode, schema.empty_table(), load(text))
    assert message.startswith(f"spec.yaml: {key}: ") and remedy in message


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Tiles(columns="x", widht=2), 'Tiles: widht: unknown key. Did you mean "width"?'),
        (lambda: Tiles(columns="x", tilings=True), "Tiles: tilings: expected a number, got True."),
        (lambda: Hash(columns=[0]), 'Hash: columns[0]: a column\'s name is text. Write "0".'),
        (lambda: Fourier(columns={"a", "b"}), "Fourier: columns: order matters here"),
        (lambda: Cross(of=[{"column": "a"}, {}]), "Cross: of[1].column: this key is required."),
        (
            lambda: Pipeline(Hash(columns="x")),
            "pipeline: features: expected a list. Put [ ] around the Hash.",
        ),
    ],
)
def test_mistakes_in_python(make, message):
    assert refusal(make).startswith(message)
