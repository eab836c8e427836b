"""What every encoder declares: its features, their shape, and how to compute them."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, model_validator

from tilewave.columns.source import Columns
from tilewave.spec.model import KeyProblem, Name, Number, OneOrMore, Spec

MAX_IDS = 2**31 - 1
MAX_OUTPUTS = 65_536

Role = Literal["number", "time", "category", "list"]

# Fills `out[:, start:]` with an entry's features, end to end; sparse ids count from `first_id`.
Fill = Callable[[Columns, NDArray[Any], int, int], None]


class Input(NamedTuple):
    key: str
    column: str
    role: Role


def _fits_float32(weight: float) -> float:
    if not 1e-30 <= weight <= 1e30:
        raise ValueError(f"expected a number from 1e-30 to 1e30, got {weight}.")
    return weight


def _distinct(columns: tuple[str, ...]) -> tuple[str, ...]:
    seen: set[str] = set()
    for column in columns:
        if column in seen:
            raise ValueError(f'"{column}" is listed twice. Remove one.')
        seen.add(column)
    return columns


def _not_a_number(value: Any) -> Any:
    if isinstance(value, int | float):
        raise ValueError(f'a column\'s name is text. Write "{value}".')
    return value


ColumnName = Annotated[Name, BeforeValidator(_not_a_number)]
ColumnNames = Annotated[OneOrMore[ColumnName], AfterValidator(_distinct)]


class Encoder(Spec):
    """One entry of a pipeline's `features`. It stands for one feature or for several of the same shape."""

    sparse: ClassVar[bool] = False

    kind: str
    name: Name | None = None
    """The feature's name, in which `{column}` stands for its column. By default `{column}_<kind>`."""
    weight: Annotated[Number, AfterValidator(_fits_float32)] = 1.0
    """Multiplies a dense feature, and is the value that loaders give a sparse feature's ids."""

    @model_validator(mode="after")
    def _name_by_default(self) -> Self:
        self._default("name", f"{{column}}_{self.kind}")
        return self

    @property
    def length(self) -> int | None:
        """Values per row in each feature, or None if that varies."""
        raise NotImplementedError

    @property
    def extent(self) -> int:
        """What each feature takes of a model's input: its length if dense, its number of ids if sparse."""
        return self.length or 0

    def inputs(self) -> list[Input]:
        raise NotImplementedError

    def features(self) -> Iterator[Self]:
        """One encoder per feature, with its name and salt spelled out."""
        raise NotImplementedError

    def steps(self) -> Iterator[Self]:
        """The encoders whose kernels compute this entry: itself, if one call can fill all its features."""
        yield self

    def compile(self) -> Fill:
        raise NotImplementedError

    def canonical(self) -> dict[str, Any]:
        """What a feature's fingerprint covers. A key added later must be None at its neutral value."""
        return self.to_dict()

    def _feature(self, column: str, **changes: Any) -> Self:
        name = str(self.name).replace("{column}", column)
        if "salt" in type(self).model_fields:
            salt = self.__dict__["salt"]
            changes["salt"] = name if salt is None else salt.replace("{column}", column)
        return self.model_copy(update={"name": name, **changes})


class ColumnEncoder(Encoder):
    """An encoder that gives one feature per column."""

    columns: ColumnNames
    """The input columns."""

    def features(self) -> Iterator[Self]:
        return (self._feature(column, columns=(column,)) for column in self.columns)


def check_tiled_size(size: int, tilings: int) -> None:
    if size % tilings or size < 2 * tilings:
        nearest = max(2, -(-size // tilings)) * tilings
        raise KeyProblem("size", f"{size} ids do not give {tilings} tilings 2 or more each. Use {nearest}.")
