"""Named columns from a ROOT TTree or RNTuple, a Parquet file or a CSV file."""

import csv
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from operator import getitem
from typing import Any, Protocol, Self

import awkward as ak
import fsspec
import numpy as np

from dis_framework import EventFile, InputError, Integers
from dis_framework.model.errors import unknown

from .blocks import chunks, spans
from .inflating import quickly
from .packing import TextFile
from .totals import BOOKKEEPING, generated_in_parquet

BATCH_ROWS = 250_000
CSV_NAME = re.compile(r"\.[ct]sv(\.(gz|bz2|xz|zip))?$", re.IGNORECASE)
PARQUET_MARK = b"PAR1"
MAX_HEADER_BYTES = 2**20

Batch = dict[str, Any]  # NumPy arrays, or awkward ones where a row holds a list


class Table(Protocol):
    """It pickles, and holds no file handle."""

    def split(self, size: int) -> list[tuple[int, int]]: ...

    def read(self, start: int, stop: int, size: int = BATCH_ROWS) -> Iterator[Batch]:
        """A range, in batches of about `size` rows at most."""


def as_lists(offsets: Integers, values: Any) -> ak.Array:
    """A column with a list in each row. Row i has `values[offsets[i]:offsets[i + 1]]`."""
    content = ak.contents.NumpyArray(values) if isinstance(values, np.ndarray) else values.layout
    return ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(offsets), content))


def rows_in(batch: Batch) -> int:
    return len(next(iter(batch.values())))


def end_of(table: Table) -> int:
    """Where its last range stops."""
    return max((stop for _, stop in table.split(BATCH_ROWS)), default=0)


def first_rows(table: Table, count: int) -> Batch:
    batches = table.read(0, min(count, end), count) if (end := end_of(table)) else iter(())
    if (batch := next(filter(rows_in, batches), None)) is None:
        raise InputError("the file holds no events")
    return batch


@dataclass(frozen=True)
class RootTable:
    path: str
    tree: str
    columns: Mapping[str, tuple[str, str | None]]  # the branch, and the leaf if it holds a list of leaves
    edges: tuple[int, ...]

    @staticmethod
    def offered(tree: Any) -> dict[str, tuple[str, str | None]]:
        """Each column under its own name, or under its path where that name occurs twice."""
        if _is_rntuple(tree):
            return {name: (name, None) for name in tree.keys()}  # noqa: SIM118
        found: list[tuple[str, str, tuple[str, str | None]]] = []
        for path, branch in tree.iteritems():
            if len(leaves := [leaf.member("fName") for leaf in branch.member("fLeaves")]) > 1:
                found += [(leaf, f"{path}/{leaf}", (path, leaf)) for leaf in leaves]
            elif not branch.branches:
                found.append((branch.name, path, (path, None)))
        last = {name: path for name, path, _ in found}
        repeated = {name for name, path, _ in found if last[name] != path}
        return {path if name in repeated else name: place for name, path, place in found}

    @classmethod
    def of(cls, path: str, name: str, tree: Any, columns: Mapping[str, tuple[str, str | None]]) -> Self:
        if _is_rntuple(tree):
            edges = [cluster.num_first_entry for cluster in tree.cluster_summaries]
        else:
            # The largest baskets end where the clusters do, and cost the most to read twice.
            edges = min((tree[branch].entry_offsets for branch, _ in columns.values()), key=len)
        return cls(path, name, columns, tuple(sorted({0, *map(int, edges), int(tree.num_entries)})))

    def split(self, size: int) -> list[tuple[int, int]]:
        return chunks(self.edges, size)

    def read(self, start: int, stop: int, size: int = BATCH_ROWS) -> Iterator[Batch]:
        import uproot

        inner = self.edges[bisect_right(self.edges, start) : bisect_left(self.edges, stop)]
        needed = {branch for branch, _ in self.columns.values()}
        with uproot.open({self.path: None}, **EventFile.uproot_options(self.path)) as file:
            tree = file[self.tree]
            for first, last in spans([start, *inner, stop], size):
                arrays = {branch: _root_array(tree, branch, first, last) for branch in needed}
                for row in range(0, last - first, size):
                    yield {
                        name: (arrays[branch][leaf] if leaf else arrays[branch])[row : row + size]
                        for name, (branch, leaf) in self.columns.items()
                    }


def _is_rntuple(tree: Any) -> bool:
    return bool(tree.classname == "ROOT::RNTuple")


@quickly()
def _root_array(tree: Any, name: str, start: int, stop: int) -> Any:
    from uproot import AsDtype

    regular = not _is_rntuple(tree) and isinstance(tree[name].interpretation, AsDtype)
    return tree[name].array(entry_start=start, entry_stop=stop, library="np" if regular else "ak")


def tree_name(file: EventFile) -> str:
    """The tree that the user names, or the only one."""
    classes = file.root.classnames(cycle=False)
    trees = [
        name for name, kind in classes.items() if kind in ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")
    ]
    if (chosen := file.options.tree) is not None:
        if chosen not in trees:
            raise unknown("tree", chosen, trees)
        return chosen
    if not trees:
        raise InputError(f"it holds no TTree or RNTuple, only: {', '.join(list(classes)[:40]) or 'nothing'}")
    trees = [name for name in trees if name not in BOOKKEEPING] or trees
    if len(trees) > 1:
        raise InputError(f"it holds several trees ({', '.join(trees)}); name one with tree or --tree")
    return str(trees[0])


@dataclass(frozen=True)
class ParquetTable:
    path: str
    columns: Mapping[str, tuple[str, ...]]  # each one's path through the records that hold it
    edges: tuple[int, ...]

    @staticmethod
    def survey(path: str) -> tuple[list[tuple[str, tuple[str, ...]]], tuple[int, ...], int | None]:
        """The columns' names and paths, the edges of the row groups, and how many events were generated."""
        from pyarrow.parquet import ParquetFile

        with fsspec.open(path, "rb", expand=False) as stream:
            stream.seek(-len(PARQUET_MARK), 2)
            if stream.read() != PARQUET_MARK:
                raise InputError("the file is cut off: it lacks Parquet's footer")
            file = ParquetFile(stream)
            sizes = (file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))
            return (
                [leaf for field in file.schema_arrow for leaf in _leaves(field.name, field.type)],
                (0, *accumulate(sizes)),
                generated_in_parquet(file.metadata.metadata),
            )

    def split(self, size: int) -> list[tuple[int, int]]:
        return chunks(self.edges, size)

    def read(self, start: int, stop: int, size: int = BATCH_ROWS) -> Iterator[Batch]:
        from pyarrow.parquet import ParquetFile

        groups = range(bisect_right(self.edges, start) - 1, bisect_left(self.edges, stop))
        row = self.edges[groups.start]
        with fsspec.open(self.path, "rb", expand=False) as stream:
            file = ParquetFile(stream, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True)
            stored = list(dict.fromkeys(path[0] for path in self.columns.values()))
            batches = file.iter_batches(size, list(groups), stored, use_threads=False)
            try:
                for rows in batches:
                    if (wanted := rows[max(start - row, 0) : max(stop - row, 0)]).num_rows:
                        arrays = {name: _from_arrow(wanted[name]) for name in stored}
                        yield {name: reduce(getitem, path, arrays) for name, path in self.columns.items()}
                    row += rows.num_rows
                    if row >= stop:
                        break
            except OSError as error:
                if "checksum" not in str(error):
                    raise
                raise InputError(
                    "a page fails its checksum, so the file is damaged; copy it again"
                ) from error


def _leaves(name: str, kind: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[str, tuple[str, ...]]]:
    """A column, or the fields of the records that it holds, by names such as "particles.px"."""
    from pyarrow import types

    while hasattr(kind, "storage_type") or hasattr(kind, "value_type"):  # awkward's own types, and lists
        kind = kind.storage_type if hasattr(kind, "storage_type") else kind.value_type
    path = (*above, name)
    if not types.is_struct(kind):
        yield ".".join(path), path
        return
    for field in kind:
        yield from _leaves(field.name, field.type, path)


def _from_arrow(column: Any) -> Any:
    """NumPy if there is one number in every row. `to_numpy` would import pandas, which takes a while."""
    from pyarrow import types

    if _has_only_numbers(column):
        return np.from_dlpack(column)
    is_list = types.is_list(column.type) or types.is_large_list(column.type)
    if is_list and not column.null_count and _has_only_numbers(column.values):  # spares awkward's checks
        return as_lists(np.from_dlpack(column.offsets).astype(np.int64), np.from_dlpack(column.values))
    return ak.from_arrow(column)


def _has_only_numbers(column: Any) -> bool:
    from pyarrow import types

    return not column.null_count and bool(types.is_floating(column.type) or types.is_integer(column.type))


@dataclass(frozen=True)
class CsvTable:
    """Text cannot be entered in the middle, so it is one range, read in blocks."""

    file: TextFile
    header: tuple[str, ...]
    delimiter: str
    columns: tuple[str, ...] = ()
    empty_rows_are_events: bool = True

    @classmethod
    def of(cls, file: TextFile) -> Self:
        with file.open() as stream:
            line = next(iter(stream.read(MAX_HEADER_BYTES).splitlines()), b"")
        file.require_single()
        try:
            text = line.decode("utf-8-sig").removeprefix("#")  # as numpy.savetxt writes it
            delimiter = csv.Sniffer().sniff(text[:1000], delimiters=",;\t").delimiter
        except UnicodeDecodeError as error:
            raise InputError("its first line is not UTF-8 text; save the file as UTF-8") from error
        except csv.Error as error:
            raise InputError(
                f"its first line, {text[:60]!r}, must list the columns between commas, semicolons or tabs"
            ) from error
        names = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        return cls(file, tuple(name.strip() for name in names), delimiter)

    def split(self, size: int) -> list[tuple[int, int]]:
        return [(0, 1)]

    def read(self, start: int, stop: int, size: int = BATCH_ROWS) -> Iterator[Batch]:
        import pyarrow as pa
        import pyarrow.csv as text

        options = (
            text.ReadOptions(use_threads=False, block_size=2**22, column_names=self.header, skip_rows=1),
            text.ParseOptions(delimiter=self.delimiter, invalid_row_handler=_skip_if_blank),
            text.ConvertOptions(
                include_columns=self.columns,
                column_types=dict.fromkeys(self.columns, pa.float64()),
                null_values=[*text.ConvertOptions().null_values, " "],  # after ", "
            ),
        )
        with self.file.open() as stream:
            try:
                for rows in text.open_csv(stream, *options):
                    if not self.empty_rows_are_events and all(column.null_count for column in rows.columns):
                        rows = rows.filter(np.any([column.is_valid() for column in rows.columns], axis=0))
                    yield {name: _from_arrow(rows[name]) for name in self.columns}
            except pa.ArrowInvalid as error:
                reason = re.sub(
                    r"column #(\d+)", lambda at: f"column {self.header[int(at[1])]!r}", str(error)
                )
                if "conversion" in reason:
                    raise InputError(f"{reason}. Numbers need a decimal point and no grouping") from error
                raise InputError(f"{reason}. The file is cut off or damaged there") from error


def _skip_if_blank(row: Any) -> str:
    return "error" if row.text.strip() else "skip"
