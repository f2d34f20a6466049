"""A vector type for numba, with one chain in each lane.

Left to itself, the compiler keeps a sum over chains in memory, which is several times slower. A vector has the usual
arithmetic, with vectors and with numbers. A comparison gives 0 or 1 in each lane, and whole numbers load as floats.
LLVM splits a vector into whatever registers the processor has.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, njit, types
from numba.extending import lower_builtin, models, register_model, type_callable

from lpsdsl.sampling.compiled.arguments import LANES

_INT, _FLOAT = ir.IntType(32), ir.FloatType()
# Its function's first argument is numba's own, which the type checker would expect of every caller.
intrinsic: Any = extending.intrinsic


# The loops allocate nothing, so they do without numba's counting of references, which would be most of their time.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INLINED: dict[str, Any] = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
inlined: Any = njit(**_INLINED)


def compiled(function: Callable[..., Any]) -> Any:
    """It runs without the interpreter's lock. Its code is cached beside the package, or else in the user's cache."""
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        # Nowhere can be written to.
        return njit(**_OPTIONS)(function)


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count))


def _spread(builder: Any, number: Any, count: int = LANES) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, count)(ir.Undefined), number, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, count)(None))


def _converted(context: Any, builder: Any, value: Any, kind: Any, wanted: Vector) -> Any:
    if not isinstance(kind, Vector):
        return _spread(builder, context.cast(builder, value, kind, wanted.dtype), wanted.count)
    if kind.dtype == wanted.dtype:
        return value
    if kind.dtype in types.integer_domain:
        convert = builder.sitofp
    elif wanted.dtype in types.integer_domain:
        convert = builder.fptosi
    else:
        convert = builder.fpext if wanted.dtype == types.float64 else builder.fptrunc
    return convert(value, context.get_value_type(wanted))


def _pointer(context: Any, builder: Any, array: Any, kind: Any, index: Any, count: int) -> Any:
    start = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    return builder.bitcast(start, ir.VectorType(context.get_data_type(kind.dtype), count).as_pointer())


def _loader(count: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        """From a place in the flattened array."""
        result = Vector(types.float64 if array.dtype == types.float64 else types.float32, count)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            loaded = builder.load(_pointer(context, builder, values[0], array, values[1], count), align=1)
            return _converted(context, builder, loaded, Vector(array.dtype, count), result)

        return result(array, types.intp), generate

    return load


# LLVM handles only powers of two well.
load, load_32, load_16, load_8 = map(_loader, (LANES, 32, 16, 8))


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = _converted(context, builder, values[2], vector, Vector(array.dtype, vector.count))
        builder.store(value, _pointer(context, builder, values[0], array, values[1], vector.count), align=1)

    return types.void(array, types.intp, vector), generate


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        while (half := sums.type.count // 2) > 0:
            halves = (ir.VectorType(_INT, half)(list(range(start, start + half))) for start in (0, half))
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, lanes) for lanes in halves))
        return builder.extract_element(sums, _INT(0))

    return vector.dtype(vector), generate


def _define(function: Any, build: Callable[[Any, Any, Any], Any]) -> None:
    """A function of two vectors, or of a vector and a number, in the wider precision of the vectors."""

    @type_callable(function)
    def result_type(_: Any) -> Any:
        def widest(left: Any, right: Any) -> Any:
            vectors = [kind for kind in (left, right) if isinstance(kind, Vector)]
            return max(vectors, key=lambda kind: kind.dtype.bitwidth, default=None)

        return widest

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        both = zip(values, signature.args, strict=True)
        return build(builder, *(_converted(context, builder, *each, signature.return_type) for each in both))

    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *kinds)(generate)


def maximum(left: Any, right: Any) -> Any:
    """Lane by lane, in compiled code only."""


_FUSED = ["contract"]
_define(operator.add, lambda b, x, y: b.fadd(x, y, flags=_FUSED))
_define(operator.sub, lambda b, x, y: b.fsub(x, y, flags=_FUSED))
_define(operator.mul, lambda b, x, y: b.fmul(x, y, flags=_FUSED))
_define(operator.truediv, lambda b, x, y: b.fdiv(x, y))
_define(operator.lt, lambda b, x, y: b.uitofp(b.fcmp_ordered("<", x, y), x.type))
_define(operator.eq, lambda b, x, y: b.uitofp(b.fcmp_ordered("==", x, y), x.type))
_define(maximum, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))


@intrinsic
def exp(_: Any, vector: Any) -> Any:
    """2ᵏ·eʳ with |r| ≤ log(2)/2, by Taylor's series to 1 part in 10⁷. The argument is clipped to ±60."""
    result = Vector(types.float32)

    def generate(context: Any, b: Any, signature: Any, values: Any) -> Any:
        def number(value: float) -> Any:
            return _spread(b, _FLOAT(value))

        x = _converted(context, b, values[0], vector, result)
        for comparison, limit in ((">", number(-60)), ("<", number(60))):
            x = b.select(b.fcmp_ordered(comparison, x, limit), x, limit)
        # Adding 1.5·2²³ rounds to a whole number, which then stands in the low bits. 127 is the exponent's bias.
        shift = number(1.5 * 2**23 + 127)
        k = b.fadd(b.fmul(x, number(1 / math.log(2)), flags=_FUSED), shift, flags=_FUSED)
        r = b.fsub(x, b.fmul(b.fsub(k, shift), number(math.log(2)), flags=_FUSED), flags=_FUSED)
        series = number(1 / 720)
        for power in range(5, -1, -1):
            series = b.fadd(b.fmul(series, r, flags=_FUSED), number(1 / math.factorial(power)), flags=_FUSED)
        exponent = b.shl(b.bitcast(k, ir.VectorType(_INT, LANES)), _spread(b, _INT(23)))
        return b.fmul(series, b.bitcast(exponent, x.type))

    return result(vector), generate


@intrinsic
def uniform(_: Any, key: Any, counter: Any, chain: Any) -> Any:
    """A number strictly between 0 and 1 for each of the chains from `chain` on, which depends on the arguments alone.

    SplitMix64 turns the key and the counter into two words. Each enters a round of MurmurHash3's finaliser.
    """
    result = Vector(types.float32)

    def generate(context: Any, b: Any, signature: Any, values: Any) -> Any:
        def mixed(x: Any, number: Any, shifts: tuple[int, ...], factors: tuple[int, ...]) -> Any:
            for shift, factor in zip(shifts, (*factors, 1), strict=True):
                x = b.mul(b.xor(x, b.lshr(x, number(shift))), number(factor))
            return x

        wide = ir.IntType(64)
        words = b.add(values[0], b.mul(values[1], wide(0x9E3779B97F4A7C15)))
        words = mixed(words, wide, (30, 27, 31), (0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
        x = b.add(_spread(b, b.trunc(values[2], _INT)), ir.VectorType(_INT, LANES)(list(range(LANES))))
        for word in (words, b.lshr(words, wide(32))):
            x = b.xor(x, _spread(b, b.trunc(word, _INT)))
            x = mixed(x, lambda value: _spread(b, _INT(value)), (16, 13, 16), (0x85EBCA6B, 0xC2B2AE35))
        odd = b.sitofp(b.or_(b.lshr(x, _spread(b, _INT(1))), _spread(b, _INT(1))), context.get_value_type(result))
        return b.fmul(odd, _spread(b, _FLOAT(2.0**-31 * (1 - 2.0**-22))))

    return result(types.int64, types.int64, types.int64), generate


@intrinsic
def ones_in(_: Any, word: Any) -> Any:
    """The number of bits that are set."""
    return types.int64(types.uint64), lambda context, builder, signature, values: builder.ctpop(values[0])
