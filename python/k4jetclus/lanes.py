"""Eight numbers at once, as a numba type.

The loops over a layer's hits are too short for the compiler's own vectoriser. With these values the vector
code is explicit, and LLVM maps it onto whatever the processor has. The operators and the functions below take
lanes and plain numbers alike, so a formula written with them serves both. A number next to lanes takes the
lanes' type. Nothing checks bounds: arrays need WIDTH spare elements at their end.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from k4jetclus.jit import inline

WIDTH = 8
#: Lanes or a plain number.
Value = Any


class Lanes(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Lanes({element})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.element).get_value_type(), WIDTH))


def _element(kind: Any) -> Any:
    return kind.element if isinstance(kind, Lanes) else types.unliteral(kind)


def _common(a: Any, b: Any) -> Any:
    return b if isinstance(b, Lanes) and not isinstance(a, Lanes) else types.unliteral(a)


def _vector(builder: Any, elements: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(elements[0].type, WIDTH), ir.Undefined)
    for lane, element in enumerate(elements):
        vector = builder.insert_element(vector, element, cgutils.int32_t(lane))
    return vector


def _coerce(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    if isinstance(kind, Lanes):
        return value
    value = context.cast(builder, value, kind, _element(wanted))
    return _vector(builder, [value] * WIDTH) if isinstance(wanted, Lanes) else value


def _define(operation: Any, on_floats: str, on_integers: str, comparison: str = "") -> None:
    @type_callable(operation)
    def result_type(_context: Any) -> Callable[..., Any]:
        def typer(a: Any, b: Any) -> Any:
            if not isinstance(_common(a, b), Lanes):
                return None
            return Lanes(types.boolean) if comparison else _common(a, b)

        return typer

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _common(*signature.args)
        operands = [_coerce(context, builder, v, t, kind) for v, t in zip(values, signature.args, strict=True)]
        instruction = getattr(builder, on_floats if isinstance(kind.element, types.Float) else on_integers)
        return instruction(comparison, *operands) if comparison else instruction(*operands)

    for operands in [(Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)]:
        lower_builtin(operation, *operands)(lower)


_define(operator.add, "fadd", "add")
_define(operator.sub, "fsub", "sub")
_define(operator.mul, "fmul", "mul")
_define(operator.truediv, "fdiv", "")
_define(operator.and_, "", "and_")
_define(operator.or_, "", "or_")
for _operation, _symbol in [(operator.lt, "<"), (operator.le, "<="), (operator.gt, ">"), (operator.eq, "==")]:
    _define(_operation, "fcmp_ordered", "icmp_signed", _symbol)


def as_intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(definition)


@as_intrinsic
def where(_context: Any, condition: Any, a: Any, b: Any) -> Any:
    """`a` where the condition holds, otherwise `b`, without a branch."""
    kind = _common(a, b)
    if isinstance(condition, Lanes):
        kind = Lanes(_element(kind))

    def lower(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        choices = _coerce(context, builder, values[1], a, kind), _coerce(context, builder, values[2], b, kind)
        return builder.select(values[0], *choices)

    return kind(condition, a, b), lower


@as_intrinsic
def product(_context: Any, a: Any, b: Any) -> Any:
    """a * b, rounded before it is used, and never fused with the next addition."""
    kind = _common(a, b)

    def lower(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.fmul(*(_coerce(context, builder, v, t, kind) for v, t in zip(values, (a, b), strict=True)))

    return kind(a, b), lower


@as_intrinsic
def fused(_context: Any, a: Any, _b: Any, _c: Any) -> Any:
    """a * b + c with one rounding, for three values of one type."""

    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _call_llvm(builder, "fma", a, values)

    return a(a, a, a), lower


def _call_llvm(builder: Any, name: str, kind: Any, values: Any) -> Any:
    symbol = f"llvm.{name}.{f'v{WIDTH}' if isinstance(kind, Lanes) else ''}f{_element(kind).bitwidth}"
    prototype = ir.FunctionType(values[0].type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, symbol), values)


def _llvm_function(name: str) -> Callable[..., Any]:
    def apply(_context: Any, value: Any) -> Any:
        return value(value), lambda _c, builder, _s, values: _call_llvm(builder, name, value, values)

    return as_intrinsic(apply)


sqrt, absolute, exp, log = map(_llvm_function, ("sqrt", "fabs", "exp", "log"))


def _reinterpretation(target: Any) -> Callable[..., Any]:
    def apply(_context: Any, value: Any) -> Any:
        result = Lanes(target) if isinstance(value, Lanes) else target

        def lower(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            return builder.bitcast(values[0], context.get_value_type(result))

        return result(value), lower

    return as_intrinsic(apply)


#: Between a double and its 64 bits.
to_bits, from_bits = _reinterpretation(types.int64), _reinterpretation(types.float64)


def _picking(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


def _choice(symbol: str) -> Callable[..., Any]:
    def apply(_context: Any, a: Any, b: Any) -> Any:
        kind = _common(a, b)

        def lower(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            x, y = (_coerce(context, builder, v, t, kind) for v, t in zip(values, (a, b), strict=True))
            return _picking(symbol)(builder, x, y)

        return kind(a, b), lower

    return as_intrinsic(apply)


#: Of two floats. If either is NaN, the result is the second.
minimum, maximum = _choice("<"), _choice(">")


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    def apply(_context: Any, lanes: Any) -> Any:
        def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            vector, width = values[0], WIDTH
            while (width := width // 2) > 0:
                picks = (ir.Constant(ir.VectorType(cgutils.int32_t, width), [*range(k, k + width)]) for k in (0, width))
                vector = combine(builder, *[builder.shuffle_vector(vector, vector, pick) for pick in picks])
            return builder.extract_element(vector, cgutils.int32_t(0))

        return lanes.element(lanes), lower

    return as_intrinsic(apply)


#: Over the lanes of floats, in a fixed order.
lowest, highest, total = map(_reduction, (_picking("<"), _picking(">"), lambda builder, a, b: builder.fadd(a, b)))


@as_intrinsic
def any_of(_context: Any, conditions: Any) -> Any:
    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))

    return types.boolean(conditions), lower


@as_intrinsic
def as_bits(_context: Any, conditions: Any) -> Any:
    """An integer with bit k set where lane k holds."""

    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(conditions), lower


def _conversion(target: Any) -> Callable[..., Any]:
    def convert(_context: Any, value: Any) -> Any:
        source = _element(value)
        result = Lanes(target) if isinstance(value, Lanes) else target
        narrower = source.bitwidth > target.bitwidth
        instruction = {
            (True, True): "fptrunc" if narrower else "fpext",
            (True, False): "fptosi",
            (False, True): "sitofp",
            (False, False): "trunc" if narrower else "sext",
        }[isinstance(source, types.Float), isinstance(target, types.Float)]

        def lower(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            return getattr(builder, instruction)(values[0], context.get_value_type(result))

        return result(value), lower

    return as_intrinsic(convert)


f32, f64, i32, i64 = map(_conversion, (types.float32, types.float64, types.int32, types.int64))


@as_intrinsic
def fill(_context: Any, value: Any) -> Any:
    """The same number in every lane."""
    result = Lanes(_element(value))
    return result(value), lambda context, builder, _, values: _coerce(context, builder, values[0], value, result)


@as_intrinsic
def lane(_context: Any, lanes: Any, _index: Any) -> Any:
    return lanes.element(lanes, types.int32), lambda _c, builder, _s, values: builder.extract_element(*values)


@as_intrinsic
def with_lane(_context: Any, lanes: Any, _index: Any, _value: Any) -> Any:
    signature = lanes(lanes, types.int32, lanes.element)
    return signature, lambda _c, builder, _s, values: builder.insert_element(values[0], values[2], values[1])


@as_intrinsic
def consecutive(_context: Any, _start: Any) -> Any:
    """start, start + 1, ... as 32-bit integers."""

    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        steps = ir.Constant(ir.VectorType(cgutils.int32_t, WIDTH), list(range(WIDTH)))
        return builder.add(_vector(builder, [values[0]] * WIDTH), steps)

    return Lanes(types.int32)(types.int32), lower


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), [index])


@as_intrinsic
def item(_context: Any, array: Any, _index: Any) -> Any:
    """array[index], without numba's handling of negative indices."""

    def lower(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=1)

    return array.dtype(array, types.intp), lower


@as_intrinsic
def put(_context: Any, array: Any, _index: Any, _value: Any) -> Any:
    """array[index] = value, likewise."""

    def lower(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values[0], values[1]), align=1)

    return types.void(array, types.intp, array.dtype), lower


@as_intrinsic
def load(_context: Any, array: Any, _start: Any) -> Any:
    """array[start : start + WIDTH] of a contiguous array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.bitcast(_address(context, builder, array, *values), pointer), align=1)

    return (Lanes(array.dtype)(array, types.intp), lower) if array.layout == "C" else None


class _VolatileStore(ir.instructions.StoreInstr):
    """LLVM would turn a store that changes only some lanes into a masked one, which is very slow on AMD."""

    def descr(self, buffer: list[str]) -> None:
        super().descr(buffer)
        buffer[-1] = buffer[-1].replace("store ", "store volatile ", 1)


@as_intrinsic
def store(_context: Any, array: Any, _start: Any, lanes: Any) -> Any:
    """array[start : start + WIDTH] = lanes, for a contiguous array."""

    def lower(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1])
        instruction = builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=1)
        instruction.__class__ = _VolatileStore

    fits = array.layout == "C" and lanes == Lanes(array.dtype)
    return (types.void(array, types.intp, lanes), lower) if fits else None


@as_intrinsic
def gather(_context: Any, array: Any, indices: Any) -> Any:
    """array[indices], for lanes of indices."""

    def lower(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        each = (builder.extract_element(values[1], cgutils.int32_t(lane)) for lane in range(WIDTH))
        addresses = [_address(context, builder, array, values[0], builder.sext(i, cgutils.intp_t)) for i in each]
        return _vector(builder, [builder.load(address, align=1) for address in addresses])

    return Lanes(array.dtype)(array, indices), lower


@inline
def padded(n: int) -> int:
    """A row length with spare lanes after n elements, which keeps the rows of a table aligned."""
    return (n + 2 * WIDTH - 1) // WIDTH * WIDTH


@inline
def next_block(start: int) -> int:
    """start + WIDTH, for a multiple of WIDTH. LLVM cannot count a loop written so, and does not unroll it."""
    return (start | (WIDTH - 1)) + 1


@inline
def tagged(value: Value, number: Value, mask: int) -> Value:
    """A double with a number in its lowest bits, so that one pass finds a minimum and its place."""
    return from_bits((to_bits(value) & ~mask) | number)
