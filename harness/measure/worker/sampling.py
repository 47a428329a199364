"""Calls the variants for the tools: many times for nsys, once for ncu and for compute-sanitizer."""

import contextlib
import copy
import gc
import random
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import nvtx
from cuda.bindings import driver

from harness.measure.worker import marks
from harness.measure.worker.bench import Bench, LoadedVariant, TimedCall
from harness.measure.worker.buffers import Buffer
from harness.measure.worker.driver import STREAM, allocate, check, synchronize
from harness.measure.worker.gpu import Gpu
from harness.measure.worker.monitor import Monitor
from harness.measure.worker.protocol import RANGE_PREFIX, TIMING, Job, Sampled
from harness.measure.worker.roofs.microbenchmarks import l2_flush
from harness.measure.worker.schedule import checked_share, still_sampling
from harness.measure.worker.verify.stirring import stirring
from harness.model.conditions import CacheMode
from harness.model.verdict import Scrutiny

if TYPE_CHECKING:
    from harness.measure.worker.verify.verification import Verifier

ROUNDS_BETWEEN_LOOKS = 16  # listing the GPU's processes is slow


@contextlib.contextmanager
def profiled() -> Iterator[None]:
    """The part that a profiler captures."""
    synchronize()
    check(driver.cuProfilerStart())
    try:
        yield
    finally:
        check(driver.cuProfilerStop())


def sample(bench: Bench, job: Job, gpu: Gpu, monitor: Monitor, verifier: "Verifier | None" = None) -> Sampled:
    flush = l2_flush(gpu) if job.cache is CacheMode.COLD else None
    timer = _event_timer(flush) if job.events else _call_in_range
    chance = random.Random()
    stirs = {each: stirring(each, job, chance) for each in bench.variants}

    def timed_call(variant: LoadedVariant, check_share: float = 0) -> TimedCall:
        def call(prepare: Callable[[], None] | None = None) -> TimedCall:
            _settle(variant, flush, stirs[variant], prepare)
            return timer(variant)

        return verifier.check_timed(variant, call) if verifier and chance.random() < check_share else call()

    started = time.monotonic()
    while bench.variants and time.monotonic() - started < marks.current.warm_up_seconds:
        for variant in bench.variants:
            with bench.running(variant, "warming up"):
                timed_call(variant)
    samples: dict[str, list[float]] = {variant.label: [] for variant in bench.variants}
    returns: dict[str, list[float]] = {variant.label: [] for variant in bench.variants}
    # A lone launch starts as its call returns, and that call scatters more than most kernels do.
    waits: dict[str, list[float]] = {
        each.label: []
        for each in bench.variants
        if len(each.entry.launches) == len(each.definition.steps) == 1 and not job.events
    }
    # A new order each round, so that no variant always follows the same one.
    order, rounds = random.Random(0), 0
    surely_checked = {each: chance.randrange(job.sampling.fewest_samples) for each in bench.variants}
    gc.disable()
    if not job.events:
        synchronize()
        marks.current.start()
    monitor.take_turn()
    while going := still_sampling(
        {each.label: samples[each.label] for each in bench.variants}, job.sampling, waits
    ):
        if rounds % ROUNDS_BETWEEN_LOOKS == 0:
            monitor.look_for_others()
        for variant in order.sample(bench.variants, len(bench.variants)):
            if variant.label in going:
                with bench.running(variant, TIMING):
                    share = 1 if rounds == surely_checked[variant] else checked_share(rounds, job.scrutiny)
                    duration_ns, return_ns = timed_call(variant, share)[:2]
                    samples[variant.label].append(duration_ns)
                    returns[variant.label].append(return_ns)
                    if variant.label in waits:
                        waits[variant.label].append(duration_ns - return_ns)
        monitor.read()
        rounds += 1
    marks.current.stop()
    gc.enable()
    monitor.look_for_others()
    kept = {each.label: tuple(samples[each.label]) for each in bench.variants}
    python = {each.label: tuple(returns[each.label]) for each in bench.variants if each.definition.functions}
    return Sampled(monitor.conditions(), *(({}, kept) if job.events else (kept, {})), python)


def count(bench: Bench) -> None:
    for variant in bench.variants:
        with bench.running(variant, "counting"):
            # Keeps compilation and autotuning out of the counters.
            _settle(variant, None)
            with profiled():
                # A pushed range holds one thread's launches, and autograd has a thread of its own.
                whole = nvtx.start_range(RANGE_PREFIX + variant.label)
                try:
                    _call_in_range(variant)
                finally:
                    nvtx.end_range(whole)


def _settle(
    variant: LoadedVariant,
    flush: Callable[[], None] | None,
    stir: Callable[[], None] = lambda: None,
    prepare: Callable[[], None] | None = None,
) -> None:
    """Leave the GPU idle, with L2 either cold or as this variant leaves it. `prepare` loads a checked call."""
    variant.restore()
    if not flush:
        synchronize()
        variant()
        synchronize()
        variant.restore()
    stir()
    if prepare:
        prepare()
    if flush:
        flush()
    synchronize()


def _event_timer(flush: Callable[[], None] | None) -> Callable[[LoadedVariant], TimedCall]:
    start, end = (check(driver.cuEventCreate(0)) for _ in range(2))
    joined = check(driver.cuEventCreate(driver.CUevent_flags.CU_EVENT_DISABLE_TIMING))
    context = check(driver.cuCtxGetCurrent())

    def timed_call(variant: LoadedVariant) -> TimedCall:
        has_streams = bool(variant.definition.functions)
        if flush:
            # Once more, to keep the GPU busy while the call is queued: the host's part then goes untimed.
            flush()
        check(driver.cuEventRecord(start, STREAM))
        started = time.perf_counter_ns()
        returned = variant()
        return_ns = time.perf_counter_ns() - started
        if has_streams:
            check(driver.cuCtxRecordEvent(context, joined))
            check(driver.cuStreamWaitEvent(STREAM, joined, 0))
        check(driver.cuEventRecord(end, STREAM))
        synchronize()
        return TimedCall(
            float(round(check(driver.cuEventElapsedTime(start, end)) * 1e6)), return_ns, returned
        )

    return timed_call


def _call_in_range(variant: LoadedVariant) -> TimedCall:
    marks.current.open(variant.label)
    try:
        started = time.perf_counter_ns()
        returned = variant()
        return_ns = time.perf_counter_ns() - started
        synchronize()
        return TimedCall(time.perf_counter_ns() - started, return_ns, returned)
    finally:
        marks.current.close()


def call_each(bench: Bench) -> None:
    """Once, for compute-sanitizer."""
    bare = {buffer: _without_guards(buffer) for buffer in bench.pool.values()}
    thorough = bench.job.scrutiny is Scrutiny.THOROUGH
    if thorough and any(each.definition.functions for each in bench.variants):
        import torch

        # PyTorch cuts its tensors from large allocations, within which memcheck sees no bounds.
        torch.cuda.init()  # type: ignore[no-untyped-call]
        torch.cuda.memory.caching_allocator_enable(False)
    for variant in bench.variants:
        with bench.running(variant, "sanitizing"):
            variant.restore()
            if not variant.definition.functions:
                for guarded in variant.buffers.values():
                    size_bytes = guarded.tensor.storage_bytes
                    check(
                        driver.cuMemcpyDtoDAsync(bare[guarded].address, guarded.address, size_bytes, STREAM)
                    )
                variant.buffers = {name: bare[guarded] for name, guarded in variant.buffers.items()}
            elif thorough and variant.definition.functions == variant.definition.steps:
                for name, view in variant.tensors.items():
                    stored = view.as_strided((variant.buffers[name].tensor.storage_elements,), (1,))
                    variant.tensors[name] = stored.clone().as_strided(view.shape, view.stride())
            synchronize()
            variant()


def _without_guards(buffer: Buffer) -> Buffer:
    """To memcheck the guard bytes are part of the allocation, and would hide every near miss."""
    bare = copy.copy(buffer)
    bare.address = allocate(buffer.tensor.storage_bytes)
    return bare
