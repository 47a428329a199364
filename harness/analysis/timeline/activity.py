"""What each GPU operation of a trace waited for. Worked out once, then shared by every range."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.model.hardware.architectures import (
    NOMINAL_RESIDENT_THREADS,
    WARP_SIZE,
    Calibration,
    calibration_of,
)
from harness.model.hardware.gpus import complete_device
from harness.model.run import Run
from harness.model.trace import ABSENT, Direction, Integers, OperationKind, Trace

Flags = NDArray[np.bool_]

# Tracing slows the host, not the GPU. On an H100, launch-bound loops took 3 to 5 us more for each launch
# under nsys, whose launch calls lasted 5 to 6 us. Half of each call is therefore taken to be the tracing.
TRACING_SHARE = 0.5
# Below this a copy's time is mostly latency: 256 KiB cross PCIe 4 in the 10 us that a copy's call takes.
LARGE_COPY_BYTES = 256 * 1024
MOST_STREAMING_REGISTERS = 64  # more hold a tile or a long computation
WAITING_CALL = re.compile(
    r"(cu|cuda|hip)(Ctx|Device|Thread|Stream|Event)Synchronize|(cuda|hip)Free|cuMemFree"
)
GRAPH_CALL = re.compile(r"(cu|cuda|hip)GraphLaunch")
COLLECTIVE = re.compile(r"^[nr]ccl")  # the kernels of NCCL, and of ROCm's port of it


@dataclass(frozen=True)
class Cover:
    """The time that some intervals cover, counted once where they overlap."""

    starts: Integers
    reach: Integers  # the latest end so far
    covered: Integers  # up to that end

    @classmethod
    def of(cls, starts: Integers, ends: Integers) -> Self:
        """`starts` must be in order."""
        reach = np.maximum.accumulate(ends)
        covered = starts.copy()
        np.maximum(covered[1:], reach[:-1], out=covered[1:])
        np.subtract(reach, covered, out=covered)
        return cls(starts, reach, np.cumsum(covered, out=covered))

    @property
    def total(self) -> int:
        return int(self.covered[-1]) if len(self.covered) else 0

    def between(self, starts: Integers, ends: Integers) -> Integers:
        return self._until(ends) - self._until(starts)

    def _until(self, times: Integers) -> Integers:
        if not len(self.starts):
            return np.zeros(len(times), np.int64)
        last = np.searchsorted(self.starts, times, "right") - 1
        return np.where(last < 0, 0, self.covered[last] - np.maximum(self.reach[last] - times, 0))


@dataclass(frozen=True)
class Activity:
    """Columns over a trace's operations, by GPU and then by start.

    The GPUs' timelines are laid end to end, so that no interval of one meets an interval of another.
    """

    calibration: Calibration
    operations: pd.DataFrame  # the trace's own, in this order
    position: Integers | None  # here, of each of the trace's operations; None where the order is the same
    start: Integers
    end: Integers
    is_kernel: Flags  # or a graph traced whole
    is_transfer: Flags  # a copy between host and device
    is_fetch: Flags  # a small one to the host
    gap_ns: Integers  # the GPU's idle time before it
    late_ns: Integers  # that gap less the cost of tracing, where the host had not launched it yet
    tracing_ns: Integers  # that cost
    from_graph: Flags  # it came late, but in a graph already
    waited_ns: Integers  # by its thread, for the GPU, since the launch before
    busy: Cover
    computing: Cover
    calculating: Cover  # the same without collectives
    pinned_bytes_per_second: float | None  # what the trace's own large pinned copies reached
    streaming_threads: Integers  # by `kernel`: its threads where it only streams through memory, else 0


def activity_of(run: Run, trace: Trace) -> Activity:
    calibration = calibration_of(complete_device(run.device).compute_capability)
    operations, position, waited = trace.operations, None, _waits(trace, calibration)
    shift: Integers | int = 0
    if operations["device"].min() != operations["device"].max():
        order = np.argsort(operations["device"].to_numpy(), kind="stable")
        operations, position, waited = operations.iloc[order], np.argsort(order), waited[order]
        extent = int(operations["end_ns"].max() - operations["start_ns"].min()) + 1
        shift = pd.factorize(operations["device"])[0] * extent
    start, end = (_shifted(operations[column], shift) for column in ("start_ns", "end_ns"))
    called, returned = operations["call_start_ns"].to_numpy(), operations["call_end_ns"].to_numpy()
    busy = Cover.of(start, end)
    free_at = np.concatenate([start[:1], busy.reach[:-1]])
    gap = start - free_at
    np.maximum(gap, 0, out=gap)
    # Work that an idle GPU had been given for longer was waiting for something other than the host.
    free_at -= shift + calibration.launch_latency_ns
    is_late = (gap > 0) & (called != ABSENT) & (returned > free_at)
    is_late[1:] &= called[1:] != called[:-1]  # a graph's later nodes came with its first
    late = np.flatnonzero(is_late)
    kinds, directions = operations["kind"], operations["direction"]
    is_kernel = ((kinds == OperationKind.KERNEL) | (kinds == OperationKind.GRAPH)).to_numpy()
    is_transfer = ((directions == Direction.TO_DEVICE) | (directions == Direction.TO_HOST)).to_numpy()
    # A copy's call can last as long as the copy, which says nothing of the tracing.
    cost = (TRACING_SHARE * (returned[late] - called[late])).astype(np.int64) * ~is_transfer[late]
    tracing = np.zeros_like(gap)
    tracing[late] = np.minimum(gap[late], cost)
    computing, local = (
        Cover.of(start[is_kernel], end[is_kernel]),
        is_kernel & ~has_name(operations, COLLECTIVE),
    )
    return Activity(
        calibration,
        operations,
        position,
        start,
        end,
        is_kernel,
        is_transfer,
        is_fetch=_fetches(operations),
        gap_ns=gap,
        late_ns=gap * is_late - tracing,
        tracing_ns=tracing,
        from_graph=_from_graph(trace, called, late),
        waited_ns=waited,
        busy=busy,
        computing=computing,
        calculating=Cover.of(start[local], end[local]) if (local != is_kernel).any() else computing,
        pinned_bytes_per_second=_pinned_rate(operations.iloc[np.flatnonzero(is_transfer)]),
        streaming_threads=_streaming_threads(run, calibration.longest_streaming_thread_ns),
    )


def has_name(table: pd.DataFrame, pattern: re.Pattern[str], rows: Integers | slice = slice(None)) -> Flags:
    names = table["name"].cat
    matching = np.array([bool(pattern.search(name)) for name in names.categories], bool)
    found: Flags = matching[names.codes.to_numpy()[rows]]
    return found


def _shifted(times: "pd.Series[int]", shift: Integers | int) -> Integers:
    return np.asarray(times if isinstance(shift, int) else times + shift, np.int64)


def _pinned_rate(transfers: pd.DataFrame) -> float | None:
    pinned = transfers[~transfers["pageable"] & (transfers["bytes"] >= LARGE_COPY_BYTES)]
    total_ns = (pinned["end_ns"] - pinned["start_ns"]).sum()
    return float(pinned["bytes"].sum() / total_ns * 1e9) if total_ns else None


def _streaming_threads(run: Run, longest_thread_ns: int) -> Integers:
    """A thread that lives longer is looping or computing, and fusion would not remove that."""
    device = complete_device(run.device)
    resident = (device.sm_count or 0) * (device.max_warps_per_sm or 0) * WARP_SIZE or NOMINAL_RESIDENT_THREADS
    result = np.zeros(len(run.kernels) + 1, np.int64)  # the last is for ABSENT
    for index, kernel in enumerate(run.kernels):
        threads = (kernel.shape.blocks or 0) * (kernel.shape.threads_per_block or 0)
        if (
            # A launch that leaves much of the GPU empty is not bound by memory.
            resident / 2 <= threads <= np.iinfo(np.int64).max
            and kernel.resources.shared_bytes == 0
            and not kernel.shape.dynamic_shared_bytes
            and (kernel.resources.registers or 0) <= MOST_STREAMING_REGISTERS
            and kernel.timing is not None
            and kernel.timing.typical_ns / max(threads / resident, 1) <= longest_thread_ns
        ):
            result[index] = threads
    return result


def _calls(trace: Trace, pattern: re.Pattern[str]) -> pd.DataFrame:
    names = trace.calls["name"]
    matching = np.array([bool(pattern.fullmatch(name)) for name in names.cat.categories], bool)
    return trace.calls.iloc[np.flatnonzero(matching[names.cat.codes])]


def _from_graph(trace: Trace, called: Integers, late: Integers) -> Flags:
    launches = _calls(trace, GRAPH_CALL)["start_ns"].to_numpy()
    found = np.zeros(len(called), bool)
    if len(launches):
        found[late] = launches.take(np.searchsorted(launches, called[late]), mode="clip") == called[late]
    return found


def _waits(trace: Trace, calibration: Calibration) -> Integers:
    """Each wait's duration, charged to the next operation of its thread that is no fetch."""
    operations = trace.operations
    copies = operations.iloc[np.flatnonzero(operations["kind"] == OperationKind.COPY)]
    copies = copies[copies["call_start_ns"] != ABSENT]
    # A copy to the host is a wait in itself unless it is asynchronous. So is a small upload whose call lasted
    # until the work before it was done, as `cudaMemcpy` does.
    downloads = (copies["direction"] == Direction.TO_HOST) & (
        copies["pageable"] | (copies["call_end_ns"] >= copies["end_ns"])
    )
    uploads = (
        (copies["direction"] == Direction.TO_DEVICE)
        & (copies["bytes"] < LARGE_COPY_BYTES)
        & (copies["call_end_ns"] + calibration.launch_latency_ns >= copies["start_ns"])
        & (copies["start_ns"] - copies["call_start_ns"] > calibration.longest_plain_copy_ns)
    )
    copies = copies[downloads | uploads]
    columns = ["start_ns", "end_ns", "thread"]
    waits = pd.concat(
        [
            _calls(trace, WAITING_CALL)[columns],
            copies[["call_start_ns", "call_end_ns", "thread"]].set_axis(columns, axis="columns"),
        ]
    )
    called, threads = operations["call_start_ns"].to_numpy(), operations["thread"].to_numpy()
    waited, is_work = np.zeros(len(operations), np.int64), ~_fetches(operations)
    for thread, own in waits.groupby("thread"):
        launches = np.flatnonzero((threads == thread) & is_work)
        launches = launches[np.argsort(called[launches], kind="stable")]
        following = np.searchsorted(called[launches], own["end_ns"].to_numpy())
        followed = following < len(launches)
        np.add.at(
            waited, launches[following[followed]], (own["end_ns"] - own["start_ns"]).to_numpy()[followed]
        )
    return waited


def _fetches(operations: pd.DataFrame) -> Flags:
    return (
        (operations["direction"] == Direction.TO_HOST) & (operations["bytes"] < LARGE_COPY_BYTES)
    ).to_numpy()
