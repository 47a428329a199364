"""A run's conclusions as strict JSON. What is unknown is null."""

import dataclasses
import json
import math
from collections.abc import Mapping
from enum import Enum
from typing import Any

from harness.analysis.ladder import Rung
from harness.analysis.roofline import Placement, RoofShare
from harness.analysis.run import KernelAnalysis, RunAnalysis, analyze_run
from harness.analysis.savings import Saving, savings, share_of_run
from harness.analysis.timeline.ranges import RangeAnalysis
from harness.importers.ncu.metrics import METRICS
from harness.model.device import Level
from harness.model.run import Run
from harness.model.timing import Timing
from harness.report.step_json import step_json
from harness.report.views.roofs import counted_work
from harness.report.views.variants import step_changes, variant_bound

SCHEMA = 1


def run_json(run: Run) -> dict[str, Any]:
    return analysis_json(analyze_run(run))


def analysis_json(analysis: RunAnalysis) -> dict[str, Any]:
    run, roofline = analysis.run, analysis.roofline
    data = {
        "schema": SCHEMA,
        "origin": run.origin,
        "device": analysis.device,
        "workload": run.problem,
        "kernels": [_kernel(kernel) for kernel in analysis.kernels],
        "ranges": analysis.ranges,
        "idle_gaps": analysis.idle_gaps,
        **step_json(analysis.step),
        "savings": [_saving(analysis, saving) for saving in savings(analysis)],
        "variants": [_variant(analysis, rung) for rung in analysis.ladder.rungs],
        "baseline": analysis.ladder.baseline,
        "best": analysis.ladder.best,
        "roofs": {
            "bytes_per_second": roofline.slopes,
            "flops_per_second": roofline.ceilings,
            "microbenchmarks": run.roofs,
            "ridge": {precision: roofline.ridge(precision) for precision in roofline.ceilings},
        },
        "provenance": run.provenance,
        "notes": run.notes,
        "missing": run.missing,
    }
    return {name: plain(value) for name, value in data.items()}


def json_text(data: Any) -> str:
    return json.dumps(plain(data), indent=1, allow_nan=False)


def plain(value: Any) -> Any:
    """JSON's own types. Unlike a stored run, it keeps every field, so that the keys never vary."""
    if value is None or type(value) in (str, int):  # most values, and the checks below are slow
        return value
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return value


def _fields(source: object, *names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


def _kernel(analysis: KernelAnalysis) -> dict[str, Any]:
    kernel, diagnosis, fit, waves = analysis.kernel, analysis.diagnosis, analysis.occupancy, analysis.waves
    return {
        **_fields(kernel, "name", "symbol", "variant", "launches"),
        **plain(kernel.shape),
        "duration_ns": _duration(kernel.timing),
        "flops": analysis.total_flops,
        "flops_by_precision": analysis.flops,
        "bound": analysis.bound,
        "summary": diagnosis and diagnosis.summary(),
        "findings": analysis.findings,
        "clues": analysis.clues,
        "not_evaluated": diagnosis.not_evaluated if diagnosis else [],
        "collect_command": diagnosis and diagnosis.collect_command,
        "roofline": analysis.placement and _placement(analysis.placement),
        **_fields(kernel.resources, "registers", "spill_bytes", "stack_bytes", "shared_bytes"),
        "occupancy": fit
        and {
            "theoretical": fit.fraction,
            "blocks_per_sm": fit.blocks_per_sm,
            "warps_per_sm": fit.warps_per_sm,
            "limiter": fit.limiters[0],
            "limiters": fit.limiters,
            "blocks_allowed": fit.limits,
        },
        "waves": waves and _fields(waves, "count", "blocks_per_wave", "tail_blocks", "efficiency"),
        "launch_obstacles": analysis.obstacles,
        "compiler_warnings": analysis.compiler_warnings,
        "code": kernel.code,
        "metrics": _fields(analysis.counters, *METRICS),
        "stalls": analysis.counters.stalls,
    }


def _saving(analysis: RunAnalysis, saving: Saving) -> dict[str, Any]:
    subject = saving.subject
    return {
        "cause": saving.finding.cause,
        "kernel": subject.index if isinstance(subject, KernelAnalysis) else None,
        "range": subject.name if isinstance(subject, RangeAnalysis) else None,
        "variant": saving.variant,
        "saved_ns": saving.saved_ns,
        "share_of_run": share_of_run(saving, analysis),
    }


def _placement(placement: Placement) -> dict[str, Any]:
    return {
        "precision": placement.precision,
        "flops_per_second": placement.flops_per_second,
        "bytes": {level: placement.moved_bytes.get(level) for level in Level},
        "intensity": {level: placement.intensity(level) for level in Level},
        **_share(placement.share),
    }


def _variant(analysis: RunAnalysis, rung: Rung) -> dict[str, Any]:
    variant, work = rung.variant, counted_work(analysis, rung.variant.name)
    return {
        **_fields(variant, "name", "library", "correct"),
        "status": rung.status,
        "duration_ns": _duration(variant.timing),
        "kernel_duration_ns": _duration(variant.kernel_timing),
        "untraced_duration_ns": _duration(variant.untraced_timing),
        "launch_bound": variant.launch_bound,
        "speedup": rung.speedup and rung.speedup.value,
        "speedup_interval": rung.speedup and rung.speedup.interval,
        "speedup_clock": rung.speedup and rung.speedup.clock,
        "speedup_over_library": rung.against_library and rung.against_library.value,
        **_share(rung.share),
        "bound": variant_bound(analysis, rung),
        "counted_flops": work.flops,
        "counted_bytes": {level: work.moved_bytes.get(level) for level in Level},
        "moved": [
            {"counter": change.signal.label, "before": change.before, "after": change.after}
            for change in step_changes(analysis, rung)
        ],
        **_fields(variant, "worst_error", "faults", "failure", "skipped", "checks"),
        "warnings": rung.warnings,
        "host_duration_ns": _duration(variant.host_timing),
    }


def _share(share: RoofShare | None) -> dict[str, Any]:
    return {
        "roof_fraction": share and share.fraction,
        "roof": share and share.limit,
        "roof_note": share and share.note,
    }


def _duration(timing: Timing | None) -> dict[str, Any]:
    return {
        "median": timing and timing.median_ns,
        "min": timing and timing.min_ns,
        "max": timing and timing.max_ns,
        "mean": timing and timing.mean_ns,
        "interval": timing and timing.interval_ns,
        "samples": timing and timing.count,
        "clock": timing and timing.clock,
    }
