import pytest

from harness.report.sections.lanes import end_to_end
from harness.store.runs import load_run
from harness.workload.finding import RECORDINGS


def seen_from(trace, name):
    """A range's operations and calls, timed from its start."""
    (index,) = trace.ranges.index[trace.ranges["name"] == name]
    start, end = trace.ranges.loc[index, ["start_ns", "end_ns"]]
    own = trace.operations.iloc[trace.members().query("range == @index")["operation"]]
    calls = trace.calls[trace.calls["start_ns"].between(start, end)]
    return [
        sorted(zip(table["start_ns"] - start, table["end_ns"] - start, table["name"], strict=True))
        for table in (own, calls)
    ]


@pytest.mark.parametrize("workload", ["transpose", "streams"])
def test_calls_are_laid_out_in_the_order_given_and_each_stays_whole(workload):
    run = load_run(RECORDINGS / workload)
    names = [variant.name for variant in reversed(run.variants)]
    laid = end_to_end(run.trace, names)
    assert laid.ranges["name"].tolist() == names
    starts = laid.ranges["start_ns"].tolist()
    assert starts[0] == 0
    for name, start, following in zip(names, starts, [*starts[1:], float("inf")], strict=True):
        operations, calls = seen_from(laid, name)
        assert [operations, calls] == seen_from(run.trace, name)
        assert start + max(end for _, end, _ in operations) < following


def test_a_trace_without_those_calls_is_left_as_it_is():
    trace = load_run(RECORDINGS / "transpose").trace
    assert end_to_end(trace, ["another"]) is trace
