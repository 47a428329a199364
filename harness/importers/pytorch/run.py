"""One run from the traces of one or more ranks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.errors import InputError
from harness.importers.kernel_names import readable_names
from harness.importers.nsys.device import first_device
from harness.importers.nsys.launches import group_launches, timed
from harness.importers.nsys.trace import THREAD_BITS, Columns, linked_trace
from harness.importers.pytorch.events import RankEvents
from harness.model.device import Device
from harness.model.hardware.architectures import WARP_SIZE
from harness.model.host import CAPTURE_COLUMNS, HOST_SPAN_COLUMNS, HostRecord, SpanKind, SpanLabel
from harness.model.kernel import Kernel, Resources, Shape
from harness.model.run import Origin, Provenance, Run
from harness.model.timing import Clock
from harness.model.trace import ABSENT, SPAN_COLUMNS, OperationKind, Trace, table

STEP_NUMBER = re.compile(r"(?<=^ProfilerStep)#\d+")
EARLIEST_SECONDS = 1.6e9  # in 2020, before the profiler wrote this format


def run_of_ranks(files: Mapping[Path, RankEvents]) -> Run:
    _check_ranks(files)
    ranks = sorted(files.values(), key=lambda events: events.rank or 0)
    origin = min(int(events.columns("kernels")["start_ns"].min()) for events in ranks)
    launches = _joined(ranks, "kernels", origin, kernel=[len(events.kernels) for events in ranks])
    kernels, launches["kernel"] = _kernels([key for events in ranks for key in events.kernels], launches)
    work = {
        OperationKind.KERNEL: launches,
        OperationKind.COPY: _joined(ranks, "copies", origin),
        OperationKind.MEMSET: _joined(ranks, "memsets", origin),
    }
    calls = _joined(ranks, "calls", origin, name=[len(events.call_names) for events in ranks])
    calls["name"] = pd.Categorical([name for events in ranks for name in events.call_names])[calls["name"]]
    spans = _joined(ranks, "spans", origin, label=[len(events.labels) for events in ranks])
    device, notes = first_device([_device(events) for events in ranks])
    return Run(
        Origin.IMPORTED,
        device,
        kernels,
        trace=_trace(ranks, kernels, work, calls, spans),
        provenance=Provenance(_moment(origin), files=tuple(path.name for path in files)),
        notes=notes,
    )


def _moment(time_ns: int) -> str | None:
    """None where the trace's clock does not count from 1970."""
    if time_ns / 1e9 < EARLIEST_SECONDS:
        return None
    return datetime.fromtimestamp(time_ns / 1e9, UTC).isoformat(timespec="seconds")


def _check_ranks(files: Mapping[Path, RankEvents]) -> None:
    seen: dict[int | None, Path] = {}
    for path, events in files.items():
        if other := seen.get(events.rank):
            raise InputError(
                f"{other} and {path} are not different ranks of one job. Analyze them one at a time, "
                "or set two against each other with `harness compare`."
            )
        seen[events.rank] = path


def _joined(ranks: Sequence[RankEvents], name: str, origin: int, /, **counts: Sequence[int]) -> Columns:
    """One table of all ranks. `counts` has, for a column of numbers, how many each rank gave out."""
    parts = []
    for process, events in enumerate(ranks):
        own = events.columns(name)
        own |= {column: own[column] - origin for column in ("start_ns", "end_ns")}
        own |= {column: own[column] + sum(given[:process]) for column, given in counts.items()}
        if "thread" in own:
            own["thread"] = own["thread"] + (process << THREAD_BITS)
        else:
            own["process"] = np.full(len(own["device"]), process << THREAD_BITS)
            if len(ranks) > 1:  # each machine numbers its GPUs from 0
                own["device"] = np.full(len(own["device"]), process)
        parts.append(own)
    return {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}


def _kernels(identities: Sequence[tuple[Any, ...]], launches: Columns) -> tuple[tuple[Kernel, ...], Any]:
    """The kernels in order of first launch, and each launch's index among them."""
    first = {identity: index for index, identity in enumerate(identities)}
    merged = np.array([first[identity] for identity in identities])[launches["kernel"]]
    numbers, examples = group_launches([merged], launches["start_ns"])
    ordered = [identities[index] for index in merged[examples]]
    names = readable_names(identity[0] for identity in ordered)
    kernels = [
        Kernel(names[name], shape=Shape(grid, block), resources=Resources(registers, shared_bytes))
        for name, grid, block, registers, shared_bytes in ordered
    ]
    return timed(kernels, numbers, launches["start_ns"], launches["end_ns"], Clock.PYTORCH), numbers


def _trace(
    ranks: Sequence[RankEvents],
    kernels: Sequence[Kernel],
    work: Mapping[OperationKind, Columns],
    calls: Columns,
    spans: Columns,
) -> Trace:
    """The spans pass through as ranges to have their threads numbered. Only annotations stay ranges."""
    order = np.argsort(spans["start_ns"], kind="stable")
    spans = {column: values[order] for column, values in spans.items()}
    trace = linked_trace(kernels, work, calls, spans)
    spans |= {column: trace.ranges[column].to_numpy() for column in ("thread", "process")}
    labels = [label for events in ranks for label in events.labels]
    names = [STEP_NUMBER.sub("", one.name) if one.kind is SpanKind.ANNOTATION else None for one in labels]
    annotated = np.array([name is not None for name in names], bool)[spans["label"]]
    ranges: Columns = {column: values[annotated] for column, values in spans.items()}
    ranges["name"] = pd.Categorical([names[label] for label in ranges["label"]])
    labels.append(SpanLabel(SpanKind.RECORDING, "PyTorch's profiler"))
    first = min(values.min(initial=0) for values in (spans["start_ns"], calls["start_ns"]))
    last = max(values.max(initial=0) for values in (spans["end_ns"], trace.operations["end_ns"].to_numpy()))
    recording = {"start_ns": first, "end_ns": last, "thread": ABSENT, "label": len(labels) - 1}
    recording |= {"process": np.arange(len(ranks)), "sequence": ABSENT}
    spans = {
        column: np.concatenate([np.broadcast_to(values, len(ranks)), spans.pop(column)])
        for column, values in recording.items()
    }
    numbers = {process: events.rank for process, events in enumerate(ranks) if events.rank is not None}
    host = HostRecord(table(HOST_SPAN_COLUMNS, spans), tuple(labels), table(CAPTURE_COLUMNS, {}), numbers)
    return replace(trace, ranges=table(SPAN_COLUMNS, ranges), host=host)


def _device(events: RankEvents) -> Device:
    used = int(np.median(events.columns("kernels")["device"]))
    gpu = next((gpu for gpu in events.gpus if gpu.id == used), events.gpus[0] if events.gpus else None)
    if gpu is None:
        return Device()
    # ROCm fills in a compute capability too, which would pass an MI250 off as a Hopper.
    is_nvidia = gpu.warp_size in (None, WARP_SIZE) and not Device(gpu.name).is_amd
    return Device(
        name=gpu.name or None,
        compute_capability=(gpu.compute_major, gpu.compute_minor)
        if is_nvidia and gpu.compute_major
        else None,
        sm_count=gpu.num_sms or None,
        memory_bytes=gpu.total_global_mem or None,
    )
