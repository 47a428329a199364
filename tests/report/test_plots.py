"""What is drawn: the roofline, waves, axes and the timeline's lanes."""

import json
from dataclasses import replace

import pytest

from harness.analysis import units
from harness.analysis.run import analyze_run
from harness.model.device import Level
from harness.model.hardware.occupancy import Waves
from harness.report.perfetto import perfetto_json
from harness.report.plots.axes import log_axis
from harness.report.plots.diagrams import wave_grid
from harness.report.sections.lanes import resolution_ns, spans_of, tracks_of
from harness.report.sections.roofline import roofline_scenes
from harness.report.sections.timeline import busy_path
from tests.report.made_runs import (
    PROBLEM,
    ladder_run,
    trace,
)


def test_the_roofline_holds_useful_work_of_correct_variants():
    (scene,) = roofline_scenes(analyze_run(ladder_run()))
    assert [(dot.name, dot.step) for dot in scene.dots] == [
        ("1_naive", True),
        ("3_coalesced", True),
        ("torch", False),
    ]
    assert (scene.dots[1].rate, scene.dots[1].intensity[Level.DRAM]) == (300e9, 0.125)
    assert "60.0 TFLOP/s (measured at 1.98 GHz)" in scene.caption


def test_a_workload_without_arithmetic_has_a_roofline_of_bytes():
    (scene,) = roofline_scenes(analyze_run(ladder_run(problem=replace(PROBLEM, useful_flops=0))))
    assert (scene.dots[1].rate, scene.dots[1].intensity[Level.DRAM], next(iter(scene.ceilings.values()))) == (
        2.4e12,
        1,
        3e12,
    )


def test_a_kernel_without_arithmetic_is_placed_by_the_bytes_that_it_asks_for(counted_run):
    (scene,) = roofline_scenes(analyze_run(counted_run))
    (dot,) = scene.dots
    assert dot.rate == pytest.approx(2 * 4 * 8192**2 / 333216e-9)
    assert dot.rate / dot.intensity[Level.L1] > 0.8 * scene.slopes[Level.L1]


def test_a_tail_is_drawn_as_idle_sms():
    drawing = wave_grid(Waves(133, 132), 132)
    idle, busy = (stroke.path.count("M") for stroke in drawing.strokes)
    assert (idle, busy, drawing.labels[1].text) == (131, 133, "Wave 2: 1 block on 1 of 132 SMs")


def test_lanes_hold_ranges_by_depth_streams_and_gaps():
    made = trace(
        [(0, 10, "a", 7), (5, 20, "b", 8), (9000, 9100, "a", 7)],
        [(0, 100, "outer"), (10, 20, "inner"), (100, 200, "next")],
    )
    lanes = [(track.name, track.spans["name"].tolist()) for track in tracks_of(made, separate_calls=False)]
    assert lanes == [
        ("NVTX", ["outer", "next"]),
        ("", ["inner"]),
        ("stream 7", ["a", "a"]),
        ("stream 8", ["b"]),
        ("GPU idle", ["idle"]),
    ]
    assert "GPU idle" not in [track.name for track in tracks_of(made, separate_calls=True)]


def test_merging_loses_no_operation_and_keeps_long_ones():
    made = trace(
        [*((100 * n, 100 * n + 25, "short", 7) for n in range(5000)), (500_000, 1_000_000, "long", 7)]
    )
    (track,) = tracks_of(made, separate_calls=False)
    *merged, last = spans_of(track, resolution_ns([track], 1_000_000, 100))
    assert 50 <= len(merged) < 100
    assert (sum(span.count for span in merged), last.text) == (5000, "long · 500 µs")
    assert merged[0].busy == pytest.approx(0.25, abs=0.01)
    assert busy_path(made, 0, 1_000_000) == "M0 100V75h250V0h250V100z"


def test_perfetto_gets_microseconds_and_no_straddling_spans():
    made = trace([(1000, 3500, 'a"', 7), (3000, 5000, "b", 7), (5000, 6000, "c", 7)])
    spans = [event for event in json.loads(perfetto_json(made))["traceEvents"] if event["ph"] == "X"]
    assert [(span["name"], span["ts"], span["dur"]) for span in spans] == [
        ('a"', 1, 2.5),
        ("b", 3, 2),
        ("c", 5, 1),
    ]
    assert spans[0]["tid"] == spans[2]["tid"] != spans[1]["tid"]


@pytest.mark.parametrize("values", [[186e3], [186e3, 308e3], [210e3, 450e3], [1e3, 5e3], [1e3, 1e6]])
def test_an_axis_has_ticks_enough_to_read_a_value(values):
    axis = log_axis("Time", values, units.duration, margin=1.1)
    assert len({text for _, text in axis.ticks}) == len(axis.ticks) >= 2
    assert all(0 <= axis.fraction(tick) <= 1 for tick, _ in axis.ticks)
