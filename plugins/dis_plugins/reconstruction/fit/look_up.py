"""Reading a row of a table for each event of a tile. Left to the compiler, this took a third of the fit."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from ..compiled import LANES

INTERLEAVED = [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]  # within each half of two vectors


@intrinsic  # type: ignore[untyped-decorator]
def look_up(typing_context: Any, table: Any, cells: Any, found: Any) -> Any:
    """`found[:, i] = table[cells[i]]` for all LANES, called as `look_up(table, cells, found)` in a kernel.

    All are contiguous, `cells` is uint32 and the others are float32. A row's length is a multiple of 4.
    `found` may be records of such columns.
    """
    return numba.void(table, cells, found), _instructions


def _instructions(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """Transpose blocks of 8 events by 4 numbers, in LLVM's portable vectors."""
    table, cells, found = (
        context.make_array(kind)(context, builder, argument)
        for kind, argument in zip(signature.args, arguments, strict=True)
    )
    integer, width = cgutils.intp_t, builder.extract_value(table.shape, 1)

    target = builder.bitcast(found.data, table.data.type)

    def vector_at(start: Any, offset: Any, size: int) -> Any:
        return builder.bitcast(builder.gep(start, [offset]), ir.VectorType(ir.FloatType(), size).as_pointer())

    def shuffled(a: Any, b: Any, order: list[int]) -> Any:
        return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(ir.IntType(32), 8), order))

    with cgutils.for_range_slice(builder, integer(0), integer(LANES), integer(8)) as (i, _):
        own = [builder.load(builder.gep(cells.data, [builder.add(i, integer(k))])) for k in range(8)]
        rows = [builder.gep(table.data, [builder.mul(builder.zext(cell, integer), width)]) for cell in own]
        with cgutils.for_range_slice(builder, integer(0), width, integer(4)) as (j, _):
            fours = [builder.load(vector_at(row, j, 4), align=4) for row in rows]
            block = [shuffled(fours[k], fours[k + 4], list(range(8))) for k in range(4)]
            for _ in range(2):  # interleaving twice is a transposition
                block = [shuffled(block[k], block[k + 2], order) for k in (0, 1) for order in INTERLEAVED]
            for k, column in enumerate(block):
                offset = builder.add(builder.mul(builder.add(j, integer(k)), integer(LANES)), i)
                builder.store(column, vector_at(target, offset, 8), align=4)
