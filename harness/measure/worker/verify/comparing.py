"""Verifies what a variant left in memory. It works on any device, so it is tested without a GPU."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from harness.measure.worker.verify.guards import GUARD_BYTES, inside
from harness.measure.worker.verify.inputs import BITS, bits
from harness.model.verdict import Fault, FaultKind
from harness.workload.tensors import Input, Tensor
from harness.workload.variants import Tolerance

CHUNK_ELEMENTS = 1 << 24  # bounds the memory that the FP64 temporaries take
# Cancellation can give an honest zero only where the expected value is small beside the typical one.
# The median stands for typical here, so that neither outliers nor a loose tolerance can hide zeros.
LARGEST_HONEST_ZERO = 0.05
# Up to this many tolerances is rounding that had less luck than on the declared inputs.
NEAR_MISS = 2
ACCUMULATING = " If the kernel adds to this tensor, declare it as InOut or clear it with Zero."
WORDING = {
    FaultKind.UNWRITTEN: "was never written",
    FaultKind.NAN: "is {actual}",
    FaultKind.ZERO: "is 0",
    FaultKind.MISMATCH: "is {actual}",
}


@dataclass(frozen=True)
class OutputErrors:
    faults: tuple[Fault, ...]
    worst_error: float | None  # as a share of the tolerance; None where that is not a finite number

    @property
    def is_far_off(self) -> bool:
        if any(fault.kind not in (FaultKind.MISMATCH, FaultKind.ZERO) for fault in self.faults):
            return True
        return bool(self.faults) and (self.worst_error is None or self.worst_error > NEAR_MISS)


def stray_writes(name: str, tensor: Tensor, now: torch.Tensor, before: torch.Tensor) -> Iterator[Fault]:
    """Changes to a whole allocation, given as bytes, that the variant had no right to make."""
    size = tensor.dtype.size_bytes
    if isinstance(tensor, Input) and torch.equal(now.view(torch.int32), before.view(torch.int32)):
        return
    changed = now.view(BITS[size]) != before.view(BITS[size])
    own = inside(changed, tensor)
    if isinstance(tensor, Input) and (count := int(own.sum())):
        index = _unravel(_first(own), tensor.shape)
        message = (
            f"The input {_element(name, index)} was changed{_among(count)}. If meant, declare it as InOut."
        )
        yield Fault(FaultKind.CHANGED_INPUT, name, index, count, message)
    own.fill_(False)
    # A sum first makes eight bytes of each element.
    if changed.any():
        count = int(changed.sum())
        offset = _first(changed) - GUARD_BYTES // size
        place = (
            "before the start"
            if offset < 0
            else "past the end"
            if offset >= tensor.storage_elements
            else "in a gap"
        )
        message = f"A write landed {place} of {name}, at element offset {offset}{_among(count)}."
        yield Fault(FaultKind.OUT_OF_BOUNDS, name, (offset,), count, message)


def compare_output(
    name: str, actual: torch.Tensor, expected: torch.Tensor, tolerance: Tolerance, poison: torch.Tensor | None
) -> OutputErrors:
    """`expected` has the output's type. `poison` is what the output held before the call, if it was poisoned."""
    if torch.equal(bits(actual), bits(expected)):
        return OutputErrors((), 0.0)
    shape = tuple(expected.shape)
    actual_bits, expected_bits = bits(actual).reshape(-1), bits(expected).reshape(-1)
    poison_bits = None if poison is None else bits(poison).reshape(-1)
    chunks = [slice(start, start + CHUNK_ELEMENTS) for start in range(0, len(expected_bits), CHUNK_ELEMENTS)]

    def numbers(raw: torch.Tensor) -> torch.Tensor:
        return (raw if expected.dtype == torch.bool else raw.view(expected.dtype)).double()

    step = smallest_step(expected.dtype) if tolerance.relative or tolerance.absolute else 0.0
    if expected.is_floating_point() and (plain := _plainly_right(actual, expected, tolerance, step)):
        return plain
    mean, median = _magnitudes(numbers(expected_bits[chunk]) for chunk in chunks)
    firsts: dict[FaultKind, int] = {}
    counts = dict.fromkeys(WORDING, 0)
    worst = 0.0
    for chunk in chunks:
        got, want = numbers(actual_bits[chunk]), numbers(expected_bits[chunk])
        differs = actual_bits[chunk] != expected_bits[chunk]
        # Bits decide for integers, since FP64 cannot tell large ones apart.
        same = (
            ~differs | (got == want) | (got.isnan() & want.isnan())
            if expected.is_floating_point()
            else ~differs
        )
        allowed = tolerance.relative * want.abs() + tolerance.absolute * mean + step
        share = torch.where(same, 0.0, ((got - want).abs() / allowed).nan_to_num(torch.inf, torch.inf))
        worst = max(worst, float(share.max()))
        wrong = share > 1
        masks = {
            FaultKind.UNWRITTEN: differs & (actual_bits[chunk] == poison_bits[chunk])
            if poison_bits is not None
            else torch.zeros_like(wrong),
            FaultKind.NAN: wrong & ~got.isfinite(),
            FaultKind.ZERO: (got == 0) & (wrong | (want.abs() > LARGEST_HONEST_ZERO * median + step)),
            FaultKind.MISMATCH: wrong,
        }
        explained = torch.zeros_like(wrong)
        for kind, mask in masks.items():
            if count := int((own := mask & ~explained).sum()):
                firsts.setdefault(kind, chunk.start + _first(own))
                counts[kind] += count
                explained |= own

    def fault(kind: FaultKind, first: int) -> Fault:
        got, want = (f"{float(numbers(raw[first : first + 1])):.9g}" for raw in (actual_bits, expected_bits))
        index = _unravel(first, shape)
        hint = ACCUMULATING if poison is not None and counts[FaultKind.NAN] == len(expected_bits) else ""
        found = WORDING[kind].format(actual=got)
        message = (
            f"{_element(name, index)} {found}, where the reference has {want}{_among(counts[kind])}.{hint}"
        )
        return Fault(kind, name, index, counts[kind], message)

    faults = tuple(fault(kind, first) for kind, first in sorted(firsts.items(), key=lambda item: item[1]))
    return OutputErrors(faults, worst if np.isfinite(worst) else None)


def in_doubles(*tensors: torch.Tensor) -> Iterator[tuple[torch.Tensor, ...]]:
    """The same stretch of each, as new tensors."""
    for chunks in zip(*(torch.split(tensor.reshape(-1), CHUNK_ELEMENTS) for tensor in tensors), strict=True):
        yield tuple(chunk.to(torch.float64, copy=True) for chunk in chunks)


def _plainly_right(
    actual: torch.Tensor, expected: torch.Tensor, tolerance: Tolerance, step: float
) -> OutputErrors | None:
    """Most results are finite and within the tolerance, which takes a tenth of the time to see."""
    wide = torch.float64 if expected.dtype == torch.float64 else torch.float32
    gots, wants = (torch.split(each.reshape(-1), CHUNK_ELEMENTS) for each in (actual, expected))
    # Figures stay on the device until the end, since each wait for a busy GPU costs a time slice.
    mean = torch.stack([want.to(wide).abs().sum() for want in wants]).sum() / expected.numel()
    floor, figures = tolerance.absolute * mean + step, []
    for got, want in ((got.to(wide), want.to(wide)) for got, want in zip(gots, wants, strict=True)):
        size = want.abs()
        lost = (size * (got == 0)).max()
        share = (got - want).abs_().div_(size.mul_(tolerance.relative).add_(floor)).max()
        figures.append(torch.stack([share, lost, floor]))
    worst, most_lost, least_allowed = torch.stack(figures).amax(0).tolist()
    is_plain = worst <= 1 and most_lost <= step and np.isfinite(least_allowed)
    return OutputErrors((), worst) if is_plain else None


def _magnitudes(chunks: Iterator[torch.Tensor]) -> tuple[float, float]:
    """The mean size of the finite values, and the typical size of those that are not zero."""
    total, count, medians = 0.0, 0, []
    for values in chunks:
        sizes = values[values.isfinite()].abs()
        total, count = total + float(sizes.sum()), count + len(sizes)
        if len(nonzero := sizes[sizes > 0]):
            medians.append(float(nonzero.median()))
    return total / max(count, 1), float(np.median(medians)) if medians else 0.0


def smallest_step(dtype: torch.dtype) -> float:
    """Between subnormals, where a relative tolerance is finer than the type."""
    return torch.finfo(dtype).tiny * torch.finfo(dtype).eps if dtype.is_floating_point else 0.0


def _first(mask: torch.Tensor) -> int:
    return int(mask.reshape(-1).view(torch.uint8).argmax())


def _unravel(position: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(position, shape)))


def element_at(name: str, position: int, shape: tuple[int, ...]) -> str:
    return _element(name, _unravel(position, shape))


def _element(name: str, index: tuple[int, ...]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def _among(count: int) -> str:
    return f" (the first of {count:,})" if count > 1 else ""
