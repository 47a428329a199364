"""The first contents of each allocation: guards, seeded inputs and poison."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from harness.errors import InputError
from harness.measure.worker.verify.guards import typed_view
from harness.workload.description import wanted
from harness.workload.tensors import Input, Normal, Tensor, Uniform

POISON_BYTE = 0xFF  # NaN in every floating-point type
# Integers have no NaN, so each gets its expected value with these bits flipped.
INTEGER_POISON_BITS = 0x5A
# Around inputs: NaN or huge, so that reading too far spoils the result, and yet not the poison.
INPUT_GUARD_BYTE = 0x7F
BITS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def bits(values: torch.Tensor) -> torch.Tensor:
    return values.view(BITS[values.element_size()])


def seed_for(name: str, seed: int) -> int:
    """A tensor's values depend on its name alone, and so stay when another is added."""
    return zlib.crc32(f"{seed} {name}".encode())


def write_guards(allocation: torch.Tensor, tensor: Tensor, seed: int) -> None:
    if isinstance(tensor, Input):
        allocation.fill_(INPUT_GUARD_BYTE)
    else:
        # Random, so that neither a constant nor another tensor's guard can be written there unseen.
        allocation.random_(0, 256, generator=torch.Generator(allocation.device).manual_seed(seed + 1))


def write_poison(allocation: torch.Tensor, tensor: Tensor, expected: torch.Tensor | None) -> None:
    target = bits(typed_view(allocation, tensor))
    if tensor.dtype.is_float or expected is None:
        target.fill_(POISON_BYTE if target.dtype == torch.uint8 else -1)
    else:
        target.copy_(bits(expected) ^ INTEGER_POISON_BITS)


def write_values(
    allocation: torch.Tensor, name: str, tensor: Tensor, seed: int, folder: Path, known: Mapping[str, Any]
) -> None:
    """`known` is what a fill function may ask for."""
    target = typed_view(allocation, tensor)
    torch.manual_seed(seed)
    np.random.seed(seed)
    given = _values(name, tensor, folder, known, target)
    # Through NumPy, which keeps a Python float's 64 bits.
    values = torch.as_tensor(
        given if isinstance(given, torch.Tensor) else np.array(given), device=target.device
    )
    if values.ndim and tuple(values.shape) != tensor.shape:
        raise InputError(f"The fill of {name!r} has the shape {tuple(values.shape)}, not {tensor.shape}.")
    write(target, values)


def write(target: torch.Tensor, values: torch.Tensor) -> None:
    # An axis of stride 0 has one value for all its indices.
    once = tuple(slice(None) if stride else slice(1) for stride in target.stride())
    bits(target)[once] = bits(values.to(target.dtype)).expand(target.shape)[once]


def keep_structure(values: torch.Tensor, declared: torch.Tensor) -> None:
    """A variant may rely on the zeros and the symmetry that a fill function gives a matrix."""
    is_square = declared.ndim > 1 and declared.shape[-1] == declared.shape[-2]
    if is_square and torch.equal(bits(declared), bits(declared).mT):
        upper = torch.ones(declared.shape[-2:], dtype=torch.bool, device=declared.device).triu_()
        bits(values).copy_(bits(values).where(upper, bits(values).mT))
    bits(values).masked_fill_(declared == 0, 0)


def _values(name: str, tensor: Tensor, folder: Path, known: Mapping[str, Any], like: torch.Tensor) -> Any:
    fill = tensor.fill
    drawn = torch.float64 if like.dtype == torch.float64 else torch.float32
    if isinstance(fill, Normal):
        return torch.empty(tensor.shape, dtype=drawn, device=like.device).normal_(fill.mean, fill.deviation)
    if isinstance(fill, Uniform) and tensor.dtype.is_float:
        return torch.empty(tensor.shape, dtype=drawn, device=like.device).uniform_(fill.low, fill.high)
    if isinstance(fill, Uniform):
        return torch.randint(int(fill.low), int(fill.high), tensor.shape, device=like.device)
    if isinstance(fill, str | Path):
        return _from_file(name, tensor, folder / fill, like.dtype)
    if callable(fill):
        with like.device:
            return fill(**wanted(fill, known))
    return fill


def _from_file(name: str, tensor: Tensor, path: Path, dtype: torch.dtype) -> Any:
    if path.suffix == ".npy":
        return np.load(path, allow_pickle=False)
    if path.suffix in (".pt", ".pth"):
        return torch.load(path, weights_only=True, map_location="cpu")
    data = torch.from_numpy(np.fromfile(path, np.uint8))
    needed = int(np.prod(tensor.shape)) * tensor.dtype.size_bytes
    if len(data) != needed:
        raise InputError(
            f"The fill of {name!r}: {path.name} has {len(data)} bytes, and the tensor needs {needed}."
        )
    return data.view(dtype).reshape(tensor.shape)
