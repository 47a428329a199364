"""`harness check`: against the stored baselines, or against a revision."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness.analysis import units
from harness.analysis.statistics import TimeChange
from harness.features.gate.against_baselines import baseline_record
from harness.features.gate.programs import covers_workloads, with_programs
from harness.features.gate.record import CheckRecord
from harness.features.gate.request import GateRequest
from harness.features.gate.revision.against_revision import revision_record
from harness.features.gate.settings import load_settings
from harness.features.gate.shards import save_shard
from harness.features.gate.verdict.comparison import GateResult
from harness.features.profile import Weights, weighted_total
from harness.measure.workers import Progress


def check(
    request: GateRequest, progress: Progress, against: str | None = None, shard_file: Path | None = None
) -> GateResult:
    settings = load_settings()
    if not covers_workloads(request, settings, against):
        record = CheckRecord((), against or "the baselines", request.passes_inconclusive(settings))
    elif against:
        record = revision_record(request, against, progress)
    else:
        record = baseline_record(request, progress)
    record = with_programs(record, request, settings, against, progress)
    if request.weights:
        record = replace(record, notes=(*record.notes, *_totals(request.weights, record.result())))
    return save_shard(record, request.shard, shard_file) if request.shard and shard_file else record.result()


def _totals(weights: Weights, result: GateResult) -> Iterator[str]:
    """They only inform: each size has its own verdict, and a gain at one does not excuse a loss at another."""
    times: dict[str, dict[str, TimeChange]] = defaultdict(dict)
    for run, comparison in result.comparisons():
        if comparison.time and run.head.problem:
            times[comparison.name][run.head.problem.size] = comparison.time
    for name, own in times.items():
        base_ns = weighted_total(weights, {size: time.base_ns for size, time in own.items()})
        head_ns = weighted_total(weights, {size: time.head_ns for size, time in own.items()})
        if base_ns and head_ns:
            yield f"The weighted total of {name} went from {units.duration(base_ns)} to {units.duration(head_ns)}."
        else:
            yield f"{name} has no weighted total, since it was not timed on both sides at every size."
