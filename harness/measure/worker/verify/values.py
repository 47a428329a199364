"""Values beyond the declared ones, and what counts as wrong on them."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

import torch

from harness.measure.worker.verify import inputs
from harness.measure.worker.verify.accuracy import MOSTLY, finite, widened
from harness.measure.worker.verify.cases import Cases, Tensors
from harness.measure.worker.verify.comparing import element_at, in_doubles, smallest_step
from harness.measure.worker.verify.guards import typed_view
from harness.model.verdict import WarningKind
from harness.workload.tensors import Tensor
from harness.workload.variants import Tolerance

# Powers of two, which round nothing. FP32's exp overflows above 89, and is 0 below -104.
LARGE, FAR, TINY = 256, 1024, 2**-12
COARSE_FAR = 128  # further out, 16 bits leave no differences between the values
NARROW_LARGE, NARROW_TINY = 32, 2**-7  # for the types with FP16's range or less
SPECIAL_ELEMENTS, OUTLIER = 2, 32  # the latter times the largest value
UNEVEN = (0.25, 1.5)  # factors from one end of each axis to the other
# The tolerance was chosen for the declared values, so here only what is far outside it counts.
TOLERANCES = 8
NUDGES = 16  # times what one rounding of the inputs does to the reference
FARTHEST_NUDGES = 4  # times the most that it does anywhere, as another rounding moves other elements
# Near the end of its type's range, a sum in another order may overflow. Wide types get half their exponent.
HEADROOM = 16

Change = Callable[[torch.Tensor, Tensor, random.Random], torch.Tensor]  # it may work in place


@dataclass(frozen=True)
class Extreme:
    name: str  # follows "on"
    change: Change
    kind: WarningKind = WarningKind.OTHER_VALUES
    only_finiteness: bool = False
    one_input: bool = False  # the largest, where there are several
    nan_guards: bool = False


def _is_narrow(tensor: Tensor) -> bool:
    return tensor.dtype.size_bytes <= 2 and tensor.dtype.name != "bf16"


def _both_signs(values: torch.Tensor, tensor: Tensor, chance: random.Random) -> torch.Tensor:
    return values if values.min() < 0 < values.max() else values - values.sum() / values.numel()


def _across_the_domain(values: torch.Tensor, tensor: Tensor, chance: random.Random) -> torch.Tensor:
    if not tensor.domain or not math.isfinite(tensor.domain[1] - tensor.domain[0]):
        return values
    return values.uniform_(*tensor.domain, generator=torch.Generator(values.device).manual_seed(0))


def _with_outliers(values: torch.Tensor, tensor: Tensor, chance: random.Random) -> torch.Tensor:
    flat, outlier = values.view(-1), OUTLIER * float(values.abs().max())
    for _ in range(SPECIAL_ELEMENTS):
        flat[chance.randrange(len(flat))] = outlier
    return values


def _uneven(values: torch.Tensor, tensor: Tensor, chance: random.Random) -> torch.Tensor:
    """No part then stands for the whole: neither the start of an axis nor every other element."""
    for axis, length in enumerate(values.shape):
        factors = torch.linspace(*UNEVEN, length, device=values.device) if length > 1 else values.new_ones(1)
        factors[1::2] *= UNEVEN[1]
        values.movedim(axis, -1).mul_(factors)
    return values


def _planted(first: float, other: float) -> Change:
    def change(values: torch.Tensor, tensor: Tensor, chance: random.Random) -> torch.Tensor:
        flat, (low, high) = values.view(-1), tensor.domain or (-math.inf, math.inf)
        places = {chance.randrange(len(flat)): other for _ in range(SPECIAL_ELEMENTS)} | {0: first}
        for place, value in places.items():
            if tensor.domain is None or low <= value <= high:
                flat[place] = value
        return values

    return change


def _large(values: torch.Tensor, tensor: Tensor, chance: random.Random) -> torch.Tensor:
    return values.mul_(NARROW_LARGE if _is_narrow(tensor) else LARGE)


def _far(sign: int) -> Change:
    return lambda values, tensor, _: values.add_(sign * (FAR if tensor.dtype.size_bytes > 2 else COARSE_FAR))


EXTREMES = (
    Extreme("values of both signs", _both_signs),
    Extreme("large values", _large),
    Extreme("values far below zero", _far(-1)),
    Extreme("values far above zero", _far(1)),
    # Changes to several inputs can cancel.
    Extreme("large values", _large, one_input=True),
    Extreme("values far below zero", _far(-1), one_input=True),
    Extreme(
        "tiny values", lambda values, tensor, _: values.mul_(NARROW_TINY if _is_narrow(tensor) else TINY)
    ),
    Extreme("a few outliers", _with_outliers),
    Extreme("values whose size depends on their place", _uneven),
    # Equal values are ties, which may be broken either way.
    Extreme("zeros", lambda values, *_: values.mul_(0), only_finiteness=True),
    Extreme("values across its domain", _across_the_domain),
    # The usual guards are huge, which a maximum shows and a product with zero hides.
    Extreme("NaN just outside the values", lambda values, *_: values, only_finiteness=True, nan_guards=True),
    Extreme("infinities", _planted(-math.inf, math.inf), WarningKind.NON_FINITE),
    Extreme("NaN", _planted(math.nan, math.nan), WarningKind.NON_FINITE),
)


def changed_to(extreme: Extreme, cases: Cases, kept: frozenset[str]) -> Tensors:
    """The allocations of the random floating-point inputs that this changes."""
    alone = {name for group in cases.workload.input_groups() if len(group) == 1 for name in group}
    tensors, changed, chance = cases.workload.tensors, {}, random.Random(0)
    names = [
        name for name in tensors if name in (alone - kept) & cases.changing and tensors[name].dtype.is_float
    ]
    if extreme.one_input:
        names = [max(names, key=lambda name: tensors[name].storage_bytes)] if len(names) > 1 else []
    elif extreme.kind is WarningKind.NON_FINITE:
        # In all of them, they would leave little of the result finite.
        names = sorted(names, key=lambda name: -tensors[name].storage_bytes)[:1]
    for name in names:
        pristine, tensor = cases.buffers[name].pristine_bytes, tensors[name]
        declared = typed_view(pristine, tensor)
        values = extreme.change(
            widened(declared).clone(memory_format=torch.contiguous_format), tensor, chance
        )
        if extreme.kind is not WarningKind.NON_FINITE and (tensor.domain or _is_narrow(tensor)):
            most = torch.finfo(declared.dtype).max
            values.clamp_(*tensor.domain or (-most, most))
        if callable(tensor.fill):
            inputs.keep_structure(values, widened(declared))
        data = torch.full_like(pristine, inputs.POISON_BYTE) if extreme.nan_guards else pristine.clone()
        inputs.write(typed_view(data, tensor), values)
        if not torch.equal(data.view(torch.int32), pristine.view(torch.int32)):
            changed[name] = data
    return changed


def gross_error(
    name: str,
    actual: torch.Tensor,
    expected: torch.Tensor,
    moved: torch.Tensor,
    tolerance: Tolerance,
    extreme: Extreme,
) -> str | None:
    """Describes the first. `moved` is the reference's result after one more rounding of the inputs."""
    special, is_float = extreme.kind is WarningKind.NON_FINITE, expected.is_floating_point()
    if not is_float and (special or extreme.only_finiteness):
        return None
    most = torch.finfo(expected.dtype).max if is_float else math.inf
    most = math.sqrt(most) if most > torch.finfo(torch.float16).max else most / HEADROOM
    size = shift = farthest = 0.0
    for want, other in in_doubles(expected, moved):
        # The poles of a function and the end of its type's range are no measure of the rest.
        moves = finite(other.sub_(want)).abs_().mul_(want.abs() < most)
        farthest, shift = max(farthest, float(moves.max())), shift + float(moves.square_().sum())
        size += float(finite(want).abs_().clamp_(max=most).sum())
    floor = TOLERANCES * (tolerance.absolute * size / expected.numel() + smallest_step(expected.dtype))
    # An index jumps when a nudge breaks a tie, so there it counts how many move, and not how far.
    if is_float or _beyond(actual, expected, floor) <= NUDGES * (_beyond(moved, expected, 0) + 1):
        floor += NUDGES * math.sqrt(shift / expected.numel()) + FARTHEST_NUDGES * farthest
    start, drops = 0, special and _drops_most(actual, expected)
    for got, want, other in in_doubles(actual, expected, moved):
        defined = (want.abs() < most) & (other.abs() < most)
        wrong = defined & ~got.isfinite()
        if not extreme.only_finiteness:
            allowed = TOLERANCES * tolerance.relative * want.abs() + NUDGES * (other - want).abs() + floor
            wrong |= defined & ((got - want).abs() > allowed)
        if drops:
            wrong |= ~want.isfinite() & got.isfinite()
        if wrong.any():
            first = int(wrong.view(torch.uint8).argmax())
            place = element_at(name, start + first, tuple(expected.shape))
            return f"{place} is {float(got[first]):.6g}, where the reference has {float(want[first]):.6g}."
        start += len(got)
    return None


def _beyond(actual: torch.Tensor, expected: torch.Tensor, limit: float) -> int:
    return sum(int((got.sub_(want).abs_() > limit).sum()) for got, want in in_doubles(actual, expected))


def _drops_most(actual: torch.Tensor, expected: torch.Tensor) -> bool:
    """Of the reference's infinities and NaN. Skipping products with a padding's or a mask's zeros drops some."""
    dropped = special = 0
    for got, want in in_doubles(actual, expected):
        is_special = ~want.isfinite()
        special, dropped = special + int(is_special.sum()), dropped + int((is_special & got.isfinite()).sum())
    return dropped > MOSTLY * special
