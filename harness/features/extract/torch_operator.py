"""The workload of one of PyTorch's operators. Calling it on meta tensors gives its outputs, with no GPU."""

from collections.abc import Sequence
from typing import Any

import torch

from harness.errors import InputError
from harness.features.extract.draft import Draft, DraftTensor, as_python, identifier, literal, returning
from harness.importers.pytorch.arguments import dtype_named
from harness.model.dtypes import DTYPES
from harness.model.host import OperatorArgument

# PyTorch wraps a Python number in a tensor of one of these types, and records no value for a tensor.
WRAPPED_NUMBERS = {"fp64": 2.0, "int64": 2}


def operator_draft(name: str, arguments: Sequence[OperatorArgument]) -> Draft:
    namespace, _, short = name.partition("::")
    overloads: Any = (
        getattr(torch.ops.aten, short, None) if namespace == "aten" and short.isidentifier() else None
    )
    if not hasattr(overloads, "overloads"):
        raise InputError(
            f"{name} is neither one of PyTorch's own operators nor a Triton kernel that the program launched "
            "itself. For compiled code, extract from a run without torch.compile."
        )
    reason = f"none of its forms takes {len(arguments)} arguments"
    for overload in (getattr(overloads, each) for each in overloads.overloads()):
        if len(overload._schema.arguments) == len(arguments):
            try:
                return _Call(overload, arguments).draft()
            except (RuntimeError, TypeError, ValueError, IndexError, AssertionError) as error:
                reason = str(error).partition("\n")[0]
    raise InputError(
        f"PyTorch {torch.__version__} cannot call {name} with what was recorded: {reason}. Choose another operator."
    )


class _Call:
    def __init__(self, overload: Any, arguments: Sequence[OperatorArgument]) -> None:
        self._overload, self._arguments = overload, arguments
        self._draft = Draft(is_library=True)
        self._tensors = [each for given in arguments for each in given.items or (given,) if each.shape]

    def draft(self) -> Draft:
        draft, schema = self._draft, self._overload._schema
        values, words = {}, []
        for parameter, argument in zip(schema.arguments, self._arguments, strict=True):
            values[parameter], word = self._bound(parameter, argument)
            words.append(f"{parameter.name}={word}" if parameter.kwarg_only else word)
        if torch.Tag.nondeterministic_seeded in self._overload.tags and not any(map(_is_dropout, values)):
            raise InputError(
                f"{schema.name} draws random numbers, so no variant could be checked against it."
            )
        result = self._overload(
            *(value for parameter, value in values.items() if not parameter.kwarg_only),
            **{parameter.name: value for parameter, value in values.items() if parameter.kwarg_only},
        )
        # Attention that was not asked for its log-sum-exp returns one on meta tensors, and none on a GPU.
        if any(parameter.name == "compute_log_sumexp" and not value for parameter, value in values.items()):
            result = result[:1]
        call = f"torch.ops.{self._overload}({', '.join(words)})"
        if updated := [name for name, tensor in draft.tensors.items() if tensor.kind == "InOut"]:
            draft.body = ["import torch", "", call, returning(updated)]
        else:
            draft.body = ["import torch", "", *self._returned(result, call)]
        return draft

    def _bound(self, parameter: Any, argument: OperatorArgument) -> tuple[Any, str]:
        """Its value for the call on meta tensors, and its text."""
        name = "x" if parameter.name == "self" else identifier(parameter.name)
        kind = "InOut" if parameter.alias_info and parameter.alias_info.is_write else "Input"
        if (argument.items is not None or argument.shape is not None) and "Tensor" not in str(parameter.type):
            raise TypeError(f"{parameter.name} is no tensor")
        if argument.items is not None:
            items = [self._tensor(f"{name}_{at}", kind, each) for at, each in enumerate(argument.items)]
            return [value for value, _ in items], f"[{', '.join(word for _, word in items)}]"
        if argument.shape is not None:
            return self._tensor(name, kind, argument)
        value = literal(argument.value)
        if str(parameter.type) == "Tensor":
            raise TypeError(f"{parameter.name} must be a tensor")
        if value is None and parameter.has_default_value():
            value = parameter.default_value
        if value and _is_dropout(parameter):
            self._draft.notes.append(f"The program has dropout_p={value!r}, which cannot be verified.")
            value = 0.0
        return value, as_python(value)

    def _tensor(self, name: str, kind: str, argument: OperatorArgument) -> tuple[Any, str]:
        if argument.shape is None:
            return None, "None"
        # The profiler gives no type for the tensors of a list.
        dtype = argument.dtype or next((each.dtype for each in self._tensors if each.dtype), None)
        if dtype is None:
            raise InputError("PyTorch's profiler records no type for a list of tensors. Use `harness run`.")
        if not argument.shape and dtype in WRAPPED_NUMBERS and self._tensors:
            self._draft.notes.append(f"The program's value of `{name}` was not recorded.")
            return WRAPPED_NUMBERS[dtype], repr(WRAPPED_NUMBERS[dtype])
        fill = None
        if dtype.startswith("int"):
            floats = (each for each in self._tensors if each.dtype in DTYPES and DTYPES[each.dtype].is_float)
            limit = min((size for each in floats for size in each.shape or ()), default=1)
            fill = f"Uniform(0, {min(limit, DTYPES[dtype].integer_range.stop)})"
            self._draft.notes.append(f"`{name}` is kept within every axis, in case it holds indices.")
        self._draft.tensors[name] = DraftTensor(kind, dtype, argument.shape, argument.strides, fill)
        meta = torch.empty(argument.shape, dtype=getattr(torch, DTYPES[dtype].torch_name), device="meta")
        if argument.strides:
            meta = torch.empty_strided(argument.shape, argument.strides, dtype=meta.dtype, device="meta")
        return meta, name

    def _returned(self, result: Any, call: str) -> list[str]:
        if isinstance(result, torch.Tensor):
            self._output("result", result)
            return [f"return {call}"]
        # Beside its results, an operator may return seeds and empty placeholders.
        places = [
            at
            for at, each in enumerate(result if isinstance(result, tuple | list) else ())
            if isinstance(each, torch.Tensor) and each.numel() and (at == 0 or each.is_floating_point())
        ]
        if not places:
            raise InputError(f"{self._overload._schema.name} gives no tensor, so there is nothing to verify.")
        for at in places:
            self._output(f"result_{at}", result[at])
        return [f"results = {call}", returning([f"results[{at}]" for at in places])]

    def _output(self, name: str, tensor: torch.Tensor) -> None:
        strides = None if 0 in tensor.stride() else tensor.stride()
        self._draft.tensors[name] = DraftTensor(
            "Output", dtype_named(str(tensor.dtype)), tuple(tensor.shape), strides
        )


def _is_dropout(parameter: Any) -> bool:
    return bool(parameter.name == "dropout_p")
