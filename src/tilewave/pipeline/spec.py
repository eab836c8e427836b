"""The keys of a pipeline, and the checks that span its features."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tilewave.columns.categories import category_of
from tilewave.encoders import AnyEncoder
from tilewave.encoders.base import MAX_IDS, MAX_OUTPUTS, ColumnName, Input
from tilewave.spec.model import KeyProblem, OneOrMore, Several, Spec, ordered


def _as_category(value: Any) -> Any:
    return category_of(value).decode() if isinstance(value, int | float) else value


class PipelineSpec(Spec):
    """Which columns get which encoder."""

    label: ColumnName | None = None
    """A numeric or boolean column, written as float32 under its own name."""
    positive: OneOrMore[Annotated[str, BeforeValidator(_as_category)]] | None = None
    """The label's values that mean 1, read as categories. Any other means 0."""
    keep: Several[ColumnName] = ()
    """Columns passed through unchanged."""
    layout: Literal["packed", "columns"] = "packed"
    """`packed` writes `dense` and `sparse`; `columns` writes one column per feature."""
    features: Annotated[tuple[AnyEncoder, ...], Field(min_length=1), BeforeValidator(ordered)]
    """The encoders, in output order."""

    @model_validator(mode="after")
    def _check_outputs(self) -> Self:
        if self.positive and not self.label:
            raise KeyProblem("positive", "there is no `label` for it to apply to. Add one.")
        # Spark does not tell letter cases apart, so neither do output columns.
        columns: dict[str, str] = {}

        def claim(column: str, key: str, owner: str) -> None:
            if other := columns.get(column.casefold()):
                raise KeyProblem(
                    key, f'the output column "{column}" clashes with {other}. Rename or drop one.'
                )
            columns[column.casefold()] = owner

        names: dict[str | None, int] = {}
        ids = outputs = 0
        for index, entry in enumerate(self.features):
            key = f"features[{index}]"
            for feature in entry.features():
                if any("{column}" in str(text) for text in (feature.name, getattr(feature, "salt", ""))):
                    raise KeyProblem(f"{key}.name", "a column's own name holds {column}. Set a plain `name`.")
                if feature.name in names:
                    raise KeyProblem(
                        f"{key}.name",
                        f'"{feature.name}" already names a feature of features[{names[feature.name]}]. '
                        'Set a `name` such as "{column}_fine".',
                    )
                names[feature.name] = index
                if self.layout == "columns" or feature.length is None:
                    claim(str(feature.name), f"{key}.name", f"a feature of {key}")
                elif (packed := "sparse" if feature.sparse else "dense") not in columns:
                    claim(packed, key, f'the packed column "{packed}"')
                elif not columns[packed].startswith("the packed"):
                    claim(packed, key, "")
                ids += feature.extent if feature.sparse else 0
                outputs += feature.length or getattr(feature, "max_length", 0)
                if ids > MAX_IDS:
                    raise KeyProblem(f"{key}.size", f"ids pass int32's {MAX_IDS:,} here. Use smaller sizes.")
                if outputs > MAX_OUTPUTS:
                    raise KeyProblem(
                        key, f"a row may have {MAX_OUTPUTS:,} outputs, and this passes that. Use fewer."
                    )
        if self.label:
            claim(self.label, "label", "the label")
        for column in self.keep:
            claim(column, "keep", "a kept column")
        return self

    def feature_inputs(self) -> list[Input]:
        return [
            Input(f"features[{index}].{key}", column, role)
            for index, entry in enumerate(self.features)
            for key, column, role in entry.inputs()
        ]
