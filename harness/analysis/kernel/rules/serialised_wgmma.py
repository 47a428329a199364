"""ptxas made each wgmma wait for the one before."""

from dataclasses import replace

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.compiler_warnings import SERIALISED, TITLES, UNEXPLAINED, warning_of
from harness.analysis.kernel.rule import MOST_LINES, Fix, Rule, blamed_lines, idle_tensor_cores
from harness.analysis.kernel.time_model.edits import with_products_overlapped
from harness.analysis.kernel.time_model.groups import Trait
from harness.analysis.kernel.time_model.launch import ModelledLaunch

CERTAINTY = 0.8
# Arithmetic between the products may have to wait for them in the source too, which the listing no longer shows.
WAITS_LEFT = 0.5
# Waits for wgmma count as barriers. Attention had 25 to 31% with its softmax between them, and 8% with it under them.
PARKED_AFTER, LEAST_PARKED = 0.3, 0.1


def propose(launch: ModelledLaunch) -> Fix | None:
    usage = launch.usage
    if not (products := [group for group in usage.groups if Trait.SERIAL in group.traits]):
        return None
    warning = warning_of(launch.kernel, SERIALISED) or UNEXPLAINED
    # As of printf and assert, which do their harm without ever running.
    calls = {row.line: None for row in launch.kernel.instructions if row.line and "CALL.ABS" in row.sass}
    mixed = any(Trait.EXPOSED in group.traits for group in usage.groups)
    best = with_products_overlapped(launch, replace(usage, parked=min(usage.parked, LEAST_PARKED)))
    in_turns = with_products_overlapped(
        launch, replace(usage, parked=min(usage.parked, PARKED_AFTER)), WAITS_LEFT
    )
    return Fix(
        in_turns if mixed else best,
        CERTAINTY,
        (Evidence(warning.message, 1.0, 0.0, None), idle_tensor_cores(launch)),
        warning.change,
        tuple(calls)[:MOST_LINES] or blamed_lines(products, lambda group: group.executed),
        best=best,
        ends_path=True,
    )


RULE = Rule(SERIALISED, TITLES[SERIALISED], needs.warpgroup_listing, propose)
