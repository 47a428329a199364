"""The `step` and `operators` keys of a run's JSON."""

from typing import Any

from harness.analysis.timeline.step.analysis import StepAnalysis
from harness.analysis.timeline.step.gaps import idle_gaps

STEP_KEYS = (
    *(
        "count",
        "mark",
        "duration_ns",
        "traced_ns",
        "busy_fraction",
        "flops",
        "flops_utilization",
        "operations",
    ),
    *("attributed_fraction", "left_out", "findings", "not_evaluated", "ranks", "awaited_rank"),
)
OPERATOR_KEYS = (
    *("name", "shapes", "dtype", "phase", "module", "lines", "calls", "gpu_ns"),
    *("flops", "bytes", "roof", "roof_fraction", "kernels"),
)


def step_json(step: StepAnalysis | None) -> dict[str, Any]:
    if step is None:
        return {"step": None, "operators": []}
    return {
        "step": {key: getattr(step, key) for key in STEP_KEYS}
        | {"gaps": idle_gaps(step.scope), "untraced_clock": step.untraced and step.untraced.clock},
        "operators": [{key: getattr(one, key) for key in OPERATOR_KEYS} for one in step.operators],
    }
