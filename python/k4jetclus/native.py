"""Calls between kernels that were compiled apart, and memory seen as arrays.

A kernel that calls another by name holds a copy of it, and is compiled anew for each variant of it. Called by its
address, the other is compiled and cached once, and can be chosen at run time.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic, lower_builtin, type_callable
from numba.np.arrayobj import populate_array

from k4jetclus.lanes import as_intrinsic

REAL, WHOLE, FLAG, NOTHING = types.float64, types.int64, types.boolean, types.none


def read(dtype: Any) -> Any:
    """The type of a flat argument that is annotated as Input."""
    return types.Array(numba.from_dtype(np.dtype(dtype)), 1, "A", readonly=True)


def whole(dtype: Any, dimensions: int = 1) -> Any:
    """The type of one annotated as Array."""
    return types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C")


#: px, py, pz, E and offsets.
EVENTS = (*[read("f8")] * 4, read("i8"))


def caller(result: Any, *parameters: Any) -> Any:
    """For compiled code: call(address, arguments), where the address is call.address_of(kernel)."""

    def call(_context: Any, _address: Any, _arguments: Any) -> Any:
        def lower(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            convention = context.call_conv
            function = builder.inttoptr(values[0], convention.get_function_type(result, parameters).as_pointer())
            arguments = cgutils.unpack_tuple(builder, values[1])
            status, value = convention.call_function(builder, function, result, parameters, arguments)
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return value

        return result(WHOLE, types.Tuple(parameters)), lower

    def address_of(kernel: Any) -> int:
        compiled = kernel.compiled_for(parameters)
        if compiled.signature.return_type != result:
            raise TypeError(f"{kernel.__name__} returns {compiled.signature.return_type}, not {result}")
        return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)

    declared = intrinsic(call)
    declared.address_of = address_of
    return declared


@as_intrinsic
def call_c(_context: Any, _address: Any, arguments: Any) -> Any:
    """A C function of 64-bit integers that returns nothing."""

    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.intp_t] * len(arguments))
        builder.call(builder.inttoptr(values[0], prototype.as_pointer()), cgutils.unpack_tuple(builder, values[1]))

    return NOTHING(WHOLE, types.UniTuple(WHOLE, len(arguments))), lower


def _flat_array(context: Any, builder: Any, kind: Any, start: Any, size: Any, owner: Any) -> Any:
    array = context.make_array(kind)(context, builder)
    itemsize = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    populate_array(
        array, builder.bitcast(start, array.data.type), [builder.udiv(size, itemsize)], [itemsize], itemsize, owner
    )
    return impl_ret_borrowed(context, builder, kind, array._getvalue())


@as_intrinsic
def memory_at(_context: Any, _address: Any, _size: Any) -> Any:
    """Bytes that something else owns."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = builder.inttoptr(values[0], cgutils.voidptr_t)
        return _flat_array(context, builder, signature.return_type, start, values[1], None)

    return whole("u1")(WHOLE, WHOLE), lower


def viewed(array: np.ndarray, dtype: Any) -> np.ndarray:
    """A contiguous array's memory as flat elements of another type. numba's own `view` is slow to compile."""
    return np.ndarray(array.nbytes // np.dtype(dtype).itemsize, dtype, array)


@type_callable(viewed)
def _type_viewed(_context: Any) -> Callable[..., Any]:
    return lambda array, dtype: types.Array(dtype.dtype, 1, "C") if array.layout == "C" else None


@lower_builtin(viewed, types.Array, types.Any)
def _lower_viewed(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    old = context.make_array(signature.args[0])(context, builder, values[0])
    size = builder.mul(old.nitems, old.itemsize)
    return _flat_array(context, builder, signature.return_type, old.data, size, old.meminfo)
