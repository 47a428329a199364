"""ncu's report is read before ncu has ended only if it is known to be whole."""

import lzma
from types import SimpleNamespace

import pytest

from harness.measure.backends.ncu import REPORT_FILE, NcuReader
from harness.measure.workers import WorkerOutput
from tests.replay import ROOT

REPORT = ROOT / "tests" / "fixtures" / "ncu" / "pair.ncu-rep.xz"


@pytest.mark.parametrize(
    ("to_come", "cut_bytes", "python", "early"),
    [(0, 0, set(), True), (1, 0, set(), False), (0, 9, set(), False), (0, 0, {"mine"}, False)],
)
def test_only_a_report_with_every_launch_is_read_early(tmp_path, to_come, cut_bytes, python, early):
    data, waits = lzma.decompress(REPORT.read_bytes()), []
    (tmp_path / REPORT_FILE).write_bytes(data[: len(data) - cut_bytes])
    reader = SimpleNamespace(_python=python, _compiled={"mine": [None] * (2 + to_come)})
    path, _ = NcuReader._report(reader, WorkerOutput(tmp_path, [], lambda: waits.append(1)), ["mine"])
    assert (not waits, path.name != REPORT_FILE) == (early, early)
