"""Calls C functions by address from kernels, which keeps those kernels cacheable."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _define_native_call(_typing_context: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at `address` with a tuple of 64-bit integers and addresses.

    The result is an int64. If the function returns a C `int`, only the low 32 bits are valid.
    """

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        int64 = ir.IntType(64)
        function_type = ir.FunctionType(int64, [int64] * len(arguments))
        function = builder.inttoptr(values[0], function_type.as_pointer())
        return builder.call(function, [builder.extract_value(values[1], i) for i in range(len(arguments))])

    return types.int64(address, arguments), generate_code


call_native_function: Any = intrinsic(_define_native_call)
