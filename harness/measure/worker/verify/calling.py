"""One checked call: what it finds in memory, and whether what it leaves is right."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from harness.errors import InputError
from harness.measure.worker import driver
from harness.measure.worker.bench import LoadedVariant
from harness.measure.worker.channel import Channel
from harness.measure.worker.protocol import Verified
from harness.measure.worker.verify import inputs
from harness.measure.worker.verify.cases import Case, Cases, Tensors
from harness.measure.worker.verify.comparing import OutputErrors, compare_output, stray_writes
from harness.measure.worker.verify.guards import GUARD_BYTES, typed_view
from harness.measure.worker.verify.reference import returned_outputs, shaped
from harness.model.verdict import CheckKind, Fault, VariantWarning, WarningKind
from harness.workload.tensors import Output, Scratch


@dataclass
class Examinee:
    """A variant, and all that has been found of it."""

    variant: LoadedVariant
    cases: Cases
    channel: Channel
    faults: tuple[Fault, ...] = ()
    worst_error: float | None = None
    warnings: dict[WarningKind, str] = field(default_factory=dict)
    checks: set[CheckKind] = field(default_factory=set)
    passed: list[Case] = field(default_factory=list)  # other inputs on which it was right
    kept: frozenset[str] = frozenset()  # inputs that it does not follow
    call_seconds: list[float] = field(default_factory=list)
    returns_to_host: bool = False

    @property
    def verified(self) -> Verified:
        # A change to the process matters to the other variants too.
        kinds = [kind for kind in self.warnings if not self.faults or kind is WarningKind.GLOBAL_STATE]
        warnings = tuple(VariantWarning(kind, self.warnings[kind]) for kind in kinds)
        return Verified(
            self.variant.label, self.faults, self.worst_error, warnings, tuple(sorted(self.checks))
        )

    @property
    def last_passed(self) -> Case:
        """The furthest from the declared inputs."""
        return (self.passed or [self.cases.declared])[-1]

    def warn(self, kind: WarningKind, message: str) -> None:
        self.warnings.setdefault(kind, message)

    def reject(self, when: str, found: OutputErrors) -> None:
        self.faults = tuple(replace(fault, message=f"{when}: {fault.message}") for fault in found.faults)
        self.worst_error = found.worst_error

    def attempt(self, case: Case, *, used: bool = False) -> OutputErrors:
        return self.errors(case, self.call(case, used=used), used=used)

    def call(self, case: Case, *, used: bool = False) -> Tensors:
        self.load(case, used=used)
        driver.synchronize()
        started = time.monotonic()
        returned = self.variant()
        driver.synchronize()
        self.call_seconds.append(time.monotonic() - started)
        return self.outputs(returned)

    def load(self, case: Case, *, used: bool = False) -> None:
        """Outputs are poisoned, or if `used` hold what looks like an earlier call's result."""
        self.channel.renew()
        with self.cases.state.original():
            for name, buffer in self.variant.buffers.items():
                parts = [slice(None)]
                # Timed calls find there what the last one left, so a cache in it has to show.
                is_kept = isinstance(buffer.tensor, Scratch) and buffer.tensor.fill is None
                if is_kept and (used or case.changed):
                    parts = [slice(GUARD_BYTES), slice(GUARD_BYTES + buffer.tensor.storage_bytes, None)]
                for part in parts:
                    buffer.current_bytes[part].copy_(self.start(case, name)[part])
            if used:
                self._use_outputs(case)
            elif self.variant.definition.functions:
                _poison_free_memory(self.cases.device)

    def outputs(self, returned: Any) -> Tensors:
        """A function may write into the outputs that it takes, or return new tensors."""
        workload, found = self.variant.loaded.workload, {}
        with self.cases.state.original():
            for each in tree_leaves(returned):
                if isinstance(each, torch.Tensor) and type(each) not in (torch.Tensor, torch.nn.Parameter):
                    raise InputError(
                        f"It returns a {type(each).__name__}, which could do its work once it is read. "
                        "Return a plain tensor."
                    )
            given = returned_outputs(workload, self.variant.definition, returned)
            for name, tensor in workload.outputs.items():
                if name in given:
                    if given[name].dtype != getattr(torch, tensor.dtype.torch_name):
                        raise InputError(
                            f"It returns {given[name].dtype} for {name!r}, which is {tensor.dtype.name}."
                        )
                    self.returns_to_host |= given[name].device != self.cases.device
                    found[name] = shaped("It", name, tensor, given[name]).to(self.cases.device)
                elif name in self.variant.buffers:
                    found[name] = typed_view(self.variant.buffers[name].current_bytes, tensor)
                else:
                    raise InputError(f"It neither takes {name!r} to write into, nor returns it.")
        return found

    def errors(self, case: Case, outputs: Tensors, *, used: bool = False) -> OutputErrors:
        workload, errors = self.variant.loaded.workload, []
        with self.cases.state.original(), case.expected.opened() as expected:
            faults = self.strays(case)
            for name, actual in outputs.items():
                tolerance = workload.tolerance_of(name, self.variant.definition)
                # An integer's poison can be the right value on other inputs.
                poisoned = not used and (case is self.cases.declared or actual.is_floating_point())
                poison = self._poison_under(name, actual) if poisoned else None
                found = compare_output(name, actual, expected[name], tolerance, poison)
                faults += found.faults
                errors.append(found.worst_error)
        return OutputErrors(tuple(faults), None if None in errors else max(error or 0.0 for error in errors))

    def strays(self, case: Case) -> list[Fault]:
        return [
            fault
            for name, buffer in self.variant.buffers.items()
            for fault in stray_writes(name, buffer.tensor, buffer.current_bytes, self.start(case, name))
        ]

    def start(self, case: Case, name: str) -> torch.Tensor:
        """What an allocation holds before a call."""
        buffer = self.variant.buffers[name]
        shared = self.cases.buffers.get(name) is buffer
        return case.changed[name] if shared and name in case.changed else buffer.pristine_bytes

    def _poison_under(self, name: str, actual: torch.Tensor) -> torch.Tensor | None:
        """None unless the result lies in an Output's own buffer."""
        buffer = self.variant.buffers.get(name)
        if buffer is None or not isinstance(buffer.tensor, Output):
            return None
        in_place = actual.data_ptr() == typed_view(buffer.current_bytes, buffer.tensor).data_ptr()
        return typed_view(buffer.pristine_bytes, buffer.tensor) if in_place else None

    def _use_outputs(self, case: Case) -> None:
        for name, buffer in self.variant.buffers.items():
            if isinstance(buffer.tensor, Output):
                target = inputs.bits(typed_view(buffer.current_bytes, buffer.tensor))
                with self.cases.declared.expected.opened() as earlier:
                    values = inputs.bits(earlier[name])
                    target.copy_(values if case.changed else values.roll(1))


def _poison_free_memory(device: torch.device) -> None:
    """PyTorch hands out memory as it was freed, on any stream, and that may hold a right result."""
    if device.type != "cuda" or torch.cuda.get_allocator_backend() != "native":
        return
    for segment in torch.cuda.memory_snapshot():  # type: ignore[no-untyped-call]
        # A CUDA graph goes on using what was freed in its own pool.
        if segment["device"] == device.index and not any(segment["segment_pool_id"]):
            for block in segment["blocks"]:
                if block["state"] == "inactive":
                    driver.fill(block["address"], inputs.POISON_BYTE, block["size"])
