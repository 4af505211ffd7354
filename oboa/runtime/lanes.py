"""Eight numbers that kernels treat as one, so that one instruction serves them all.

numba vectorises only long loops over consecutive items, and graphs need scattered rows and filtered
lists. LLVM maps this type onto whatever vector registers the machine has. No index is checked.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8

# For each mask, the lanes whose bits are set, and then the others.
_CHOSEN_FIRST = np.argsort(~np.arange(2**LANES)[:, None] >> np.arange(LANES) & 1, kind="stable")

# Kernels call an intrinsic without its first argument, which type checkers cannot know.
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic


class Lanes(types.Type):
    """Lanes of floats, which take +, -, * and /, or of uint32, which take & and |.

    The other operand may be one number. < and != give a mask: an integer with one bit for each lane.
    """

    def __init__(self, dtype: types.Number) -> None:
        super().__init__(f"Lanes({dtype})")
        self.dtype = dtype


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """`array[start : start + LANES]`. In a table, they come from the rows from `start` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_load(builder, emit_address(context, builder, array, *arguments), LANES)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, start: Any, values: Any) -> Any:
    """`array[start : start + LANES] = values`. In a table, they fill the rows from `start` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit_store(builder, emit_address(context, builder, array, *arguments[:2]), arguments[2])

    return types.void(array, types.intp, Lanes(array.dtype)), emit


@intrinsic
def take(typing: Any, array: Any, places: Any) -> Any:
    """`array[places]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        found = context.get_value_type(signature.return_type)(None)
        for lane in map(cgutils.int32_t, range(LANES)):
            place = builder.extract_element(arguments[1], lane)
            value = builder.load(emit_address(context, builder, array, arguments[0], place))
            found = builder.insert_element(found, value, lane)
        return found

    return Lanes(array.dtype)(array, Lanes(types.uint32)), emit


@intrinsic
def append(typing: Any, array: Any, count: Any, values: Any, mask: Any) -> Any:
    """Write the lanes that a mask chooses from `array[count]` on, and return the new count.

    Up to `LANES` items from there are overwritten, however few are chosen.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start, (count, values, mask) = emit_address(context, builder, array, *arguments[:2]), arguments[1:]
        # LLVM has no portable instruction that reorders lanes by a value.
        if "+avx2" in context.codegen().magic_tuple()[2]:
            orders = ir.ArrayType(values.type, 2**LANES)([*map(values.type, _CHOSEN_FIRST.tolist())])
            table = context.insert_unique_const(builder.module, "chosen_first", orders)
            order = builder.load(builder.gep(table, [cgutils.int32_t(0), mask]))
            emit_store(builder, start, _call(builder, "llvm.x86.avx2.permd", values, order))
        else:
            for lane in range(LANES):
                chosen_before = builder.ctpop(builder.and_(mask, mask.type(2**lane - 1)))
                value = builder.extract_element(values, cgutils.int32_t(lane))
                builder.store(value, builder.gep(start, [chosen_before]))
        return builder.add(count, builder.ctpop(mask))

    return types.intp(array, types.intp, Lanes(types.uint32), types.intp), emit


@intrinsic
def repeat(typing: Any, value: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_repeat(builder, arguments[0], LANES)

    return Lanes(value)(value), emit


@intrinsic
def as_floats(typing: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.uitofp(*arguments, context.get_value_type(signature.return_type))

    return Lanes(types.float64)(Lanes(types.uint32)), emit


@intrinsic
def root(typing: Any, values: Any) -> Any:
    """The square root of each lane, or of one number."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count = f"v{LANES}" if isinstance(values, Lanes) else ""
        return _call(builder, f"llvm.sqrt.{count}f64", *arguments)

    return values(values), emit


def larger(first: Any, second: Any) -> Any:
    """The larger value in each lane. Only kernels can call it."""


def smaller(first: Any, second: Any) -> Any:
    """The smaller value in each lane. Only kernels can call it."""


def emit_address(context: Any, builder: Any, kind: Any, array: Any, *indices: Any) -> Any:
    """Where an item of an array lies. The indices are not negative, and those left out are 0."""
    place = [builder.zext(index, cgutils.intp_t) for index in indices]
    place += [cgutils.intp_t(0)] * (kind.ndim - len(place))
    struct = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, kind, struct, place)


def emit_load(builder: Any, address: Any, count: int) -> Any:
    vector = ir.VectorType(address.type.pointee, count)
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=4)


def emit_store(builder: Any, address: Any, values: Any) -> None:
    builder.store(values, builder.bitcast(address, values.type.as_pointer()), align=4)


def emit_repeat(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, cgutils.int32_t(0))
    return emit_shuffle(builder, [0] * count, first)


def emit_shuffle(builder: Any, order: Sequence[int], *vectors: Any) -> Any:
    """Pick lanes from one vector, or from two, counting through the first and on through the second."""
    picks = ir.VectorType(cgutils.int32_t, len(order))(list(order))
    return builder.shuffle_vector(vectors[0], vectors[-1], picks)


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = ir.FunctionType(values[0].type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _compare(builder: Any, sign: str, first: Any, second: Any) -> Any:
    whole = isinstance(first.type.element, ir.IntType)
    return (builder.icmp_unsigned if whole else builder.fcmp_ordered)(sign, first, second)


def _mask(sign: str, builder: Any, *values: Any) -> Any:
    return builder.zext(builder.bitcast(_compare(builder, sign, *values), ir.IntType(LANES)), cgutils.intp_t)


def _select(sign: str, builder: Any, *values: Any) -> Any:
    return builder.select(_compare(builder, sign, *values), *values)


def _lanes_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def _define(operation: Callable[[Any, Any], Any], emit: Callable[..., Any], result: Any = None) -> None:
    """Teach numba an operation on two lanes, or on lanes and a number."""

    @type_callable(operation)
    def result_type(context: Any) -> Any:
        return lambda first, second: (lanes := _lanes_among(first, second)) and (result or lanes)

    @lower_builtin(operation, Lanes, Lanes)
    @lower_builtin(operation, Lanes, types.Number)
    @lower_builtin(operation, types.Number, Lanes)
    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _lanes_among(*signature.args)
        values = (
            value
            if kind == lanes
            else emit_repeat(builder, context.cast(builder, value, kind, lanes.dtype), LANES)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        return emit(builder, *values)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.or_, ir.IRBuilder.or_)
_define(operator.lt, partial(_mask, "<"), types.intp)
_define(operator.ne, partial(_mask, "!="), types.intp)
_define(larger, partial(_select, ">"))
_define(smaller, partial(_select, "<"))
