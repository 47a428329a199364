import itertools
import shutil
import subprocess
from dataclasses import replace
from importlib.metadata import files, version

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.model.device import Device
from harness.model.hardware.architectures import ARCHITECTURES
from harness.model.hardware.occupancy import (
    Demand,
    Limiter,
    block_size_curve,
    kernel_occupancy,
    kernel_waves,
    launch_obstacles,
    most_registers,
    most_shared_bytes,
    occupancy,
    register_curve,
    shared_memory_curve,
)
from harness.model.kernel import Kernel, Resources, Shape

HOPPER = ARCHITECTURES[9, 0]
H100 = Device(name="NVIDIA H100 80GB HBM3")
UNLIMITED = 2**31 - 1


def kernel(blocks=1, threads=256, registers=32, dynamic=0, **resources):
    shape = Shape((blocks, 1, 1), (threads, 1, 1), dynamic_shared_bytes=dynamic)
    return Kernel("k", shape=shape, resources=Resources(registers, shared_bytes=0, **resources))


@pytest.fixture(scope="module")
def calculator(fixtures, tmp_path_factory):
    compiler = shutil.which("c++") or shutil.which("g++") or shutil.which("clang++")
    if compiler is None:
        pytest.skip("NVIDIA's occupancy calculator needs a host C++ compiler")
    header = next(file for file in files("nvidia-cuda-runtime") if file.name == "cuda_occupancy.h").locate()
    program = tmp_path_factory.mktemp("occupancy") / "calculator"
    source = fixtures / "occupancy" / "calculator.cpp"
    subprocess.run([compiler, "-I", header.parent, source, "-o", program], check=True)
    return program


@pytest.mark.parametrize("architecture", ARCHITECTURES.values(), ids=lambda architecture: architecture.name)
def test_every_limit_agrees_with_nvidias_calculator(calculator, architecture):
    if architecture.name == "sm_103" and version("nvidia-cuda-runtime").startswith("13.0."):
        # Later calculators halve this, and the table follows them.
        architecture = replace(architecture, barriers_per_sm=64)
    most = architecture.max_shared_bytes_per_block
    cases = list(
        itertools.product(
            (1, 32, 33, 96, 128, 160, 256, 416, 672, 1024, 1025),
            (0, 16, 32, 33, 40, 64, 65, 72, 104, 168, 255),
            (0, 1, 4224, 12_289, 49_152, most // 2, most, most + 1),
            ((1, -1), (0, -1), (3, -1), (16, -1), (1, 0), (1, 30)),  # barriers, and the carve-out in percent
        )
    )
    pool = architecture.shared_bytes_per_sm
    device = (
        *architecture.capability,
        architecture.max_warps_per_sm * 32,
        pool,
        architecture.reserved_shared_bytes,
    )
    lines = "\n".join(" ".join(map(str, (*device, *case[:3], *case[3]))) for case in cases)
    answers = subprocess.run(
        [calculator], input=lines, capture_output=True, encoding="utf-8", check=True
    ).stdout
    for (threads, registers, shared, (barriers, percent)), answer in zip(
        cases, answers.splitlines(), strict=True
    ):
        carveout = None if percent < 0 else percent * pool // 100
        fit = occupancy(architecture, Demand(threads, registers, shared, barriers, carveout))
        ours = [fit.blocks_per_sm, *(fit.limits.get(limiter, UNLIMITED) for limiter in Limiter)]
        assert ours == list(map(int, answer.split())), fit.demand


def test_one_register_too_many_costs_a_quarter_of_the_warps():
    assert occupancy(HOPPER, Demand(256, 32)).fraction == 1
    fit = occupancy(HOPPER, Demand(256, 33))
    assert (fit.blocks_per_sm, fit.warps_per_sm, fit.fraction) == (6, 48, 0.75)
    assert fit.limiters == (Limiter.REGISTERS,)


@pytest.mark.parametrize(("blocks", "rounds", "tail"), [(128, 1, 128), (132, 1, 0), (133, 2, 1)])
def test_a_block_past_the_sm_count_starts_a_second_wave(blocks, rounds, tail):
    waves = kernel_waves(kernel(blocks, threads=1024, registers=64), H100)
    assert (waves.blocks_per_wave, waves.rounds, waves.tail_blocks) == (132, rounds, tail)
    assert waves.efficiency == pytest.approx(blocks / 132 / rounds)


def test_what_is_unknown_gives_no_occupancy():
    assert kernel_occupancy(kernel(), Device()) is None
    assert kernel_occupancy(kernel(registers=None), H100) is None
    assert kernel_occupancy(kernel(dynamic=None), H100) is None
    assert kernel_waves(kernel(), Device(compute_capability=(9, 0))) is None


@pytest.mark.parametrize(
    ("launch", "reason"),
    [
        (kernel(threads=2048), "at most 1024 threads"),
        (kernel(threads=1024, registers=72), "at most 896 threads, or add __launch_bounds__(1024)"),
        (kernel(dynamic=232_449), "at most 232,448 bytes"),
        (kernel(threads=256, max_threads_per_block=128), "__launch_bounds__(128)"),
        (Kernel("k", shape=Shape(grid=(1, 65536, 1))), "grid's y is at most 65,535"),
        (Kernel("k", shape=Shape(block=(1, 1, 128))), "block's z is at most 64"),
    ],
)
def test_a_launch_that_cannot_fit_says_why(launch, reason):
    (said,) = launch_obstacles(launch, H100)
    assert reason in said


def test_the_largest_launch_that_fits_has_no_obstacle():
    assert launch_obstacles(kernel(threads=1024, registers=64, dynamic=232_448), H100) == ()


@given(st.sampled_from(list(ARCHITECTURES.values())), st.integers(1, 1024), st.integers(1, 32))
def test_budgets_are_the_last_values_that_allow_the_blocks(architecture, threads, blocks):
    def allows(limiter, **demand):
        return occupancy(architecture, replace(Demand(threads, 1), **demand)).limits[limiter] >= blocks

    registers = most_registers(threads, blocks) or 0
    assert registers == 0 or allows(Limiter.REGISTERS, registers=registers)
    assert registers == 255 or not allows(Limiter.REGISTERS, registers=registers + 1)
    shared = most_shared_bytes(architecture, blocks)
    assert allows(Limiter.SHARED_MEMORY, shared_bytes=shared)
    assert not allows(Limiter.SHARED_MEMORY, shared_bytes=shared + 1)


def test_curves_vary_one_thing():
    fit = occupancy(HOPPER, Demand(256, 32))
    by_registers = {point.demand.registers: point.blocks_per_sm for point in register_curve(fit)}
    assert [by_registers[count] for count in (32, 40, 64, 128, 255)] == [8, 6, 4, 2, 1]
    by_shared = {point.demand.shared_bytes: point.blocks_per_sm for point in shared_memory_curve(fit)}
    assert [by_shared[size] for size in (0, 115_712, 232_448)] == [8, 2, 1]
    by_threads = {point.demand.threads: point.fraction for point in block_size_curve(fit)}
    assert [by_threads[size] for size in (32, 64, 768)] == [0.5, 1, 0.75]
