"""Measurements as LaTeX tables for a paper.

A table is cut into floats that each fit a page. Unlike `longtable`, those work in one column and in two.
"""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from ...measure.spectra.spectrum import Spectrum
from ...results.result import Result
from ...support.files import PathLike, atomic, safe_name
from ..number_tables import (
    Column,
    NumberTable,
    Sides,
    predictions_table,
    sources_table,
    values_table,
)
from ..report.predictions import named_predictions
from .entries import accepted_remark, entries_of, preface
from .latex_text import latex_label, latex_text

PAGE_ROWS = 30
PAGE_WIDTH = 116  # in characters, which makes about 15 cm
HEADING_WIDTH, HEADING_LINES = 9, 4  # a longer heading gets wider
LONGEST_WORD = 16  # that a heading does not break
WAITING_FLOATS = 16  # LaTeX holds only so many that have no page yet
NEGATIVE_NUMBER = re.compile(r"(?<= )-(?=\d)")
OPENING = r"% For \input in a document that has \usepackage{graphicx}."
FLOAT = r"""\begin{table*}[!tp]
%(caption)s
\smallskip\centering\linespread{1}\fontsize{8}{11.5}\selectfont\setlength{\tabcolsep}{4pt}
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%%
\begin{tabular}{%(alignment)s}
\hline\hline
%(heading)s \\
\hline
%(rows)s \\
\hline\hline
\end{tabular}}
\end{table*}
"""


def export_latex(result: Result | Mapping[str, Spectrum], path: PathLike, method: str | None = None) -> None:
    """Write tables to `\\input` in a paper: each measurement's values, and its errors by source.

    They have the labels tab:NAME and tab:NAME:sources, and need only the package graphicx.

    Args:
        result: That of a run, or spectra by the names for their labels.
        path: The file.
        method: Whose measurements to write, as for `export_hepdata`.

    Example:
        >>> from pathlib import Path
        >>> mine = disfw.Spectrum.at_points({"x": [0.1]}, [0.41234], 0.0119)
        >>> disfw.export_latex({"mine": mine}, "mine.tex")
        >>> "0.1 & 0.412 & 0.012" in Path("mine.tex").read_text()
        True
    """
    floats = [each for table in _tables(result, method) for each in _floats(*table)]
    for place in range(WAITING_FLOATS, len(floats), WAITING_FLOATS):
        floats[place] = "\\clearpage\n" + floats[place]
    comment = [f"% {line}" for line in textwrap.wrap(latex_text(preface(result, method)), 106)]
    with atomic(path) as partial:
        partial.write_text("\n".join([OPENING, *comment, "", *floats]), encoding="ascii")


def _tables(
    result: Result | Mapping[str, Spectrum], method: str | None
) -> Iterator[tuple[NumberTable, str, str]]:
    """Each with its label and its caption, in LaTeX."""
    entries = entries_of(result, method)
    besides = named_predictions(result) if isinstance(result, Result) and method is None else {}
    for name, spectrum, description, _ in entries:
        opening = NEGATIVE_NUMBER.sub("−", description)
        label, accepted = f"tab:{safe_name(name)}", accepted_remark(spectrum)
        table = values_table(spectrum)
        yield table, label, latex_text(f"{opening} {table.caption}{accepted}")
        further = {"sources": sources_table(spectrum)}
        if name in besides and len(besides[name].spectra) > 1:
            further["predictions"] = predictions_table(besides[name])
        for kind, each in further.items():
            if each is not None:
                caption = latex_text(each.caption + accepted)
                yield each, f"{label}:{kind}", f"For Table~\\ref{{{label}}}. {caption}"


def _heading_lines(column: Column) -> list[str]:
    longest_word = min(max(map(len, column.heading.split()), default=0), LONGEST_WORD)
    width = max(HEADING_WIDTH, longest_word, len(column.heading) // HEADING_LINES)
    return textwrap.wrap(column.heading, width)


def _width(column: Column) -> int:
    """In characters, with the space to the next column."""
    texts = [cell if isinstance(cell, str) else max(cell, key=len) for cell in column.cells]
    return 2 + max(map(len, texts + ([column.heading] if column.tex else _heading_lines(column))))


def _side_by_side(table: NumberTable) -> list[list[Column]]:
    """The columns in groups that each fit a page beside the places."""
    room = max(PAGE_WIDTH - sum(map(_width, table.places)), PAGE_WIDTH // 2)
    groups, used = [list[Column]()], 0
    for column in table.columns:
        if used and used + _width(column) > room:
            groups, used = [*groups, []], 0
        groups[-1].append(column)
        used += _width(column)
    return groups


def _floats(table: NumberTable, label: str, caption: str) -> Iterator[str]:
    count = len(table.columns[0].cells)
    pages = -(-count // PAGE_ROWS)
    length = -(-count // pages)  # so that the last page has no lone row
    captioned = f"\\caption{{{caption}}}\\label{{{label}}}"
    for columns, start in product(_side_by_side(table), range(0, count, length)):
        yield _float([*table.places, *columns], slice(start, start + length), captioned)
        captioned = r"\addtocounter{table}{-1}\caption[]{(continued)}"


def _float(columns: Sequence[Column], rows: slice, caption: str) -> str:
    cells = zip(*(map(_cell, column.cells[rows]) for column in columns), strict=True)
    return FLOAT % {
        "caption": caption,
        "alignment": "c" * len(columns),
        "heading": " & ".join(map(_heading, columns)),
        "rows": " \\\\\n".join(map(" & ".join, cells)),
    }


def _heading(column: Column) -> str:
    if column.tex and (label := latex_label(column.tex)):
        return label
    lines = list(map(latex_text, _heading_lines(column)))
    stacked = r" \\ ".join(lines)
    return f"\\begin{{tabular}}[b]{{@{{}}c@{{}}}}{stacked}\\end{{tabular}}" if len(lines) > 1 else stacked


def _cell(cell: str | Sides) -> str:
    if isinstance(cell, str):
        return latex_text(cell)
    up, down = (f"\\mbox{{\\fontsize{{6}}{{6}}\\selectfont {latex_text(side)}}}" for side in cell)
    return f"\\rule[-5pt]{{0pt}}{{14pt}}$^{{{up}}}_{{{down}}}$"
