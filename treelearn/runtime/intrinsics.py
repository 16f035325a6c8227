"""LLVM intrinsics that load numbers from raw addresses and call kernels through function pointers.

With these, one compiled kernel serves every dtype, memory layout and discretizer, and code that a fit does not
use is never compiled.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import TypingError, typeof, types
from numba.core import cgutils, typing
from numba.core.base import BaseContext
from numba.core.dispatcher import Dispatcher
from numba.core.typing import Signature
from numba.extending import intrinsic

type IRValues = Sequence[ir.Value]
type IntrinsicDefinition = tuple[Signature, Callable[[BaseContext, ir.IRBuilder, Signature, IRValues], ir.Value]]


def _create_load_intrinsic(number_type: types.Number) -> Callable[[int], float]:
    """Return an intrinsic that loads a possibly unaligned ``number_type`` from an address and casts it to float64."""

    @intrinsic
    def load_number(typing_context: typing.Context, address: types.Integer) -> IntrinsicDefinition:
        def emit_ir(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: IRValues) -> ir.Value:
            pointer = builder.inttoptr(arguments[0], context.get_value_type(number_type).as_pointer())
            return context.cast(builder, builder.load(pointer, align=1), number_type, types.float64)

        return types.float64(types.int64), emit_ir

    return load_number


load_float64 = _create_load_intrinsic(types.float64)
load_float32 = _create_load_intrinsic(types.float32)
load_int64 = _create_load_intrinsic(types.int64)
load_byte = _create_load_intrinsic(types.uint8)


@intrinsic
def prefetch(typing_context: typing.Context, address: types.Integer) -> IntrinsicDefinition:
    """Prefetch the cache line at ``address`` for reading. An invalid address does not fault."""

    def emit_ir(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: IRValues) -> ir.Value:
        int32, byte_pointer = ir.IntType(32), ir.IntType(8).as_pointer()
        function_type = ir.FunctionType(ir.VoidType(), [byte_pointer, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte_pointer], function_type)
        builder.call(function, [builder.inttoptr(arguments[0], byte_pointer), int32(0), int32(3), int32(1)])
        return context.get_dummy_value()

    return types.void(types.int64), emit_ir


@intrinsic
def count_trailing_zeros(typing_context: typing.Context, bits: types.Integer) -> IntrinsicDefinition:
    """Return the index of the lowest set bit of a uint64."""

    def emit_ir(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: IRValues) -> ir.Value:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.uint64(types.uint64), emit_ir


class FunctionPointerType:
    """The signature of kernels that are called through a function pointer, inferred from example values.

    ``get_address(kernel)`` compiles a kernel for this signature, and ``call_indirect(address, arguments)`` calls it
    from another kernel with a tuple of arguments. Both are type-checked, and exceptions propagate to the caller.
    """

    def __init__(self, example_result: object, *example_arguments: object) -> None:
        self._examples = example_result, *example_arguments
        self.get_address = functools.cache(self._compile_kernel)

        @intrinsic
        def call_kernel(context: typing.Context, address: types.Integer, arguments: types.Tuple) -> IntrinsicDefinition:
            if tuple(map(types.unliteral, arguments.types)) != self._types[1:]:
                raise TypingError(f"A kernel that takes {self._types[1:]} is called with {arguments.types}.")
            return self._types[0](types.int64, arguments), self._emit_call

        self.call_indirect: Callable[[int, tuple[object, ...]], Any] = call_kernel

    @functools.cached_property
    def _types(self) -> tuple[types.Type, ...]:
        """The return type, followed by the argument types."""
        return tuple(map(typeof, self._examples))

    def _compile_kernel(self, kernel: Dispatcher) -> int:
        """Compile ``kernel`` for this signature, and return the address of its machine code."""
        return_type, argument_types = self._types[0], self._types[1:]
        kernel.compile(argument_types)
        overload = kernel.overloads[argument_types]
        if (actual_type := overload.signature.return_type) != return_type:
            raise TypeError(f"{kernel.py_func.__name__} returns {actual_type}, but must return {return_type}.")
        return overload.library.get_pointer_to_function(overload.fndesc.llvm_func_name)

    def _emit_call(self, context: BaseContext, builder: ir.IRBuilder, _: Signature, operands: IRValues) -> ir.Value:
        convention = context.call_conv
        return_type, argument_types = self._types[0], self._types[1:]
        function = builder.inttoptr(operands[0], convention.get_function_type(return_type, argument_types).as_pointer())
        arguments = cgutils.unpack_tuple(builder, operands[1])
        status, result = convention.call_function(builder, function, return_type, argument_types, arguments)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return result
