"""A variant whose kernels pass results to each other through DRAM, which its counters and its workload show."""

from collections.abc import Sequence
from dataclasses import replace

from harness.analysis.findings import Evidence, Finding, Speedup
from harness.analysis.kernel.diagnosis import LEAST_EXPECTED
from harness.analysis.kernel.rule import metric
from harness.analysis.kernel.time_model.estimate import MODEL_ERROR
from harness.analysis.kernel.time_model.launch import ModelledLaunch, model_launch
from harness.analysis.kernel.time_model.usage import Unit, Wait
from harness.analysis.kernel.traits import input_bytes, is_matrix_product
from harness.analysis.timeline.ranges import RangeAnalysis
from harness.analysis.timeline.rules.unfused import CAUSE
from harness.analysis.units import listed, size
from harness.model.problem import Problem
from harness.model.run import Run

CERTAINTY = 0.6  # the bytes are counted, but one kernel's blocks may not hold what the next one's need


def with_intermediates(span: RangeAnalysis, run: Run) -> RangeAnalysis:
    """`span` is a variant's call. The trace alone tells only chains of elementwise kernels."""
    variant = next((each for each in run.variants if each.name == span.name), None)
    kernels = [kernel for kernel in run.kernels if kernel.variant == span.name]
    if not (run.problem and variant and not variant.library and len(kernels) > 1 and span.untraced_ns):
        return span
    launches = [launch for kernel in kernels if (launch := model_launch(kernel, run))]
    if len(launches) < len(kernels) or any(finding.cause == CAUSE for finding in span.findings):
        return span
    finding = _finding(run.problem, launches, span.untraced_ns)
    if finding is None:
        return span
    return replace(
        span, findings=tuple(sorted((*span.findings, finding), key=lambda one: -one.speedup.expected))
    )


def _finding(problem: Problem, launches: Sequence[ModelledLaunch], call_ns: float) -> Finding | None:
    """The launches are in the order of the call."""
    if (outputs := problem.written_bytes) is None:
        return None
    reads, writes = [], []
    for launch in launches:
        read, written = launch.usage.dram_read_bytes, launch.usage.dram_write_bytes
        if read is None or written is None:
            return None
        reads.append(read * (launch.kernel.launches or 1))
        writes.append(written * (launch.kernel.launches or 1))
    # What is written beyond the outputs is surely read again. An output may be, by a kernel that reads all once.
    needless = min(max(0, sum(writes) - outputs), sum(writes[:-1]))
    streamed = sum(read for read, launch in zip(reads[1:], launches[1:], strict=True) if _reads_once(launch))
    beyond_inputs = sum(reads) - (problem.least_bytes - outputs)
    read_back = max(0, min(sum(writes[:-1]), sum(reads[1:]), beyond_inputs, max(needless, streamed)))
    moved = sum(reads) + sum(writes)
    if not read_back:
        return None
    saved_ns = _saved_ns(launches, 1 - (needless + read_back) / moved)
    expected = call_ns / max(call_ns - saved_ns, 1)
    if expected < LEAST_EXPECTED or expected**CERTAINTY < MODEL_ERROR:
        return None
    text = (
        f"Its kernels move {size(moved)} through DRAM, where the problem needs {size(problem.least_bytes)}. "
        f"Of that, {size(read_back)} is read back after an earlier kernel wrote it."
    )
    longest = sorted(launches, key=lambda launch: -launch.share(Unit.DRAM) * launch.duration_ns)[:2]
    names = listed([f"`{launch.kernel.name}`" for launch in launches if launch in longest])
    return Finding(
        CAUSE,
        "Kernels pass their results through DRAM",
        (Evidence(text, moved, problem.least_bytes, metric("dram_read_bytes")),),
        Speedup(
            max(1, expected**CERTAINTY / MODEL_ERROR),
            expected,
            expected * MODEL_ERROR * expected ** (1 - CERTAINTY),
        ),
        f"Fuse {names}: let the block that needs a value compute it, and keep it in registers or shared memory.",
        example="fusion",
    )


def _reads_once(launch: ModelledLaunch) -> bool:
    """From DRAM. A norm's second pass over its row finds it in a cache."""
    read = launch.usage.dram_read_bytes or 0
    return not is_matrix_product(launch) and (input_bytes(launch) or 0) * MODEL_ERROR >= read


def _saved_ns(launches: Sequence[ModelledLaunch], dram_left: float) -> float:
    """Each kernel keeps its own work in the SMs, and its waits but for those that DRAM no longer causes."""
    saved_ns = 0.0
    for launch in launches:
        before = launch.usage
        memory = {unit: before.busy_ns.get(unit, 0) * dram_left for unit in (Unit.DRAM, Unit.L2)}
        waits = {**before.waits_ns, Wait.DRAM: before.waits_ns.get(Wait.DRAM, 0) * dram_left}
        after = replace(before, busy_ns={**before.busy_ns, **memory}, waits_ns=waits)
        saved_ns += (
            launch.timed_ns * (1 - after.predicted_ns / before.predicted_ns) * (launch.kernel.launches or 1)
        )
    return saved_ns
