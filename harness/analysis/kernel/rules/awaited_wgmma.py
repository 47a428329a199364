"""A warpgroup waits for its products before its other arithmetic, so the two take turns."""

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.rule import Fix, Rule, blamed_lines, counted_by, idle_tensor_cores
from harness.analysis.kernel.time_model.edits import with_products_overlapped
from harness.analysis.kernel.time_model.groups import Trait, executed, ratio
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.units import percent
from harness.model.hardware.architectures import SCHEDULERS_PER_SM

CERTAINTY = 0.7  # a rewrite, which needs registers for a second set of results
MOSTLY = 0.6  # of the loop's arithmetic; rescaling a sum has to wait for it in any case
LEAST_TIME = 0.05  # of the launch, in issuing that arithmetic, for it to be what the tensor cores wait for


def propose(launch: ModelledLaunch) -> Fix | None:
    groups = launch.usage.groups
    exposed = [group for group in groups if Trait.EXPOSED in group.traits]
    overlapped = executed(group for group in groups if Trait.OVERLAPPED in group.traits)
    share = ratio(executed(exposed), executed(exposed) + overlapped)
    issue_ns = launch.hardware.spread_ns(executed(exposed), SCHEDULERS_PER_SM)
    if share < MOSTLY or issue_ns < LEAST_TIME * launch.duration_ns:
        return None
    # What ptxas serialised says nothing of the order in the source.
    if any(Trait.SERIAL in group.traits for group in groups):
        return None
    text = (
        f"A warpgroup does {percent(share)} of its loop's arithmetic while none of its products is running."
    )
    change = (
        "Start the next products before that arithmetic, and wait only for the earlier ones, with "
        "wgmma.wait_group 1. A producer warpgroup can hand over the registers for that with setmaxnreg. "
        "Where the arithmetic only scales and adds up partial sums, sum longer in the tensor cores, "
        "if the accuracy allows."
    )
    return Fix(
        with_products_overlapped(launch, launch.usage),
        CERTAINTY,
        (idle_tensor_cores(launch), Evidence(text, share, 0.0, counted_by(launch, "instructions"))),
        change,
        blamed_lines(exposed, lambda group: group.executed),
        in_triton=(
            "Triton waits for a tl.dot whose result the same round uses. Compute the next round's before that "
            "arithmetic, or choose block sizes and num_stages with which two programs fit on an SM."
        ),
        ends_path=True,
    )


RULE = Rule(
    "awaited-wgmma",
    "Products and other arithmetic take turns",
    needs.warpgroup_listing,
    propose,
)
