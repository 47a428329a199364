"""The FLOPs and the least bytes of an operator, from its arguments. What cannot be counted is None."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from harness.model.dtypes import DTYPES
from harness.model.host import OperatorArgument

Arguments = Sequence[OperatorArgument]


class Family(Enum):
    PRODUCT = auto()
    CONVOLUTION = auto()
    ATTENTION = auto()
    NORM = auto()  # softmax too: one fused kernel over rows
    ELEMENTWISE = auto()
    REDUCTION = auto()
    COPY = auto()
    OTHER = auto()


MATRIX_FAMILIES = (Family.PRODUCT, Family.CONVOLUTION, Family.ATTENTION)


@dataclass(frozen=True)
class OperatorWork:
    flops: float | None = None  # outside `MATRIX_FAMILIES`, one for each element
    bytes: float | None = None  # each operand read once, and the result written once


def _words(text: str) -> list[str]:
    return text.split()


# The position of the left matrix.
PRODUCTS = dict.fromkeys(_words("mm bmm mv dot _scaled_mm _int_mm"), 0)
PRODUCTS |= dict.fromkeys(_words("addmm baddbmm addmv _addmm_activation"), 1)
# The positions of the query and of `is_causal`.
ATTENTIONS = {
    "_scaled_dot_product_flash_attention": (0, 4),
    "_scaled_dot_product_efficient_attention": (0, 6),
    "_scaled_dot_product_cudnn_attention": (0, 6),
    "_scaled_dot_product_flash_attention_backward": (1, 11),
    "_scaled_dot_product_efficient_attention_backward": (1, 11),
    "_scaled_dot_product_cudnn_attention_backward": (1, 14),
}
# How many tensors of the first one's size are read or written.
NORMS = dict.fromkeys(
    _words("_softmax _log_softmax native_layer_norm _fused_rms_norm native_group_norm native_batch_norm"), 2
)
NORMS |= dict.fromkeys(_words("cudnn_batch_norm miopen_batch_norm"), 2)
NORMS |= {f"{name}_backward{'_data' * ('softmax' in name)}": 3 for name in NORMS}
COMPARISONS = _words("eq ne lt le gt ge isnan isinf logical_and logical_or logical_not")
ELEMENTWISE = COMPARISONS + _words(
    "add sub rsub mul div neg abs pow sqrt rsqrt reciprocal exp log log1p sin cos tanh erf sigmoid relu gelu silu "
    "mish elu leaky_relu hardtanh hardswish hardsigmoid softplus clamp clamp_min clamp_max threshold maximum "
    "minimum where masked_fill lerp addcmul addcdiv bitwise_and bitwise_or bitwise_not sign native_dropout"
)
ELEMENTWISE += [f"{name}_backward" for name in ELEMENTWISE]
REDUCTIONS = _words("sum mean var std var_mean amax amin max min argmax all any norm linalg_vector_norm")
POOLS = _words("max_pool2d_with_indices avg_pool2d _adaptive_avg_pool2d")
EARLY_GRADIENTS = _words("cudnn_convolution_backward_input cudnn_convolution_backward_weight")
# Adam reads a parameter, its gradient and two moments, and writes three of them.
ADAM_PASSES = 7


def size_of(tensor: OperatorArgument, dtype: str | None = None) -> float:
    """Its distinct bytes, which are fewer where it is expanded. NaN where its shape or type is not known."""
    kind = DTYPES.get(tensor.dtype or dtype or "")
    if tensor.shape is None or kind is None:
        return math.nan
    strides = tensor.strides or (1,) * len(tensor.shape)
    return kind.size_bytes * math.prod(n for n, stride in zip(tensor.shape, strides, strict=False) if stride)


def elements(tensor: OperatorArgument) -> int:
    return 0 if tensor.shape is None else math.prod(tensor.shape)


def tensors(arguments: Arguments | None) -> list[OperatorArgument]:
    """Those in lists too."""
    listed = (own for argument in arguments or () for own in argument.items or (argument,))
    return [argument for argument in listed if argument.shape is not None]


def product_extents(name: str, arguments: Arguments | None) -> tuple[int, int, int, int] | None:
    """The batch, M, N and K."""
    operands = [one.shape for one in (arguments or ())[PRODUCTS[name] :][:2] if one.shape]
    if len(operands) < 2:
        return None
    (*batch, rows, inner), right = (1, *operands[0]), operands[1]
    return math.prod(batch), rows, right[-1] if len(right) > 1 else 1, inner


def attended_pairs(queries: int, keys: int, is_causal: bool) -> float:
    square = min(queries, keys)
    return queries * keys - is_causal * square * (square - 1) / 2 - is_causal * queries * (keys - square)


def _sum(arguments: Arguments, dtype: str | None) -> float:
    return sum(size_of(tensor, dtype) for tensor in tensors(arguments) if tensor.shape)


def _dense(count: float, dtype: str | None) -> float:
    return count * size_of(OperatorArgument((), dtype))


def _numbers(argument: OperatorArgument) -> list[int]:
    """Raises `ValueError` where the value was not recorded."""
    words = re.findall(r"-?\d+|True|False", argument.value or "")
    return [int({"True": "1", "False": "0"}.get(word, word)) for word in words or [""]]


def _product(name: str, arguments: Arguments, dtype: str | None) -> tuple[float, float]:
    batch, rows, columns, inner = product_extents(name, arguments) or (math.nan,) * 4
    operands = arguments[PRODUCTS[name] :][:2]
    return 2 * batch * rows * columns * inner, _sum(operands, dtype) + _dense(batch * rows * columns, dtype)


def _convolution(_: str, arguments: Arguments, dtype: str | None) -> tuple[float, float]:
    (batch, _in, *image), weight = arguments[0].shape or (), arguments[1].shape or ()
    stride, padding, dilation, (transposed,), extra, (groups,) = map(_numbers, arguments[3:9])
    axes = zip(
        image, weight[2:], *(own * len(image) for own in (stride, padding, dilation, extra)), strict=False
    )
    result = math.prod(
        (n - 1) * s - 2 * p + d * (k - 1) + e + 1 if transposed else (n + 2 * p - d * (k - 1) - 1) // s + 1
        for n, k, s, p, d, e in axes
    )
    positions, channels = (math.prod(image), weight[1] * groups) if transposed else (result, weight[0])
    # A stride that is longer than the filter skips input.
    read = min(size_of(arguments[0], dtype), _dense(batch * _in * positions * math.prod(weight[2:]), dtype))
    moved = read + size_of(arguments[1], dtype) + _dense(batch * channels * result, dtype)
    return 2 * batch * positions * math.prod(weight), moved


def _convolution_backward(_: str, arguments: Arguments, dtype: str | None) -> tuple[float, float]:
    gradient, image, weight = arguments[:3]
    (transposed,), wanted = _numbers(arguments[7]), sum(_numbers(arguments[10])[:2])
    batch, _channels, *positions = (image if transposed else gradient).shape or ()
    flops = 2 * batch * math.prod(positions) * elements(weight)
    return wanted * flops, size_of(gradient, dtype) + wanted * _sum((image, weight), dtype)


def _attention(name: str, arguments: Arguments, dtype: str | None) -> tuple[float, float]:
    """The backward pass has four products. A kernel computes the scores again, which is not counted."""
    first, causal = ATTENTIONS[name]
    query, key, value = (argument.shape or () for argument in arguments[first : first + 3])
    pairs = attended_pairs(query[-2], key[-2], bool(_numbers(arguments[causal])[0]))
    passes = 2 if first else 1
    moved = _sum(arguments[first : first + 3], dtype) + _dense(math.prod(query[:-1]) * value[-1], dtype)
    return passes * 2 * math.prod(query[:-2]) * pairs * (query[-1] + value[-1]), passes * moved


def _norm(name: str, arguments: Arguments, dtype: str | None) -> tuple[float, float]:
    count = elements(arguments[0])
    return count, size_of(arguments[0], dtype) + (NORMS[name] - 1) * _dense(count, dtype)


def _elementwise(name: str, arguments: Arguments, dtype: str | None) -> tuple[float, float]:
    operands = [tensor for tensor in tensors(arguments) if tensor.shape]
    count = math.prod(np.broadcast_shapes(*(tensor.shape or () for tensor in operands)))
    # In place, the result has the first operand's type and not the widest.
    result = "bool" if name in COMPARISONS else dtype
    return count, _sum(operands, dtype) + _dense(count, result)


def _reduction(_: str, arguments: Arguments, dtype: str | None) -> tuple[float, float]:
    return elements(arguments[0]), size_of(arguments[0], dtype)


def _copy(name: str, arguments: Arguments, dtype: str | None) -> tuple[float, float]:
    return 0, (2 if name == "cat" else 1) * (_sum(arguments, dtype) or math.nan)


def _gather(_: str, arguments: Arguments, dtype: str | None) -> tuple[float, float]:
    """Only the result is counted, since the same rows may be picked again and again."""
    table, (axis,) = arguments[0], _numbers(arguments[1])
    return 0, _dense(elements(table) // (table.shape or ())[axis] * elements(arguments[2]), dtype)


def _foreach(_: str, arguments: Arguments, dtype: str | None) -> tuple[float, float]:
    count = sum(map(elements, arguments[0].items or ())) or math.nan
    return count, _sum(arguments, dtype) + _dense(count, dtype)


def _adam(_: str, arguments: Arguments, dtype: str | None) -> tuple[float, float]:
    count = sum(map(elements, arguments[0].items or ())) or math.nan
    return count, ADAM_PASSES * _dense(count, dtype)


Counter = Callable[[str, Arguments, str | None], tuple[float, float]]
OPERATORS: dict[str, tuple[Family, Counter]] = {
    **dict.fromkeys(PRODUCTS, (Family.PRODUCT, _product)),
    "convolution": (Family.CONVOLUTION, _convolution),
    "convolution_backward": (Family.CONVOLUTION, _convolution_backward),
    # Before PyTorch 1.11 each gradient had an operator, whose traces lack the sizes that a count needs.
    **dict.fromkeys(EARLY_GRADIENTS, (Family.CONVOLUTION, lambda *_: (math.nan, math.nan))),
    **dict.fromkeys(ATTENTIONS, (Family.ATTENTION, _attention)),
    **dict.fromkeys(NORMS, (Family.NORM, _norm)),
    **dict.fromkeys(ELEMENTWISE, (Family.ELEMENTWISE, _elementwise)),
    **dict.fromkeys(REDUCTIONS, (Family.REDUCTION, _reduction)),
    **dict.fromkeys(POOLS, (Family.OTHER, _reduction)),
    **dict.fromkeys(_words("copy cat fill zero"), (Family.COPY, _copy)),
    **{f"_foreach_{name}": (Family.OTHER, _foreach) for name in ELEMENTWISE},
    "index_select": (Family.OTHER, _gather),
    **dict.fromkeys(_words("_fused_adam _fused_adamw"), (Family.OTHER, _adam)),
}
# These own the launches of the operators that they call. Otherwise the innermost operator does.
WHOLE_OPERATORS = frozenset(
    f"aten::{name}" for name, (family, _) in OPERATORS.items() if family in (*MATRIX_FAMILIES, Family.NORM)
)


def family_of(name: str) -> Family:
    return OPERATORS[name][0] if name in OPERATORS else Family.OTHER


def operator_work(name: str, arguments: Arguments | None, dtype: str | None) -> OperatorWork:
    """`dtype` is the result's, and that of any tensor whose own was not recorded."""
    if name not in OPERATORS or not tensors(arguments):
        return OperatorWork()
    try:
        counts = OPERATORS[name][1](name, arguments or (), dtype)
        return OperatorWork(*(float(count) if count >= 0 else None for count in counts))
    except (ValueError, IndexError, ArithmeticError):  # a value that was not recorded, or another overload
        return OperatorWork()
