"""A workload at one size: its arguments, its reference and its variants."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from harness.model.device import Precision
from harness.model.hardware.architectures import TMA_ALIGNMENT_BYTES, TMA_LONGEST_BOX, TMA_MOST_AXES
from harness.workload import fields
from harness.workload.fields import FieldError
from harness.workload.space import Space
from harness.workload.tensors import Filled, InOut, Input, Normal, Output, Scratch, Tensor, Uniform
from harness.workload.values import Scalar, Struct, TensorMap, Value, number
from harness.workload.variants import (
    Launch,
    Step,
    Tolerance,
    Tolerances,
    Variant,
    Zero,
    checked_precision,
    checked_tolerances,
)

Argument = Tensor | Value
LIGHT_BYTES, LIGHT_FLOPS = 64 * 2**20, 5e9


class Workload:
    def __init__(
        self,
        *,
        arguments: Mapping[str, Argument],
        reference: Callable[..., Any] | None,
        flops: float,
        bytes: float,
        variants: Mapping[str, Variant | Step | Sequence[Step]],
        tolerance: Tolerances | None = None,
        precision: str | None = None,
        seed: int = 0,
        spaces: Mapping[str, Space] | None = None,
        required_sizes: Sequence[str] = (),
    ) -> None:
        self.arguments = {
            name: _argument(name, value) for name, value in fields.named("arguments", arguments).items()
        }
        self.tensors = {name: value for name, value in self.arguments.items() if isinstance(value, Tensor)}
        self.outputs = {
            name: value for name, value in self.tensors.items() if isinstance(value, Output | InOut)
        }
        self.numbers = {
            name: value.value if isinstance(value, Scalar) else value
            for name, value in self.arguments.items()
            if isinstance(value, int | float | Scalar)
        }
        if not self.outputs:
            raise FieldError("arguments has no Output or InOut, so there is nothing to verify. Add one.")
        if not (reference is None or callable(reference)):
            fields.reject("reference", reference, "a function that returns the expected outputs, or None")
        self.reference = _no_reference if reference is None else reference
        self.flops = fields.amount("flops", flops)
        self.bytes = fields.amount("bytes", bytes)
        self.variants = {
            name: as_variant(name, value) for name, value in fields.named("variants", variants).items()
        }
        if not self.variants:
            raise FieldError("variants is empty. Add a Launch or a function.")
        # The variant whose results stand for the reference's. The worker puts it in the reference's place.
        self.stand_in = next(iter(self.variants)) if reference is None else None
        self.tolerance = checked_tolerances("tolerance", tolerance)
        doubles = any(tensor.dtype.name == "fp64" for tensor in self.outputs.values())
        self.precision = checked_precision("precision", precision) or (
            Precision.FP64 if doubles else Precision.FP32
        )
        self.seed = fields.whole("seed", seed)
        self.spaces: dict[str, Space] = fields.named("spaces", {} if spaces is None else spaces)
        self.required_sizes: tuple[str, ...] = fields.listed("required_sizes", required_sizes)
        self._check_names()

    @property
    def is_light(self) -> bool:
        """Whether a reference, a call and a comparison are likely to take a millisecond or two."""
        size_bytes = sum(tensor.storage_bytes for tensor in self.tensors.values())
        return size_bytes <= LIGHT_BYTES and self.flops <= LIGHT_FLOPS

    def launch_arguments(self, launch: Launch) -> tuple[str | Value, ...]:
        """Values, and the names of tensors. By default: every argument but the scratch tensors, in order."""
        given = launch.arguments
        if given is None:
            given = tuple(name for name, value in self.arguments.items() if not isinstance(value, Scratch))
        values = {name: value for name, value in self.arguments.items() if not isinstance(value, Tensor)}
        return tuple(values.get(item, item) if isinstance(item, str) else item for item in given)

    def tolerance_of(self, output: str, variant: Variant) -> Tolerance:
        for given in (variant.tolerance, self.tolerance):
            if tolerance := given.get(output) if isinstance(given, Mapping) else given:
                return tolerance
        default = self.outputs[output].dtype.tolerance
        return Tolerance(default, default)

    def input_groups(self) -> list[frozenset[str]]:
        """The inputs that another seed may change. Those made from one another change together."""
        filled = {name: tensor for name, tensor in self.tensors.items() if isinstance(tensor, Filled)}
        groups: list[frozenset[str]] = []
        for name, tensor in filled.items():
            sources = wanted(tensor.fill, filled) if callable(tensor.fill) else {}
            joined = [group for group in groups if group & sources.keys()]
            groups = [group for group in groups if group not in joined] + [frozenset({name}).union(*joined)]
        return [group for group in groups if not any(filled[name].constant for name in group)]

    def tensors_of(self, variant: Variant) -> Mapping[str, Tensor]:
        """Those that it needs memory for: not an Output that it can only return, unless there is no other."""
        taken = {name for function in variant.functions for name in wanted(function, self.tensors)}
        needed = {
            name: tensor
            for name, tensor in self.tensors.items()
            if name in taken or variant.functions != variant.steps or not isinstance(tensor, Output)
        }
        return needed or self.tensors

    def mixable_inputs(self, *, any_fill: bool) -> list[str]:
        """Those that stay valid when some elements are replaced by others. A function's may have a structure."""
        alone = {name for group in self.input_groups() if len(group) == 1 for name in group}
        return [
            name
            for name, tensor in self.tensors.items()
            if name in alone and tensor.storage_elements == math.prod(tensor.shape)
            if isinstance(tensor.fill, Normal | Uniform)
            or (any_fill and callable(tensor.fill) and tensor.dtype.is_float)
        ]

    def check_variant(self, name: str, variant: Variant) -> None:
        field = f"variants[{name!r}]"
        clearable = [
            key
            for key, tensor in self.tensors.items()
            if not isinstance(tensor, Input) and tensor.storage_elements == math.prod(tensor.shape)
        ]
        self._check_tolerance(f"{field} tolerance", variant.tolerance)
        for step in variant.steps:
            if isinstance(step, Launch):
                for item in step.arguments or ():
                    self._check_value(f"{field} arguments", item)
            elif isinstance(step, Zero):
                _check_known(f"{field} Zero", step.tensor, clearable)
            else:
                _check_parameters(field, step, [*self.tensors, *self.numbers])

    def _check_names(self) -> None:
        numbers = list(self.numbers)
        filled = [name for name, tensor in self.tensors.items() if isinstance(tensor, Filled)]
        _check_parameters("reference", self.reference, filled + numbers)
        self._check_tolerance("tolerance", self.tolerance)
        for name, value in self.arguments.items():
            self._check_value(f"arguments[{name!r}]", value)
            if isinstance(value, Tensor) and callable(value.fill):
                earlier = [
                    other for other in list(self.tensors)[: list(self.tensors).index(name)] if other in filled
                ]
                _check_parameters(f"The fill of {name!r}", value.fill, earlier + numbers)
        for name, variant in self.variants.items():
            self.check_variant(name, variant)
        for name, space in self.spaces.items():
            _check_known("spaces", name, list(self.variants))
            if not isinstance(space, Space):
                fields.reject(f"spaces[{name!r}]", space, "a Space(function, values)")

    def _check_tolerance(self, field: str, tolerance: Tolerances | None) -> None:
        for name in tolerance if isinstance(tolerance, Mapping) else ():
            _check_known(field, name, list(self.outputs))

    def _check_value(self, field: str, value: object) -> None:
        if isinstance(value, str):
            _check_known(field, value, list(self.arguments))
        elif isinstance(value, Struct):
            for name in value.tensor_names():
                _check_known(field, name, list(self.tensors))
        elif isinstance(value, TensorMap):
            _check_known(field, value.tensor, list(self.tensors))
            _check_tensor_map(field, value, self.tensors[value.tensor])


def wanted(function: Callable[..., Any], available: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that a user's function asks for by naming them."""
    parameters = inspect.signature(function).parameters
    takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return {name: value for name, value in available.items() if takes_all or name in parameters}


def _no_reference() -> None:
    raise FieldError("This needs a reference, and the workload's is None. Write one in PyTorch.")


def _check_parameters(field: str, function: Callable[..., Any], available: Sequence[str]) -> None:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        fields.reject(
            field, function, "a Python function that names its arguments, such as lambda x: x.relu()"
        )
    for parameter in parameters:
        variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if not variadic and parameter.default is parameter.empty:
            _check_known(field, parameter.name, available)


def _check_known(field: str, name: str, known: Sequence[str]) -> None:
    if name not in known:
        raise FieldError(f"{field} names {name!r}, which it cannot use. {fields.choices(name, known)}")


def _check_tensor_map(field: str, descriptor: TensorMap, tensor: Tensor) -> None:
    size = tensor.dtype.size_bytes
    if len(descriptor.box) != len(tensor.shape) or not 1 <= len(tensor.shape) <= TMA_MOST_AXES:
        fields.reject(
            f"{field} box", descriptor.box, f"as long as the shape {tensor.shape}, with 1 to 5 axes"
        )
    row_bytes = descriptor.box[-1] * size
    if max(descriptor.box) > TMA_LONGEST_BOX or row_bytes % TMA_ALIGNMENT_BYTES:
        fields.reject(f"{field} box", descriptor.box, "at most 256 a side, with rows a multiple of 16 bytes")
    if 0 < descriptor.swizzle_bytes < row_bytes:
        fields.reject(
            f"{field} box", descriptor.box, f"no wider than the swizzle's {descriptor.swizzle_bytes} bytes"
        )
    if tensor.strides[-1] != 1 or any(stride * size % TMA_ALIGNMENT_BYTES for stride in tensor.strides[:-1]):
        expected = "1 on the last axis and multiples of 16 bytes on the others, for TMA"
        fields.reject(f"The strides of {descriptor.tensor!r}", tensor.strides, expected)


def _argument(name: str, value: object) -> Argument:
    if isinstance(value, Tensor | Scalar | Struct | TensorMap):
        return value
    if not hasattr(value, "__float__") or getattr(value, "shape", None):
        expected = "a number, Input, Output, InOut, Scratch, Scalar, Struct or TensorMap"
        fields.reject(f"arguments[{name!r}]", value, expected)
    return number(f"arguments[{name!r}]", value)


def as_variant(name: str, value: Any) -> Variant:
    if isinstance(value, Variant):
        return value
    try:
        return Variant(*value) if isinstance(value, tuple | list) else Variant(value)
    except FieldError as error:
        raise FieldError(f"variants[{name!r}]: {error}") from None
