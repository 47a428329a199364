import re
import statistics
import subprocess
from dataclasses import replace

import pytest

from harness.analysis.kernel.time_model import flow, loops
from harness.analysis.kernel.time_model.launch import model_launch
from harness.analysis.kernel.time_model.listing import executed_rows, groups_from_listing
from harness.analysis.kernel.time_model.sweeps import sweeps
from harness.compile import opcodes
from harness.compile.unit import TranslationUnit, compile_unit
from harness.model.counters import Counters
from harness.system.toolkit import find_program
from tests.analysis.kernel.kernel_samples import known, listing, run_named


def rows(*texts):
    return [flow.ExecutedInstruction(row, opcodes.parse(row.sass)) for row in listing(*texts)]


def test_the_model_predicts_measured_durations():
    run = run_named("known")
    launches = [model_launch(kernel, run) for kernel in run.kernels]
    ratios = [launch.usage.predicted_ns / launch.duration_ns for launch in launches]
    factors = [max(ratio, 1 / ratio) for ratio in ratios]
    assert statistics.median(factors) < 1.06
    assert max(factors) < 1.25


def test_loads_in_flight_together_share_one_wait():
    together = rows("LDG.E R0, [R2.64]", "LDG.E R1, [R4.64]", "FADD R0, R0, R1")
    chained = rows("LDG.E.64 R4, [R2.64]", "LDG.E R1, [R4.64]", "FADD R0, R0, R1")
    assert sum(flow.round_trips(together).values()) == 10
    assert sum(flow.round_trips(chained).values()) == 20


def two_loops(second_parameter):
    return rows(
        "LDC.64 R2, c[0x0][0x210]",
        ("LDG.E R0, desc[UR4][R2.64]", "k.cu:3"),
        "@P0 BRA 0x10",
        f"LDC.64 R4, c[0x0][{second_parameter}]",
        ("LDG.E R0, desc[UR4][R4.64]", "k.cu:5"),
        "@P0 BRA 0x40",
    )


def test_a_second_loop_over_the_same_parameter_is_a_later_pass():
    assert flow.later_passes(two_loops("0x210")) == {0x40}
    assert flow.later_passes(two_loops("0x218")) == set()


def test_two_loads_of_one_array_in_one_loop_are_one_pass():
    halves = [("LDG.E R0, [R2.64]", "k.cu:3"), ("LDG.E R1, [R2.64+0x4000]", "k.cu:4")]
    assert flow.later_passes(rows("LDC.64 R2, c[0x0][0x210]", *halves, "@P0 BRA 0x10")) == set()


def sweeps_of(*texts, grid=()):
    """Each guard holds for three threads in four, so a loop has four rounds."""
    counted = [replace(row, threads=240) if row.sass.startswith("@") else row for row in listing(*texts)]
    return list(
        sweeps([flow.ExecutedInstruction(row, opcodes.parse(row.sass)) for row in counted], grid).values()
    )


def test_an_address_without_a_block_index_is_read_by_every_block_along_it():
    start = ("S2R R0, SR_CTAID.X", "S2R R1, SR_CTAID.Y", "IMAD.WIDE R2, R0, 0x4, c[0x0][0x210]")
    load, by_row = "LDG.E R4, [R2.64]", "ISETP.NE.AND P0, PT, R1, RZ, PT"
    assert sweeps_of(*start, load, grid=(100, 8, 1)) == [8]
    assert sweeps_of(*start, "IMAD.WIDE R2, R1, 0x400, R2", load, grid=(100, 8, 1)) == [1]
    assert sweeps_of(*start, by_row, "SEL R2, R2, RZ, P0", load, grid=(100, 8, 1)) == [1]
    assert sweeps_of(*start, by_row, "@P0 EXIT", load, grid=(100, 8, 1)) == [1]
    assert sweeps_of(*start, "LDS R2, [R0]", load, grid=(100, 8, 1)) == [1]


def test_an_inner_loop_that_starts_afresh_sweeps_once_in_each_outer_round():
    inner = ("LDG.E R4, [R2.64]", "IADD3 R2, P1, R2, 0x80, RZ", "@P0 BRA 0x20")
    assert sweeps_of("MOV R6, c[0x0][0x210]", "MOV R2, R6", *inner, "@P2 BRA 0x10") == [4]
    assert sweeps_of(
        "MOV R6, c[0x0][0x210]", "MOV R2, R6", *inner, "IADD3 R6, R6, 0x4, RZ", "@P2 BRA 0x10"
    ) == [1]


def test_a_line_in_a_cuda_header_gives_way_to_the_users_line_that_fed_it():
    lines = flow.user_lines(
        rows(
            ("IMAD.WIDE R2, R0, 0x4, R6", "k.cu:7"),
            ("IADD3 R9, R9, 0x1, RZ", "k.cu:6"),
            ("REDG.E.ADD.F32 desc[UR4][R2.64], R3", "sm_20_atomic_functions.hpp:82"),
            ("FADD R1, R1, R1", "cuda_kernels.cuh:3"),
        )
    )
    assert [(line.file, line.line) for line in lines[2:]] == [("k.cu", 7), ("cuda_kernels.cuh", 3)]


def test_a_listing_without_the_memory_counters_is_left_for_the_totals():
    bare = [replace(row, shared_wavefronts=None) for row in known("transpose_a").instructions]
    assert executed_rows(bare) == ()


EXPRESSIONS = {
    "v / w": {"division"},
    "sqrtf(v)": {"sqrtf"},
    "expf(v)": {"expf"},
    "logf(v)": {"logf"},
    "powf(v, w)": {"powf"},
    "sinf(v)": {"sinf or cosf"},
    "tanhf(v)": {"tanhf"},
    "erff(v)": {"erff"},
    "fmodf(v, w)": {"fmodf"},
    "coshf(v)": {"sinhf or coshf"},
    "erfcf(v)": {"erfcf or normcdff"},
    "__float_as_int(v) / n": {"integer division"},
    "__float_as_int(v) / 7": set(),
    "__sinf(v) + __expf(w) + floorf(v) + (int)w": set(),
}


@pytest.mark.parametrize("architecture", ["sm_80", "sm_120"])
def test_precise_routines_are_recognised_in_the_compilers_code(architecture, tmp_path):
    body = "(float* y, const float* x, int n) { float v = x[threadIdx.x], w = x[threadIdx.x + 32]; *y = %s; }"
    source = (f'extern "C" __global__ void k{index}{body % text}' for index, text in enumerate(EXPRESSIONS))
    (tmp_path / "k.cu").write_text("\n".join(source), encoding="utf-8")
    (tmp_path / "k.cubin").write_bytes(
        compile_unit(TranslationUnit(tmp_path / "k.cu", tmp_path, architecture)).cubin
    )
    command = [find_program("nvdisasm"), "--print-code", tmp_path / "k.cubin"]
    text = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout

    found = {}
    for index, code in re.findall(r"\.section\s+\.text\.k(\d+)(.*?)(?=\.section\s|\Z)", text, re.DOTALL):
        groups = groups_from_listing(rows(*re.findall(r"/\*\w{4}\*/\s+(.*?) *;", code)), Counters())
        names = {group.routine.name for group in groups if group.routine} - {"denormal scaling"}
        found[list(EXPRESSIONS)[int(index)]] = names
    assert found == EXPRESSIONS


@pytest.mark.parametrize(
    ("step", "serial"),
    [("FFMA R0, R2, R3, R0", False), ("FMNMX R0, R0, R2, !PT", False), ("FFMA R0, R0, R3, R2", True)],
)
def test_a_sum_is_no_recurrence(step, serial):
    assert loops.has_recurrence(rows("LDG.E R2, [R4.64]", step), opcodes.FLOAT_PRODUCTS) is serial


def test_an_address_that_comes_from_the_last_rounds_load_is_a_recurrence():
    chase = rows("IMAD.WIDE R2, R0, 0x4, R6", "LDG.E R0, [R2.64]")
    assert loops.has_recurrence(chase, opcodes.GLOBAL_LOADS)


def test_partial_sums_remove_the_waits_of_a_sum_and_not_those_of_a_polynomial():
    def cycles(step, sums):
        return loops.dependence_cycles(rows(*[step] * 12), {"FFMA": 4}, sums=sums)

    assert cycles("FFMA R0, R2, R3, R0", sums=True) == 11 * 3 * 10
    assert cycles("FFMA R0, R2, R3, R0", sums=False) == 3 * 10
    assert cycles("FFMA R0, R0, R3, R2", sums=False) == 11 * 3 * 10


@pytest.mark.parametrize(("pending", "awaited"), [("0x0", {0}), ("0x1", set())])
def test_a_copy_is_awaited_unless_a_later_group_may_stay_pending(pending, awaited):
    copy = ("LDGSTS.E.128 [R0], [R2.64]", "LDGDEPBAR", f"DEPBAR.LE SB0, {pending}", "BAR.SYNC 0x0")
    loop = rows(*copy, "HMMA.16816.F32 R4, R8, R12, R4", "BRA 0x0")
    assert loops.awaited(loop, dict.fromkeys(range(0x51), range(0x51))) == awaited


@pytest.mark.parametrize(("step", "gathered"), [("IADD3 R2, R2, 0x4, RZ", {0x20}), ("NOP", set())])
def test_an_index_that_is_only_loaded_again_makes_no_gather(step, gathered):
    loop = rows("LDG.E R0, [R2.64]", "IMAD.WIDE R4, R0, 0x4, R6", "LDG.E R8, [R4.64]", step, "BRA 0x0")
    assert loops.gathers(loop, dict.fromkeys(range(0x41), range(0x41))) == gathered


@pytest.mark.parametrize(
    ("texts", "places"),
    [
        (("NOP", "UTMALDG.2D", "HGMMA", "BRA 0x10"), (False, True)),
        (("UTMALDG.2D", "UTMALDG.2D", "HGMMA", "BRA 0x10"), (True, True)),
        (("NOP", "HGMMA", "BRA 0x10", "UTMALDG.2D", "BRA 0x30"), (False, False)),
    ],
    ids=["in turns", "a tile ahead", "a producer"],
)
def test_tma_is_placed_against_the_loop_of_the_products(texts, places):
    counted = [replace(row, threads=288) if "BRA" in row.sass else row for row in listing(*texts)]
    assert loops.tma_places(executed_rows(counted)) == places
