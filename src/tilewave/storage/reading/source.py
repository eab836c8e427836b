"""A job's input files, checked against its pipeline before any engine starts."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pyarrow as pa

from tilewave.errors import MissingInputError, SpecError
from tilewave.pipeline import Pipeline
from tilewave.pipeline.batches import check_names, check_schema, needed_columns
from tilewave.spec.location import Location
from tilewave.storage.chunks import Chunk
from tilewave.storage.manifest import InputFile
from tilewave.storage.parquet_writer import storable
from tilewave.storage.reading.csv_layout import layout_hint
from tilewave.storage.reading.options import InputOptions
from tilewave.storage.reading.source_file import SourceFile, format_of
from tilewave.storage.reading.splits import Split
from tilewave.storage.sampling import Sample
from tilewave.storage.task import Rules


@dataclass(frozen=True)
class Reading:
    """What is read of any input: files, a table or a query."""

    pipeline: Pipeline
    options: InputOptions
    sample: Sample | None = None
    max_bad_rows: int = 0
    origin: str = ""
    """How an error about one of the job's keys begins."""

    @property
    def columns(self) -> list[str]:
        named = [column for _, column in needed_columns(self.pipeline)]
        return list(dict.fromkeys([*named, *(self.sample.key if self.sample else ())]))

    def check_names(self, names: Sequence[str], where: str) -> None:
        check_names(needed_columns(self.pipeline), names, self.pipeline.origin, where)
        keys = [("sample.key", column) for column in (self.sample.key if self.sample else ())]
        typed = [("input.types", column) for column in self.options.types if column not in self.columns]
        check_names(keys + typed, names, self.origin, where)

    def check_types(self, schema: pa.Schema, where: str) -> None:
        types = self.options.arrow_types()
        check_schema(self.pipeline, pa.schema((f.name, types.get(f.name, f.type)) for f in schema), where)

    def rules(self, schemas: Sequence[pa.Schema]) -> Rules:
        types = self.options.arrow_types()
        for column in self.pipeline.keep:
            if column not in types:
                types[column] = self._common_type(column, [schema.field(column).type for schema in schemas])
        missing = tuple(self.options.missing)
        return Rules(types, missing, self.options.decimal == ",", self.sample, self.max_bad_rows)

    def _common_type(self, column: str, found: Sequence[pa.DataType]) -> pa.DataType:
        kinds = list(dict.fromkeys(storable(kind) for kind in found if kind != pa.null())) or [pa.string()]
        try:
            return pa.unify_schemas(
                [pa.schema({column: kind}) for kind in kinds], promote_options="permissive"
            )[0].type
        except pa.ArrowException:
            raise SpecError(
                f'{self.origin}input.types: the kept column "{column}" has types that do not mix: '
                f"{', '.join(map(str, kinds))}. Name the type to keep it in."
            ) from None

    def inspect(self, listed: Sequence[InputFile]) -> tuple[list[SourceFile], Rules]:
        """Look at the start or the footer of each file."""
        wanted = list(dict.fromkeys([*self.columns, *self.options.types]))
        first = Location.parse(listed[0].path)
        with ThreadPoolExecutor(1 if first.is_local else 16) as pool:
            files = list(
                filter(None, pool.map(lambda file: SourceFile.inspect(file, self.options, wanted), listed))
            )
        if not files and self.options.names is None and format_of(first, self.options) == "csv":
            raise MissingInputError(
                f"{first}: the file is empty, without even a header, as after a failed export."
            )
        # JSON leaves out what is missing, so a key need only show in one file, or be named in `types`.
        keys = [name for file in files if file.format == "jsonl" for name in file.schema.names]
        json_schema = pa.schema(dict.fromkeys([*keys, *self.options.types], pa.string()))
        schemas: list[pa.Schema] = []
        for file in files:
            schema = json_schema if file.format == "jsonl" else file.schema
            from_folders = [
                (name, pa.string()) for name in file.folder_values(wanted) if name not in schema.names
            ]
            schema = pa.schema([*schema, *from_folders])
            if not schemas or schema != schemas[-1]:
                self._check_names_of(file, schema.names)
                self.check_types(schema, str(file.location))
                schemas.append(schema)
        return [file for file in files if file.rows], self.rules(schemas)

    def _check_names_of(self, file: SourceFile, names: Sequence[str]) -> None:
        try:
            self.check_names(names, str(file.location))
        except SpecError as error:
            hint = ""
            if "has no column" in str(error) and file.layout:
                hint = layout_hint(file.layout, self.options, self.columns)
            elif "has no column" in str(error) and file.format == "jsonl":
                hint = " If the key is only absent from the first lines, name it in the input's `types`."
            raise SpecError(f"{error}{hint}") from None

    def chunks(self, splits: Sequence[Split]) -> Iterator[Chunk]:
        lists = {column for _, column, role in self.pipeline.spec.feature_inputs() if role == "list"}
        for file, start, end in splits:
            yield from file.read(self.columns, lists, start, end)
