"""Vectors of eight doubles for numba, with an exponential.

numba's own `exp` is a scalar call into libm, and its loop vectoriser will not keep a matrix of sums in
registers. These intrinsics emit LLVM's vector instructions directly, which suit any CPU's width.
"""

import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 8
DOUBLES, INTEGERS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(64), LANES)
FUSE = ["contract"]
# Adding this leaves a number's nearest integer in the low bits.
ROUNDER = 1.5 * 2**52
# 2^r for |r| ≤ 1/2 to 2e-14, from the highest power down.
POLYNOMIAL = np.polynomial.Chebyshev.interpolate(np.exp2, 9, (-0.5, 0.5)).convert(
    kind=np.polynomial.Polynomial
)


class Vector(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, DOUBLES)


VECTOR = Vector()


def emitting(signature: Any, emit: Callable[..., Any]) -> Any:
    """What an intrinsic returns, for `emit(builder, *arguments)` that needs nothing else."""
    return signature, lambda _context, builder, _signature, arguments: emit(builder, *arguments)


def constant(value: float) -> Any:
    return DOUBLES([float(value)] * LANES)


def address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), DOUBLES.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Eight elements of a contiguous array, from this one on. Bounds are not checked."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(address(context, builder, array, *arguments), align=8)

    return VECTOR(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[2], address(context, builder, array, *arguments[:2]), align=8)

    return types.void(array, types.intp, VECTOR), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        first = builder.insert_element(constant(0), value, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return emitting(VECTOR(types.float64), emit)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), DOUBLES])
        add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f64")
        return builder.call(add, [ir.DoubleType()(-0.0), vector], fastmath=["reassoc"])

    return emitting(types.float64(VECTOR), emit)


@intrinsic
def exp2(_: Any, power: Any) -> Any:
    """2^t for t ≤ 0: a polynomial in t's fraction, with t's integer added to the exponent's bits."""

    def emit(builder: Any, power: Any) -> Any:
        power = builder.select(builder.fcmp_ordered(">", power, constant(-1000)), power, constant(-1000))
        rounded = builder.fadd(power, constant(ROUNDER))
        fraction = builder.fsub(power, builder.fsub(rounded, constant(ROUNDER)))
        value, *lower = map(constant, POLYNOMIAL.coef[::-1])
        for coefficient in lower:
            value = builder.fadd(builder.fmul(value, fraction, flags=FUSE), coefficient, flags=FUSE)
        exponent = builder.shl(builder.bitcast(rounded, INTEGERS), INTEGERS([52] * LANES))
        return builder.bitcast(builder.add(builder.bitcast(value, INTEGERS), exponent), DOUBLES)

    return emitting(VECTOR(VECTOR), emit)


@intrinsic
def add_scaled(_: Any, sums: Any, scale: Any, vectors: Any) -> Any:
    """sums + scale · vectors, over tuples, which stay in registers. `vectors` is aligned at its end."""

    def emit(builder: Any, result: Any, scale: Any, terms: Any) -> Any:
        for index, term in enumerate(cgutils.unpack_tuple(builder, terms)[-sums.count :]):
            product = builder.fmul(scale, term, flags=FUSE)
            value = builder.fadd(builder.extract_value(result, index), product, flags=FUSE)
            result = builder.insert_value(result, value, index)
        return result

    return emitting(sums(sums, VECTOR, vectors), emit)


def define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return emitting(VECTOR(VECTOR, VECTOR), lambda b, *pair: getattr(b, instruction)(*pair, flags=FUSE))

    overload(operation, strict=False)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == VECTOR else None)


define(operator.add, "fadd")
define(operator.sub, "fsub")
define(operator.mul, "fmul")


def vector_code(kernel: Any) -> str:
    """Describes the packed multiplications in a compiled kernel, and ends the run if it has none."""
    assembly = "".join(kernel.inspect_asm().values())
    for bits, register in ((512, "%zmm"), (256, "%ymm"), (128, r"(?:%xmm|\.2d)")):
        if found := re.findall(rf"(?:(?:fmadd\d+|mul)pd|fmla).*{register}", assembly):
            return f"{len(found)} packed multiplications of {bits} bits"
    raise SystemExit(f"numba compiled {kernel.__name__} without vector instructions")
