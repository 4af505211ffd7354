"""Moves numbers between lanes and a table, two rows at a time: each row has half of the lanes."""

from typing import Any

from numba import types
from numba.core import cgutils

from oboa.runtime.lanes import (
    LANES,
    Lanes,
    emit_address,
    emit_load,
    emit_repeat,
    emit_shuffle,
    emit_store,
    intrinsic,
)

HALF = LANES // 2

# Two uint32.
RowPair = tuple[Any, Any]
_ROW_PAIR = types.UniTuple(types.uint32, 2)


@intrinsic
def load_rows(typing: Any, table: Any, rows: Any, column: Any) -> Any:
    """`HALF` numbers from each row, starting at a column."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        halves = (emit_load(builder, cell, HALF) for cell in _cells(context, builder, signature, arguments))
        return emit_shuffle(builder, range(LANES), *halves)

    return Lanes(table.dtype)(table, _ROW_PAIR, types.intp), emit


@intrinsic
def load_rows_twice(typing: Any, table: Any, rows: Any, column: Any) -> Any:
    """`load_rows` at a column and again `HALF` further on, with half as many reads of memory."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = [emit_load(builder, cell, LANES) for cell in _cells(context, builder, signature, arguments)]
        fronts = [*range(HALF), *range(LANES, LANES + HALF)]
        both = [emit_shuffle(builder, [lane + skip for lane in fronts], *whole) for skip in (0, HALF)]
        return context.make_tuple(builder, signature.return_type, both)

    return types.UniTuple(Lanes(table.dtype), 2)(table, _ROW_PAIR, types.intp), emit


@intrinsic
def store_rows(typing: Any, table: Any, rows: Any, column: Any, values: Any) -> Any:
    """The reverse of `load_rows`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for first, cell in zip((0, HALF), _cells(context, builder, signature, arguments), strict=True):
            emit_store(builder, cell, emit_shuffle(builder, range(first, first + HALF), arguments[3]))

    return types.void(table, _ROW_PAIR, types.intp, values), emit


@intrinsic
def load_cells(typing: Any, table: Any, rows: Any, column: Any) -> Any:
    """One number from each row, repeated in that row's lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        numbers = map(builder.load, _cells(context, builder, signature, arguments))
        return emit_shuffle(builder, range(LANES), *(emit_repeat(builder, each, HALF) for each in numbers))

    return Lanes(table.dtype)(table, _ROW_PAIR, types.intp), emit


@intrinsic
def store_cells(typing: Any, table: Any, rows: Any, column: Any, values: Any) -> Any:
    """The reverse of `load_cells`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for first, cell in zip((0, HALF), _cells(context, builder, signature, arguments), strict=True):
            builder.store(builder.extract_element(arguments[3], cgutils.int32_t(first)), cell)

    return types.void(table, _ROW_PAIR, types.intp, values), emit


@intrinsic
def firsts(typing: Any, values: Any) -> Any:
    """Each row's first number, repeated in its lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_shuffle(builder, [0] * HALF + [HALF] * HALF, *arguments)

    return values(values), emit


@intrinsic
def totals(typing: Any, values: Any) -> Any:
    """Each row's sum, repeated in its lanes. It is added in the same order on every machine."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (sums,) = arguments
        for apart in (2, 1):
            sums = builder.fadd(sums, emit_shuffle(builder, [lane ^ apart for lane in range(LANES)], sums))
        return sums

    return values(values), emit


@intrinsic
def load_columns(typing: Any, table: Any, row: Any) -> Any:
    """The columns of `table[row : row + LANES]`, for a table that is `HALF` wide."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = emit_address(context, builder, table, *arguments)
        pairs = (builder.gep(start, [cgutils.int32_t(LANES * pair)]) for pair in range(HALF))
        parts = [emit_load(builder, pair, LANES) for pair in pairs]
        # Dealing the numbers out to two piles, and then again, turns rows into columns.
        for _ in range(2):
            piles = (range(first, 2 * LANES, 2) for first in (0, 1))
            parts = [emit_shuffle(builder, pile, *two) for pile in piles for two in (parts[:2], parts[2:])]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(Lanes(table.dtype), HALF)(table, types.intp), emit


def _cells(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The two addresses that a call means by its table, its rows and its column."""
    kind, (table, rows, column) = signature.args[0], arguments[:3]
    return [
        emit_address(context, builder, kind, table, row, column)
        for row in cgutils.unpack_tuple(builder, rows)
    ]
