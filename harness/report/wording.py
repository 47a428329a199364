"""The words for a run's origin, its bounds, its roofs and its kernels."""

import re
from collections.abc import Mapping, Sequence

from harness.analysis import units
from harness.analysis.findings import Bound, Finding
from harness.analysis.roofline import Limit, Roof
from harness.analysis.run import KernelAnalysis, RunAnalysis
from harness.model.device import Level, Precision
from harness.model.run import Origin, Run
from harness.model.timing import Clock

NAME_CHARACTERS = 90  # a templated kernel's name can run to thousands
FILES_NAMED = 3
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

BOUNDS: Mapping[Bound, str] = {
    Bound.DRAM: "DRAM bandwidth",
    Bound.L2: "The L2 cache",
    Bound.L1: "L1 and shared memory",
    Bound.COMPUTE: "Compute",
    Bound.TENSOR: "Tensor cores",
    Bound.LATENCY: "Latency",
    Bound.LAUNCH: "Launch overhead",
    Bound.TRANSFER: "Copies to and from the host",
    Bound.UNKNOWN: "Not known",
}
CLOCKS: Mapping[Clock, str] = {
    Clock.NSYS: "GPU timestamps from nsys",
    Clock.PYTORCH: "GPU timestamps from PyTorch's profiler",
    Clock.CUPTI: "GPU timestamps from CUPTI",
    Clock.NCU: "ncu's replay",
    Clock.EVENTS: "CUDA events, without nsys",
    Clock.HOST: "the host's clock, with no profiler",
}


def title(run: Run) -> str:
    if run.problem:
        return run.problem.name
    if run.origin is Origin.MEASURED and "--" in (command := run.provenance.command):
        return " ".join(command[command.index("--") + 1 :])
    files = (
        run.provenance.places
        or run.provenance.files
        or sorted({kernel.code.file for kernel in run.kernels if kernel.code})
    )
    if len(files) > FILES_NAMED:  # a job has a trace for each of its ranks
        return f"{files[0]} and {len(files) - 1} other files"
    return ", ".join(files) or "CUDA program"


def gpu_name(run: Run) -> str:
    if run.device.name:
        return run.device.name
    capability = run.device.compute_capability
    return "an sm_{}{} GPU".format(*capability) if capability else "an unnamed GPU"


def day(iso_time: str) -> str:
    return iso_time[: len("YYYY-MM-DD")]


def origin(run: Run) -> str:
    gpu, when = gpu_name(run), f" on {day(run.provenance.created_at)}" if run.provenance.created_at else ""
    profiled = any(kernel.timing and kernel.timing.clock is Clock.PYTORCH for kernel in run.kernels)
    source = "a trace of PyTorch's profiler" if profiled else "Nsight files"
    return {
        Origin.MEASURED: f"Measured on {gpu}{when}.",
        Origin.RECORDED: f"This is a recording, made on {gpu}{when}. Nothing was measured on this machine.",
        Origin.IMPORTED: f"Read from {source}, captured on {gpu}.",
        Origin.STATIC: f"Nothing was run or measured. This is what the compiler tells for {gpu}.",
    }[run.origin]


def problem(run: Run) -> str:
    """The workload's size, with its parameters unless the size already is them."""
    if run.problem is None:
        return ""
    parameters = ", ".join(f"{name}={value}" for name, value in run.problem.parameters.items())
    if "=" in run.problem.size:
        return parameters
    return f"{run.problem.size} ({parameters})" if parameters else run.problem.size


def cache(run: Run) -> str:
    return f"{run.provenance.cache} L2" if run.provenance.cache else ""


def limit_name(limit: Limit) -> str:
    if isinstance(limit, Precision) and limit.is_tensor:
        return f"tensor {limit.operands}"
    return limit.upper()


def rate(limit: Limit, per_second: float | None) -> str:
    return units.bandwidth(per_second) if isinstance(limit, Level) else units.flop_rate(per_second)


def roof(limit: Limit, figures: Roof) -> str:
    """For example "FP32 at 51.7 TFLOP/s (measured at 1.98 GHz)". DRAM does not follow the SM clock."""
    clock = f" at {units.frequency(figures.clock_hz)}" if figures.clock_hz and limit is not Level.DRAM else ""
    source = "measured" if figures.measured else "data sheet"
    practice = f"; cuBLAS reaches {rate(limit, figures.in_practice)}" if figures.in_practice else ""
    return f"{limit_name(limit)} at {rate(limit, figures.rate)} ({source}{clock}{practice})"


def bound(kind: Bound) -> str:
    if kind is Bound.UNKNOWN:
        return units.UNKNOWN
    return kind.upper() if kind in (Bound.DRAM, Bound.L2, Bound.L1) else kind.value


def first_fix(findings: Sequence[Finding]) -> str:
    return f"{findings[0].cause} {units.times(findings[0].speedup.expected)}" if findings else units.UNKNOWN


def kernel_label(analysis: RunAnalysis, kernel: KernelAnalysis, limit: int = NAME_CHARACTERS) -> str:
    """Its name, with its variant or its launch shape where those tell it from the others."""
    own, shape = kernel.kernel, kernel.kernel.shape
    prefix = f"{own.variant}: " if own.variant and own.variant != own.name else ""
    twins = [
        other for other in analysis.run.kernels if (other.name, other.variant) == (own.name, own.variant)
    ]
    alike = [other for other in twins if (other.shape.grid, other.shape.block) == (shape.grid, shape.block)]
    launch = f" ({units.dimensions(shape.grid)}, {units.dimensions(shape.block)})"
    suffix = launch if len(alike) < len(twins) else ""
    suffix += f" #{[id(other) for other in alike].index(id(own)) + 1}" if len(alike) > 1 else ""
    return units.shortened(prefix + own.name, limit) + suffix


def kernel_anchor(kernel: KernelAnalysis) -> str:
    return f"kernel-{kernel.index}"


def printable(text: str) -> str:
    """Control characters could drive a terminal, and a lone surrogate cannot be written as UTF-8."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)
