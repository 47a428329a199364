"""Joins what the compiler, the worker, nsys and ncu saw into one run."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from harness.compile.build import Build
from harness.compile.sources import python_sources
from harness.measure.backends.interface import Counted, Timed
from harness.measure.traced import typical_calls
from harness.measure.worker.protocol import Finished, Job, Probed, Sampled, Verified
from harness.model.conditions import CacheMode
from harness.model.hardware.occupancy import launch_obstacles
from harness.model.kernel import Kernel
from harness.model.kernel_keys import key_of
from harness.model.run import Origin, Part, Run, VariantRecord
from harness.model.timing import Clock, Timing

NO_WORK = "It launched no GPU work, so there is nothing to time. A view such as x.T needs .contiguous()."


def assemble(
    build: Build, labels: Mapping[str, str], job: Job, timed: Timed, counted: Counted, gpu: Probed
) -> Run:
    static = build.static_run()
    traced = {name: timed.traced[label] for name, label in labels.items() if label in timed.traced}
    kernels = [
        _with_counters(replace(kernel, variant=name), counted.kernels.get((labels[name], key)), build)
        for name, each in traced.items()
        for key, kernel in each.kernels.items()
    ]
    # After the timed ones, whose places the trace refers to.
    kernels += [
        _with_counters(kernel, counted.kernels.get((labels[kernel.variant or ""], key_of(kernel))), build)
        for kernel in static.kernels
        if kernel.variant not in traced
    ]
    sampled, finished = timed.outcome.last(Sampled), timed.outcome.last(Finished)
    # Only the lines of its kernels tell which modules a Python step imports.
    named = {row.line.file for kernel in kernels for row in kernel.instructions if row.line}
    uncounted = counted.lacking & set(labels.values())
    run = replace(
        static,
        origin=Origin.MEASURED,
        kernels=tuple(kernels),
        sources=python_sources(named, build.loaded.folder) | dict(static.sources),
        variants=tuple(
            each if each.skipped else _variant(each, labels[each.name], timed, build)
            for each in build.variants
        ),
        trace=typical_calls(timed.trace, traced) if timed.trace and traced else None,
        missing=(Part.TRACE,) * bool(timed.calls) + (Part.COUNTERS,) * bool(uncounted),
        provenance=replace(
            static.provenance,
            created_at=datetime.now(UTC).isoformat(timespec="seconds"),
            versions={
                **static.provenance.versions,
                "driver": gpu.driver,
                **timed.versions,
                **counted.versions,
                **(finished.versions if finished else {}),
            },
            gpu_identity=gpu.identity,
            cache=job.cache,
            target_interval=job.sampling.interval,
            conditions=sampled.conditions if sampled else None,
        ),
    )
    return replace(run, notes=(*static.notes, *timed.notes, *counted.notes, *_cache_notes(run)))


def _variant(variant: VariantRecord, label: str, timed: Timed, build: Build) -> VariantRecord:
    verified = {event.label: event for event in timed.outcome.all(Verified)}.get(label)
    traced = timed.traced.get(label)
    idle = label in timed.outcome.host_samples_ns and traced is None
    failure = timed.outcome.failures().get(label) or (
        NO_WORK if idle and verified and not verified.faults else None
    )
    if failure or verified is None:
        # The driver only says "invalid argument" of a launch that cannot fit.
        obstacles = (
            why for kernel in build.kernels(variant.name) for why in launch_obstacles(kernel, build.device)
        )
        return replace(
            variant, failure=" ".join([*obstacles, failure or "The worker ended before its turn."])
        )
    returns = sampled.return_samples_ns.get(label) if (sampled := timed.outcome.last(Sampled)) else None
    variant = replace(
        variant,
        correct=not verified.faults,
        faults=verified.faults,
        worst_error=verified.worst_error,
        warnings=verified.warnings,
        checks=verified.checks,
        host_timing=Timing.of(Clock.HOST, returns) if returns else None,
    )
    if traced is None:
        return replace(variant, timing=timed.calls.get(label))
    untraced = timed.untraced.get(label)
    return replace(
        variant,
        timing=traced.timing,
        kernel_timing=traced.kernel_timing,
        untraced_timing=Timing.of(Clock.HOST, untraced) if untraced else None,
        launch_bound=traced.launch_bound,
    )


def _with_counters(kernel: Kernel, counted: Kernel | None, build: Build) -> Kernel:
    if counted is None:
        return kernel
    functions = (built.function for built in build.launches[kernel.variant or ""])
    instructions = counted.instructions
    if own := next((function for function in functions if function.code == kernel.code), None):
        # ncu gives the innermost line, which may lie in a CUDA header; the compiler knows the user's own.
        instructions = tuple(
            replace(
                row, line=own.lines.get(row.offset, row.line), sass=row.sass or own.sass.get(row.offset, "")
            )
            for row in instructions
        )
    resources = kernel.resources if kernel.code else counted.resources
    # Without a trace, a kernel's own time is that of its replay, and is labelled so.
    timing = kernel.timing or counted.timing
    return replace(
        kernel, timing=timing, counters=counted.counters, instructions=instructions, resources=resources
    )


def _cache_notes(run: Run) -> Iterator[str]:
    """Where the counters saw another cache than the timing did."""
    counted = [kernel for kernel in run.kernels if kernel.counters]
    if counted and run.provenance.cache is CacheMode.WARM:
        yield (
            "Timed with a warm L2. ncu restores the buffers that a kernel writes between its passes, "
            "so cache counters can differ from what the timed calls met."
        )
        return
    launches = {variant.name: 0 for variant in run.variants}
    for kernel in counted:
        launches[kernel.variant or ""] += kernel.launches or 1
    if several := [name for name, count in launches.items() if count > 1]:
        yield (
            f"Counters and timing saw different caches for {', '.join(several)}: ncu flushes L2 before every "
            "kernel, while in a timed call each later kernel finds what the earlier ones left."
        )
