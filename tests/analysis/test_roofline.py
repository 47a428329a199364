import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.analysis.roofline import Roof, build_roofline, device_roofline, for_traffic, place, roof_share
from harness.model.counters import Counters
from harness.model.device import BandwidthRoof, ComputeRoof, Device, Level, Precision, Roofs
from harness.model.hardware.gpus import device_of, gpu_named
from tests.report.made_runs import H100, ROOFS

FP16 = Precision.TENSOR_FP16
TEXTBOOK = build_roofline(None, {Level.DRAM: Roof(data_sheet=2.0e12), FP16: Roof(data_sheet=312e12)})
MEASURED = device_roofline(H100, ROOFS)
L2_BYTES = 50 * 2**20


def attainable(intensity):
    return 1e9 * intensity / roof_share(TEXTBOOK, {Level.DRAM: 1, FP16: intensity}, 1, None).least_ns


def test_textbook_a100():
    assert TEXTBOOK.ridge(FP16) == 156
    assert attainable(4) == pytest.approx(8e12)
    relu_intensity = 1 / (4 + 4)
    assert attainable(relu_intensity) == pytest.approx(0.25e12)
    assert attainable(1000) == pytest.approx(312e12)


def test_the_table_holds_the_textbook_a100():
    device = device_of(gpu_named("a100"))
    roofline = device_roofline(device, None)
    assert roofline.ceilings[FP16].rate == pytest.approx(312e12, rel=0.002)
    assert roofline.slopes[Level.DRAM].rate == pytest.approx(2.0e12, rel=0.02)
    assert device.sm_count * device.max_warps_per_sm * 32 == 221_184


def test_the_best_measurement_stands_beside_the_data_sheet():
    dram = MEASURED.slopes[Level.DRAM]
    assert (dram.rate, dram.method) == (3e12, "read")
    assert dram.data_sheet == pytest.approx(3.35e12, rel=0.002)
    assert MEASURED.slopes[Level.L2].data_sheet is None


def test_a_ceiling_that_was_not_measured_is_the_dense_data_sheet_at_its_clock():
    roof = MEASURED.ceilings[FP16]
    assert roof.measured is None
    assert roof.rate == pytest.approx(989e12, rel=0.002)
    slower = device_roofline(H100, None, roof.clock_hz / 2).ceilings[FP16]
    assert (slower.rate, slower.clock_hz) == (roof.rate / 2, roof.clock_hz / 2)


INSTRUCTION, LIBRARY = ComputeRoof(FP16, "wgmma", 1000e12, 2e9), ComputeRoof(FP16, "cublas", 800e12, 2e9)


@pytest.mark.parametrize(
    ("device", "measured", "clock_hz", "rate"),
    [
        (H100, (INSTRUCTION, LIBRARY), None, 1000e12),
        (H100, (INSTRUCTION, LIBRARY), 1.8e9, 900e12),
        (H100, (LIBRARY,), None, 989e12),
        (Device(name="Future 9000"), (LIBRARY,), None, 800e12),
    ],
)
def test_cublas_is_the_roof_only_for_lack_of_another(device, measured, clock_hz, rate):
    roofline = device_roofline(device, Roofs((), measured, ""), clock_hz)
    assert roofline.ceilings[FP16].rate == pytest.approx(rate, rel=0.002)
    assert roof_share(roofline, {FP16: 400e9}, 1e6, None).reachable_ns == pytest.approx(0.5e6)


def test_an_unknown_gpu_has_no_roofs():
    roofline = device_roofline(Device(name="Future 9000"), None)
    assert roofline.ridge(FP16) is None
    assert roof_share(roofline, {Level.DRAM: 1e9}, 1e6, None) is None


@pytest.mark.parametrize(
    ("flops", "limit", "fraction"), [(6e9, Level.DRAM, 0.2), (30e9, Precision.FP32, 0.5)]
)
def test_the_slower_roof_sets_the_least_time(flops, limit, fraction):
    share = roof_share(MEASURED, {Level.DRAM: 600e6, Precision.FP32: flops}, 1e6, L2_BYTES)
    assert (share.limit, share.fraction, share.note) == (limit, pytest.approx(fraction), None)


def test_work_without_a_known_roof_has_no_share():
    assert roof_share(MEASURED, {Level.DRAM: 1e6, Precision.TENSOR_FP4: 1e9}, 1e6, L2_BYTES) is None


@pytest.mark.parametrize(
    ("moved", "duration_ns", "fraction", "why"),
    [(3.1e9, 1e6, 1, "microbenchmark"), (32e6, 8e3, 1, "in L2"), (6e9, 1e6, None, "too many")],
)
def test_passing_a_roof_is_explained(moved, duration_ns, fraction, why):
    share = roof_share(MEASURED, {Level.DRAM: moved}, duration_ns, L2_BYTES)
    assert share.fraction == fraction
    assert why in share.note


@given(st.floats(1, 1e13), st.floats(0, 1e15), st.floats(1, 1e10))
def test_no_share_passes_one(moved, flops, duration_ns):
    share = roof_share(MEASURED, {Level.DRAM: moved, Precision.FP32: flops}, duration_ns, L2_BYTES)
    assert share.note if share.least_ns > duration_ns else 0 < share.fraction <= 1
    assert share.fraction is None or share.fraction <= 1


def test_a_line_that_several_sms_get_from_one_read_counts_once():
    counters = Counters(duration_ns=1e6, l2_to_l1_bytes=8e9, l1_to_l2_bytes=1e9, l2_read_sectors=4e9 / 32)
    assert place(counters, {}, MEASURED, L2_BYTES).moved_bytes[Level.L2] == 5e9


def test_a_kernel_is_placed_at_every_counted_level():
    counters = Counters(duration_ns=1e6, dram_bytes=1e9, l2_to_l1_bytes=4e9, l1_to_l2_bytes=0.5e9)
    placement = place(counters, {Precision.FP32: 9e9}, MEASURED, L2_BYTES)
    assert [placement.intensity(level) for level in Level] == [9, 2, None]
    assert placement.flops_per_second == 9e12
    assert (placement.share.limit, placement.share.fraction) == (Level.L2, 0.75)


def test_uncounted_flops_are_not_zero_flops():
    placement = place(Counters(duration_ns=1e6, dram_bytes=1e9), None, MEASURED, L2_BYTES)
    assert (placement.flops, placement.intensity(Level.DRAM), placement.share) == (None, None, None)


@pytest.mark.parametrize(
    ("read", "written", "rate", "method"),
    [
        (8, 0, 3.2e12, "read"),
        (4, 4, 3.0e12, "copy"),
        (6, 2, 3.1e12, "read and copy"),
        (None, 2, 3.2e12, "read"),
    ],
)
def test_the_dram_roof_follows_the_mix_of_reads_and_writes(read, written, rate, method):
    measured = tuple(BandwidthRoof(Level.DRAM, *pair, None) for pair in (("copy", 3.0e12), ("read", 3.2e12)))
    roof = build_roofline(for_traffic(Roofs(measured, (), ""), read, written), {}).slopes[Level.DRAM]
    assert (roof.rate, roof.method) == (pytest.approx(rate), method)


@pytest.mark.parametrize(
    ("read", "written", "rate", "method"),
    [(2, 1, 3.15e12, "add"), (5, 1, 3.175e12, "read and add"), (1, 3, 3.05e12, "copy and write")],
)
def test_each_measured_mix_is_a_corner_of_the_dram_roof(read, written, rate, method):
    rates = {"read": 3.2e12, "add": 3.15e12, "copy": 3.0e12, "write": 3.1e12}
    measured = tuple(BandwidthRoof(Level.DRAM, *pair, None) for pair in rates.items())
    roof = build_roofline(for_traffic(Roofs(measured, (), ""), read, written), {}).slopes[Level.DRAM]
    assert (roof.rate, roof.method) == (pytest.approx(rate), method)
