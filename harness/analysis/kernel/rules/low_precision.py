"""A variant has a library multiply in TF32, where 16-bit operands would keep as many bits at twice the rate."""

from dataclasses import replace

from harness.analysis.findings import Evidence
from harness.analysis.kernel.language import is_variants_call
from harness.analysis.kernel.rule import Fix, Rule
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.traits import OPERAND_BYTES
from harness.analysis.units import flop_rate
from harness.analysis.work import tensor_flops
from harness.importers.ncu.metrics import TENSOR_OPERANDS, TENSOR_PREFIX, TENSOR_SUFFIX
from harness.model.device import Precision

CERTAINTY = 0.7  # the rates are known, but the operands may have to be converted first
LEFT = OPERAND_BYTES[Precision.TENSOR_FP16] / OPERAND_BYTES[Precision.TENSOR_TF32]  # of every unit's work


def propose(launch: ModelledLaunch) -> Fix | None:
    flops, usage = tensor_flops(launch.counters), launch.usage
    if list(flops) != [Precision.TENSOR_TF32] or not is_variants_call(launch):
        return None
    after = replace(
        usage,
        busy_ns={unit: LEFT * time for unit, time in usage.busy_ns.items()},
        waits_ns={wait: LEFT * time for wait, time in usage.waits_ns.items()},
    )
    rate = 1e9 * flops[Precision.TENSOR_TF32] / launch.duration_ns
    text = (
        f"It multiplies in TF32 at {flop_rate(rate)}. FP16 and BF16 have twice the peak and half the bytes."
    )
    counter = TENSOR_PREFIX + TENSOR_OPERANDS[Precision.TENSOR_TF32][0] + TENSOR_SUFFIX
    return Fix(
        after,
        CERTAINTY,
        (Evidence(text, rate, rate / LEFT, counter),),
        "Pass FP16 or BF16 operands.",
        assumes="the result may be rounded",
        ends_path=True,
    )


RULE = Rule("low-precision-unused", "A product runs in TF32", lambda _: [], propose, example="amp")
