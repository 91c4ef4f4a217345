"""Users' own tables: ROOT TTree and RNTuple, Parquet and CSV."""

from dataclasses import replace

from dis_framework import EventFile, Origin
from dis_framework.plugin.protocols import Source

from .packing import TextFile
from .table_events import open_table
from .tables import CSV_NAME, PARQUET_MARK, CsvTable, ParquetTable, RootTable, tree_name
from .totals import generated_in_root

ORIGIN = Origin("flat table")


class FlatReader:
    """Any table of numbers. The user states the beams, and maps the columns that have other names."""

    catch_all = True

    def __call__(self, file: EventFile) -> Source | None:
        if file.root is not None:
            return _root(file)
        if file.head.startswith(PARQUET_MARK):
            return _parquet(file)
        return _csv(file) if CSV_NAME.search(file.path) else None


def _root(file: EventFile) -> Source:
    tree = file.root[name := tree_name(file)]
    offered = RootTable.offered(tree)

    def table(columns: tuple[str, ...]) -> RootTable:
        return RootTable.of(file.path, name, tree, {column: offered[column] for column in columns})

    return open_table(file, list(offered), table, replace(ORIGIN, generated=generated_in_root(file.root)))


def _parquet(file: EventFile) -> Source:
    offered, edges, generated = ParquetTable.survey(file.path)
    paths = dict(offered)

    def table(columns: tuple[str, ...]) -> ParquetTable:
        return ParquetTable(file.path, {column: paths[column] for column in columns}, edges)

    return open_table(file, [name for name, _ in offered], table, replace(ORIGIN, generated=generated))


def _csv(file: EventFile) -> Source:
    text, options = CsvTable.of(TextFile.of(file)), file.options
    names = {name.lower() for name in (*text.header, *options.columns)}
    # A row of bare commas can be an event with nothing measured, but not one that lacks its number.
    labelled = options.weight or names & {"event", "weight"}

    def table(columns: tuple[str, ...]) -> CsvTable:
        return replace(text, columns=columns, empty_rows_are_events=not labelled)

    return open_table(file, text.header, table, ORIGIN)
