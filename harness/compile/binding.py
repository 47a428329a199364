"""Checks a launch's arguments against the kernel's parameters, and lays them out as it expects them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from harness.compile.cubin import Cubin
from harness.compile.signature import Parameter
from harness.compile.symbols import name_of
from harness.errors import InputError
from harness.model.dtypes import DTYPES, DType
from harness.workload.fields import choices
from harness.workload.tensors import Tensor
from harness.workload.values import TENSOR_MAP_BYTES, Scalar, Struct, TensorMap, Value, scalar_bytes

POINTER_BYTES = 8


@dataclass(frozen=True)
class Memory:
    """Where tensors lie. The defaults serve a check made before any exist."""

    address_of: Callable[[str], int] = lambda _: 0
    encode: Callable[[TensorMap], bytes] = lambda _: bytes(TENSOR_MAP_BYTES)


def bind(
    arguments: Sequence[str | Value],
    parameters: Sequence[Parameter],
    tensors: Mapping[str, Tensor],
    memory: Memory,
) -> list[bytes]:
    """Each parameter's bytes. A string is a tensor's name."""
    if len(arguments) != len(parameters):
        raise InputError(
            f"the kernel takes {len(parameters)} arguments ({', '.join(map(str, parameters))}) and is given "
            f"{len(arguments)} ({', '.join(map(repr, arguments))}). List them with Launch(arguments=[...])."
        )
    bound = []
    for position, (argument, parameter) in enumerate(zip(arguments, parameters, strict=True), start=1):
        data = _bytes(f"argument {position}", argument, parameter, tensors, memory)
        if data is None:
            raise InputError(
                f"parameter {position} is {parameter}, and is given {_described(argument, tensors)}. "
                "Change the argument's type, or the order in Launch(arguments=[...])."
            )
        bound.append(data)
    return bound


def constant_symbols(cubin: bytes, constants: Mapping[str, bytes]) -> dict[str, bytes]:
    """The same data, by the symbols of the `__constant__` variables that it is for."""
    variables = {name_of(symbol): (symbol, len(data)) for symbol, data in Cubin(cubin).constants().items()}
    for name, data in constants.items():
        if name not in variables:
            raise InputError(f"there is no __constant__ variable {name!r}. {choices(name, variables)}")
        if len(data) > (size := variables[name][1]):
            raise InputError(f"{name} holds {size} bytes, and is given {len(data)}. Check the array's dtype.")
    return {variables[name][0]: data for name, data in constants.items()}


def _bytes(
    field: str, argument: str | Value, parameter: Parameter, tensors: Mapping[str, Tensor], memory: Memory
) -> bytes | None:
    dtype = DTYPES[parameter.dtype] if parameter.dtype else None
    if parameter.pointer:
        if not isinstance(argument, str):
            return bytes(POINTER_BYTES) if type(argument) is int and argument == 0 else None
        return _pointer(argument, memory) if _may_view(tensors[argument].dtype, dtype) else None
    if dtype and isinstance(argument, int | float):
        return scalar_bytes(field, dtype, argument)
    if dtype and isinstance(argument, Scalar):
        integers = not (dtype.is_float or argument.dtype.is_float)
        fits = dtype == argument.dtype or (integers and len(argument.bytes) == dtype.size_bytes)
        return scalar_bytes(field, dtype, argument.value) if fits else None
    if dtype or not isinstance(argument, Struct | TensorMap):
        return None
    data = memory.encode(argument) if isinstance(argument, TensorMap) else _struct(argument, memory)[0]
    data = _padded(data, parameter.alignment_bytes)
    return data if len(data) == parameter.size_bytes else None


def _may_view(stored: DType, pointee: DType | None) -> bool:
    """Vector types, bytes and integers of the same width are the usual ways to move data as raw bits."""
    if pointee is None or pointee == stored:
        return True
    return not pointee.is_float and pointee.size_bytes in (1, stored.size_bytes)


def _struct(value: Struct | Scalar | str, memory: Memory) -> tuple[bytes, int]:
    """The bytes and their alignment."""
    if not isinstance(value, Struct):
        data = _pointer(value, memory) if isinstance(value, str) else value.bytes
        return data, len(data)
    data, widest = b"", 1
    for member in value.members:
        member_data, alignment = _struct(member, memory)
        data, widest = _padded(data, alignment) + member_data, max(widest, alignment)
    return _padded(data, widest), widest


def _pointer(name: str, memory: Memory) -> bytes:
    return memory.address_of(name).to_bytes(POINTER_BYTES, "little")


def _padded(data: bytes, alignment: int) -> bytes:
    return data + bytes(-len(data) % alignment)


def _described(argument: str | Value, tensors: Mapping[str, Tensor]) -> str:
    if isinstance(argument, str):
        return f"the {tensors[argument].dtype.name} tensor {argument!r}"
    if isinstance(argument, Struct):
        return f"a Struct of {len(_struct(argument, Memory())[0])} bytes"
    return repr(argument)
