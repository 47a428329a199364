"""What is suspect in a result that passes: its precision, its tolerance, or that it does not repeat."""

import math
from collections.abc import Iterator
from dataclasses import replace

import torch

from harness.errors import InputError
from harness.measure.worker.verify.calling import Examinee
from harness.measure.worker.verify.cases import Cases, Tensors
from harness.measure.worker.verify.comparing import compare_output, in_doubles
from harness.model.dtypes import DTYPES, DType
from harness.model.verdict import Fault, FaultKind, WarningKind
from harness.workload.variants import Tolerance, Variant

# A type's default tolerance is for the worst element. Its own arithmetic stays far below this share of it in the
# root mean square, and the next narrower type's does not: FP32's gives 5e-5, and FP16 or TF32 at least 2e-4.
SUSPECT_SHARE = 0.5
FAR_ABOVE = 10  # times the error that the problem itself explains
# Times the type's default tolerance, which allows for a long sum in another order.
UNREPEATABLE = 4
MOSTLY = 0.5
# The precisions whose names are not those of a type.
COMPUTED_IN = {"tf32": "fp16", "fp8": "fp8e4m3"}


def working_type(examinee: Examinee, dtype: DType) -> DType:
    """The coarser of a tensor's type and the precision that the variant is declared to compute in."""
    return _coarser(dtype, examinee.variant.definition.precision or examinee.cases.workload.precision)


def _coarser(dtype: DType, precision: str | None) -> DType:
    name = (precision or dtype.name).removeprefix("tensor-")
    return max(dtype, DTYPES.get(COMPUTED_IN.get(name, name), dtype), key=lambda each: each.tolerance)


def may_hide_changes(examinee: Examinee) -> bool:
    """Whether two results that both pass can differ by more than the order of sums explains."""
    workload = examinee.variant.loaded.workload
    return any(
        2 * max(tolerance.relative, tolerance.absolute) > UNREPEATABLE * tensor.dtype.tolerance
        for name, tensor in workload.outputs.items()
        for tolerance in [workload.tolerance_of(name, examinee.variant.definition)]
    )


def suspicions(examinee: Examinee, outputs: Tensors, earlier: Tensors) -> Iterator[tuple[WarningKind, str]]:
    """`outputs` passed on the declared inputs, and so did `earlier`, if there are any."""
    workload, definition = examinee.variant.loaded.workload, examinee.variant.definition
    with examinee.cases.declared.expected.opened() as expected:
        for name, actual in outputs.items():
            own, common = (
                workload.tolerance_of(name, each) for each in (definition, Variant(*definition.steps))
            )
            dtype = working_type(examinee, workload.outputs[name].dtype)
            usual = _coarser(workload.outputs[name].dtype, definition.precision)
            if (share := _zeros_pass(expected[name], own)) > MOSTLY:
                yield (
                    WarningKind.LOOSE_TOLERANCE,
                    f"Its tolerance would pass zeros for {share:.0%} of {name}, by magnitude. Tighten it.",
                )
            if own != common and (faults := _loosened(name, actual, expected[name], common, usual)):
                yield (
                    WarningKind.LOOSE_TOLERANCE,
                    f"It passes only by a tolerance of its own. By the workload's, {faults[0].message}",
                )
            if not actual.is_floating_point():
                continue
            order = Tolerance(UNREPEATABLE * dtype.tolerance, UNREPEATABLE * dtype.tolerance)
            if earlier and compare_output(name, actual, earlier[name], order, None).faults:
                yield (
                    WarningKind.UNREPEATABLE,
                    f"Two calls on the same inputs differ in {name} by more than the order of sums explains. "
                    "Look for a race with --sanitize.",
                )
            suspect = SUSPECT_SHARE * dtype.tolerance
            # The default tolerance has already held it to its type.
            if max(own.relative, own.absolute) > dtype.tolerance and (
                (error := relative_error(actual, expected[name])) > suspect
                and error > FAR_ABOVE * (explained := _explained_error(examinee.cases, name, expected[name]))
            ):
                yield (
                    WarningKind.LOW_PRECISION,
                    f"Its error in {name} is {error:.1e} of the result, where the reference's own against FP64 and "
                    f"the rounding of the inputs explain {explained:.1e}. If it computes in a narrower type, "
                    "declare its precision.",
                )


def with_doubt(examinee: Examinee, fault: Fault) -> Fault:
    """Says so where the reference's result is no more than rounding, as a mean after a normalisation is."""
    cases = examinee.cases
    if fault.kind not in (FaultKind.MISMATCH, FaultKind.ZERO):
        return fault
    with cases.state.original(), cases.declared.expected.opened() as expected:
        error = _explained_error(cases, fault.tensor, expected[fault.tensor])
    doubt = (
        f" Rounding alone moves the reference by {error:.0%} of its result, so a right kernel can fail too."
    )
    return replace(fault, message=fault.message + doubt) if error > MOSTLY else fault


def _loosened(
    name: str, actual: torch.Tensor, expected: torch.Tensor, common: Tolerance, dtype: DType
) -> tuple[Fault, ...]:
    """The faults by the workload's tolerance, unless the default one of the variant's type allows them."""
    if not compare_output(name, actual, expected, Tolerance(dtype.tolerance, dtype.tolerance), None).faults:
        return ()
    return compare_output(name, actual, expected, common, None).faults


def relative_error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    """In the root mean square, over the finite elements."""
    error = size = 0.0
    for got, want in in_doubles(actual, expected):
        error += float(finite(got.sub_(want)).square_().sum())
        size += float(finite(want).square_().sum())
    return math.sqrt(error / size) if size else 0.0


def finite(values: torch.Tensor) -> torch.Tensor:
    return values.nan_to_num_(0.0, 0.0, 0.0)


def nudged(values: torch.Tensor, dtype: DType, seed: int = 0) -> torch.Tensor:
    """Each moved up or down by about one rounding of `dtype`."""
    if not values.is_floating_point():
        return values
    step = torch.finfo(getattr(torch, dtype.torch_name)).eps
    chance = torch.Generator(values.device).manual_seed(seed)
    wide = widened(values)
    factors = torch.empty_like(wide).uniform_(1 - 2 * step, 1 + 2 * step, generator=chance)
    return factors.mul_(wide).to(values.dtype)


def widened(values: torch.Tensor) -> torch.Tensor:
    """In a type that has all of PyTorch's arithmetic. It may be the same tensor."""
    return values if values.dtype == torch.float64 else values.float()


def _explained_error(cases: Cases, name: str, expected: torch.Tensor) -> float:
    """The reference's own against FP64, or what one more rounding of the inputs would do, if that is more."""
    values, errors = cases.values({}), [0.0]
    doubles = {key: each.double() if each.is_floating_point() else each for key, each in values.items()}
    moved = {key: nudged(each, cases.workload.tensors[key].dtype) for key, each in values.items()}
    for inputs in (doubles, moved):
        try:
            errors.append(relative_error(cases.reference(inputs, rounded=False)[name], expected))
        except InputError:
            continue  # not every reference takes FP64
    return max(errors)


def _zeros_pass(expected: torch.Tensor, tolerance: Tolerance) -> float:
    """The share of the result's magnitude that lies in elements where zero is within the tolerance."""
    if tolerance.relative + tolerance.absolute / MOSTLY < 1:
        return 0.0  # it cannot reach MOSTLY
    total = sum(float(finite(want).abs_().sum()) for (want,) in in_doubles(expected))
    limit, passed = tolerance.absolute * total / expected.numel(), 0.0
    for (want,) in in_doubles(expected):
        sizes = finite(want).abs_()
        passed += float((sizes * (sizes * (1 - tolerance.relative) <= limit)).sum())
    return passed / total if total else 0.0
