"""A SIMD vector type for numba kernels, and its intrinsics.

Without explicit vectors, LLVM keeps accumulators in memory and loads scattered pixels one at a time, at a
third of the speed. A vector has `LANE_COUNT` lanes of float32, int32 or bool. Python's operators apply
between two vectors, or between a vector and a scalar. Arrays must be contiguous and are indexed as flat
arrays, without bounds checks.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.typing import templates
from numba.extending import intrinsic, lower_builtin, models, register_model

type SimdVector = Any  # the type exists only inside kernels

MAX_LANE_COUNT = 16  # on any processor
LANE_COUNT = MAX_LANE_COUNT if binding.get_host_cpu_features().get("avx512f") else 8
MASKED_OR_WIDTH = 8  # uint16 elements that one call of `masked_or` updates

_I1, _I16, _I32, _I64 = map(ir.IntType, (1, 16, 32, 64))
_FASTMATH_FLAGS = "contract", "reassoc", "arcp", "nsz"

# From the name of a function in `operator` to the LLVM instruction or comparison predicate.
_ARITHMETIC_INSTRUCTIONS = {
    "add": "add",
    "sub": "sub",
    "mul": "mul",
    "truediv": "div",
    "and": "and_",
    "or": "or_",
    "rshift": "ashr",
    "lshift": "shl",
}
_COMPARISON_PREDICATES = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}


class _VectorType(types.Type):
    def __init__(self, element_type: Any) -> None:
        self.element_type = element_type
        super().__init__(f"SIMD vector of {element_type}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: Any) -> None:
        element_type = manager.lookup(vector_type.element_type).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element_type, LANE_COUNT))


_FLOAT_VECTOR = _VectorType(types.float32)
_INT_VECTOR = _VectorType(types.int32)
_BOOL_VECTOR = _VectorType(types.boolean)


def _promote_types(*operand_types: Any) -> Any:
    """Return the vector type that can hold all these vector and scalar types."""
    element_types = [getattr(operand_type, "element_type", operand_type) for operand_type in operand_types]
    if any(isinstance(element_type, types.Float) for element_type in element_types):
        return _FLOAT_VECTOR
    if any(isinstance(element_type, types.Integer) for element_type in element_types):
        return _INT_VECTOR
    return _BOOL_VECTOR


class _Emitter:
    """LLVM's IR builder, with the arguments of the call for which it emits instructions."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context = context
        self.builder = builder
        self.arguments = arguments
        self.argument_types = signature.args
        self.return_type = signature.return_type

    def cast_scalar(self, index: int, scalar_type: Any) -> Any:
        """Return argument `index` as a scalar of `scalar_type`."""
        return self.context.cast(self.builder, self.arguments[index], self.argument_types[index], scalar_type)

    def cast_vector(self, index: int, vector_type: Any) -> Any:
        """Return argument `index` as a vector of `vector_type`. A scalar is broadcast."""
        value, source_type = self.arguments[index], self.argument_types[index]
        llvm_type = self.context.get_value_type(vector_type)
        if not isinstance(source_type, _VectorType):
            return self.broadcast_scalar(self.cast_scalar(index, vector_type.element_type), LANE_COUNT)
        if source_type == vector_type:
            return value
        if source_type == _BOOL_VECTOR:
            return self.builder.select(value, llvm_type([1] * LANE_COUNT), llvm_type([0] * LANE_COUNT))
        convert = self.builder.sitofp if vector_type == _FLOAT_VECTOR else self.builder.fptosi
        return convert(value, llvm_type)

    def broadcast_scalar(self, value: Any, lane_count: int) -> Any:
        undefined = ir.VectorType(value.type, lane_count)(ir.Undefined)
        vector = self.builder.insert_element(undefined, value, _I32(0))
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(_I32, lane_count)(None))

    def get_data_pointer(self, index: int) -> Any:
        """Return the pointer to the first element of the array in argument `index`."""
        array_struct = self.context.make_array(self.argument_types[index])
        return array_struct(self.context, self.builder, self.arguments[index]).data

    def get_element_pointer(self, index: int, pointee_type: Any) -> Any:
        """Return a pointer into the array in argument `index`, at the offset in argument `index + 1`."""
        pointer = self.builder.gep(self.get_data_pointer(index), [self.cast_scalar(index + 1, types.intp)])
        return self.builder.bitcast(pointer, pointee_type.as_pointer())

    def emit_call(self, name: str, return_type: Any, *arguments: Any, **options: Any) -> Any:
        function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, function_type, name)
        return self.builder.call(function, arguments, **options)

    def emit_comparison(self, predicate: str) -> Any:
        """Compare the first two arguments lane by lane."""
        vector_type = _promote_types(*self.argument_types)
        compare = self.builder.fcmp_ordered if vector_type == _FLOAT_VECTOR else self.builder.icmp_signed
        return compare(predicate, self.cast_vector(0, vector_type), self.cast_vector(1, vector_type))

    def emit_select(self, condition: Any, index: int) -> Any:
        """Select argument `index` in the lanes where `condition` is true, and `index + 1` in the others."""
        if_true = self.cast_vector(index, self.return_type)
        if_false = self.cast_vector(index + 1, self.return_type)
        return self.builder.select(condition, if_true, if_false)


def _define_intrinsic(infer_type: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Return a decorator that turns a function that emits IR into a function that kernels can call.

    The decorated function receives an `_Emitter`, then the LLVM values of the arguments. `infer_type` maps
    the arguments' numba types to the return type.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit(_Emitter(context, builder, signature, arguments), *arguments)

        # numba reads the parameter count from the typing function's signature, so `*args` is no option.
        typing_functions = {
            2: lambda _, a: (infer_type(a)(a), generate_code),
            3: lambda _, a, b: (infer_type(a, b)(a, b), generate_code),
            4: lambda _, a, b, c: (infer_type(a, b, c)(a, b, c), generate_code),
            6: lambda _, a, b, c, d, e: (infer_type(a, b, c, d, e)(a, b, c, d, e), generate_code),
        }
        typing_function = typing_functions[emit.__code__.co_argcount]
        typing_function.__name__ = emit.__name__
        typing_function.__doc__ = emit.__doc__
        return intrinsic(typing_function)

    return decorate


def _register_operator(
    function: Any, emit: Callable[[_Emitter], Any], infer_type: Callable[..., Any]
) -> None:
    """Overload the binary operator `function` for operands of which at least one is a vector."""

    class OperatorTemplate(templates.AbstractTemplate):
        def generic(self, operand_types: Any, _: Any) -> Any:
            if any(isinstance(operand_type, _VectorType) for operand_type in operand_types):
                return infer_type(*operand_types)(*operand_types)
            return None

    templates.infer_global(function)(OperatorTemplate)
    for operand_types in (_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType):
        lower_builtin(function, *operand_types)(lambda *call: emit(_Emitter(*call)))


def _register_arithmetic(name: str, instruction: str) -> None:
    def emit(emitter: _Emitter) -> Any:
        operands = emitter.cast_vector(0, emitter.return_type), emitter.cast_vector(1, emitter.return_type)
        if emitter.return_type == _FLOAT_VECTOR:
            return getattr(emitter.builder, f"f{instruction}")(*operands, flags=_FASTMATH_FLAGS)
        return getattr(emitter.builder, instruction)(*operands)

    for variant in name, f"i{name}":
        _register_operator(getattr(operator, f"__{variant}__"), emit, _promote_types)


def _register_comparison(name: str, predicate: str) -> None:
    _register_operator(
        getattr(operator, name), lambda emitter: emitter.emit_comparison(predicate), lambda *_: _BOOL_VECTOR
    )


for _name, _instruction in _ARITHMETIC_INSTRUCTIONS.items():
    _register_arithmetic(_name, _instruction)
for _name, _predicate in _COMPARISON_PREDICATES.items():
    _register_comparison(_name, _predicate)


@_define_intrinsic(lambda array, _: _promote_types(array.dtype))
def load(emitter: _Emitter, array: Any, start: Any) -> Any:
    """Return `array.flat[start : start + LANE_COUNT]`. Integers narrower than int32 are zero-extended."""
    stored_type = ir.VectorType(emitter.context.get_value_type(emitter.argument_types[0].dtype), LANE_COUNT)
    vector = emitter.builder.load(emitter.get_element_pointer(0, stored_type), align=1)
    if emitter.return_type == _INT_VECTOR:
        return emitter.builder.zext(vector, ir.VectorType(_I32, LANE_COUNT))
    return vector


@_define_intrinsic(lambda *_: types.void)
def store(emitter: _Emitter, array: Any, start: Any, values: Any) -> None:
    """Set `array.flat[start : start + LANE_COUNT] = values`, truncating to the array's dtype."""
    dtype = emitter.argument_types[0].dtype
    vector = emitter.cast_vector(2, _promote_types(dtype))
    stored_type = ir.VectorType(emitter.context.get_value_type(dtype), LANE_COUNT)
    truncated = emitter.builder.trunc(vector, stored_type)
    emitter.builder.store(truncated, emitter.get_element_pointer(0, stored_type), align=1)


@_define_intrinsic(lambda array, _: _promote_types(array.dtype))
def gather(emitter: _Emitter, array: Any, indices: Any) -> Any:
    """Return `array.flat[indices]`.

    Each lane loads four bytes, so with a narrower dtype it also holds the elements that follow.
    """
    vector_type = emitter.context.get_value_type(emitter.return_type)
    if LANE_COUNT < MAX_LANE_COUNT:  # without AVX-512, the gather instruction is slow or absent
        return _emit_scalar_gather(emitter, vector_type, indices)
    builder = emitter.builder
    element_type = emitter.context.get_value_type(emitter.argument_types[0].dtype)
    pointers = builder.gep(emitter.get_data_pointer(0), [indices], source_etype=element_type)
    pointers.type = ir.VectorType(pointers.type, LANE_COUNT)  # llvmlite infers a single pointer
    pointers = builder.bitcast(pointers, ir.VectorType(vector_type.element.as_pointer(), LANE_COUNT))
    name = f"llvm.masked.gather.v{LANE_COUNT}{vector_type.element.intrinsic_name}.v{LANE_COUNT}p0"
    mask = ir.VectorType(_I1, LANE_COUNT)([1] * LANE_COUNT)
    return emitter.emit_call(name, vector_type, pointers, _I32(1), mask, vector_type(None))


def _emit_scalar_gather(emitter: _Emitter, vector_type: Any, indices: Any) -> Any:
    """Emit one load for each lane. The indices are extracted two at a time, as int64."""
    builder = emitter.builder
    data_pointer = emitter.get_data_pointer(0)
    vector = vector_type(ir.Undefined)
    index_pairs = builder.bitcast(indices, ir.VectorType(_I64, LANE_COUNT // 2))
    for lane in range(LANE_COUNT):
        index_pair = builder.extract_element(index_pairs, _I32(lane // 2))
        index = builder.lshr(index_pair, _I64(32)) if lane % 2 else builder.and_(index_pair, _I64(2**32 - 1))
        pointer = builder.bitcast(builder.gep(data_pointer, [index]), vector_type.element.as_pointer())
        vector = builder.insert_element(vector, builder.load(pointer, align=1), _I32(lane))
    return vector


@_define_intrinsic(lambda _: _FLOAT_VECTOR)
def to_float32(emitter: _Emitter, value: Any) -> Any:
    """Convert a vector, or broadcast a scalar, to a float32 vector."""
    return emitter.cast_vector(0, _FLOAT_VECTOR)


@_define_intrinsic(lambda _: _INT_VECTOR)
def to_int32(emitter: _Emitter, value: Any) -> Any:
    """Convert a vector, or broadcast a scalar, to an int32 vector. Rounds toward 0; values must fit."""
    return emitter.cast_vector(0, _INT_VECTOR)


@_define_intrinsic(lambda _: _INT_VECTOR)
def make_ramp(emitter: _Emitter, start: Any) -> Any:
    """Return the int32 vector `start, start + 1, ...`."""
    lane_indices = ir.VectorType(_I32, LANE_COUNT)(list(range(LANE_COUNT)))
    return emitter.builder.add(emitter.cast_vector(0, _INT_VECTOR), lane_indices)


@_define_intrinsic(lambda _, if_true, if_false: _promote_types(if_true, if_false))
def where(emitter: _Emitter, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Select lane by lane, as `np.where` does."""
    return emitter.emit_select(condition, 1)


@_define_intrinsic(_promote_types)
def minimum(emitter: _Emitter, first: Any, second: Any) -> Any:
    """Return the lane-wise minimum, or `second` where `first` is NaN."""
    return emitter.emit_select(emitter.emit_comparison("<"), 0)


@_define_intrinsic(_promote_types)
def maximum(emitter: _Emitter, first: Any, second: Any) -> Any:
    """Return the lane-wise maximum, or `second` where `first` is NaN."""
    return emitter.emit_select(emitter.emit_comparison(">"), 0)


@_define_intrinsic(lambda _: _FLOAT_VECTOR)
def sqrt(emitter: _Emitter, vector: Any) -> Any:
    """Return the lane-wise square root of a float32 vector."""
    return emitter.emit_call(f"llvm.sqrt.v{LANE_COUNT}f32", vector.type, vector)


@_define_intrinsic(lambda _: types.float32)
def reduce_sum(emitter: _Emitter, vector: Any) -> Any:
    """Return the sum of the lanes of a float32 vector."""
    element_type = vector.type.element
    name = f"llvm.vector.reduce.fadd.v{LANE_COUNT}f32"
    return emitter.emit_call(name, element_type, element_type(-0.0), vector, fastmath=_FASTMATH_FLAGS)


@_define_intrinsic(lambda _: types.int64)
def to_bitmask(emitter: _Emitter, condition: Any) -> Any:
    """Return an integer in which bit i is set if lane i of a bool vector is true."""
    return emitter.builder.zext(emitter.builder.bitcast(condition, ir.IntType(LANE_COUNT)), _I64)


@_define_intrinsic(lambda _: types.int64)
def count_trailing_zeros(emitter: _Emitter, bitmask: Any) -> Any:
    """Return the index of the lowest set bit of an int64."""
    return emitter.builder.cttz(bitmask, _I1(0))


@_define_intrinsic(lambda *_: _INT_VECTOR)
def dot_pairs(emitter: _Emitter, factors: Any, start: Any, pairs: Any) -> Any:
    """Return the dot product of each lane's two int16 with the int16 `factors.flat[start : start + 2]`."""
    builder = emitter.builder
    narrow_type = ir.VectorType(_I16, 2 * LANE_COUNT)
    wide_type = ir.VectorType(_I32, 2 * LANE_COUNT)
    factor_pair = builder.load(emitter.get_element_pointer(0, _I32), align=1)
    operands = emitter.broadcast_scalar(factor_pair, LANE_COUNT), pairs
    products = builder.mul(
        *(builder.sext(builder.bitcast(operand, narrow_type), wide_type) for operand in operands)
    )
    shuffle_masks = (pairs.type(list(range(parity, 2 * LANE_COUNT, 2))) for parity in range(2))
    return builder.add(*(builder.shuffle_vector(products, products, mask) for mask in shuffle_masks))


@_define_intrinsic(lambda *_: types.void)
def masked_or(emitter: _Emitter, array: Any, start: Any, masks: Any, mask_start: Any, value: Any) -> None:
    """Apply `array.flat[start:] |= masks.flat[mask_start:] & value` to `MASKED_OR_WIDTH` uint16 elements."""
    builder = emitter.builder
    row_type = ir.VectorType(_I16, MASKED_OR_WIDTH)
    mask = builder.load(emitter.get_element_pointer(2, row_type), align=1)
    target = emitter.get_element_pointer(0, row_type)
    new_bits = builder.and_(
        mask, emitter.broadcast_scalar(emitter.cast_scalar(4, types.uint16), MASKED_OR_WIDTH)
    )
    builder.store(builder.or_(builder.load(target, align=1), new_bits), target, align=1)
