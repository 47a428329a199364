from importlib.metadata import version
from importlib.util import find_spec

import pytest

from harness.compile.build import build, unit_of, with_kernels
from harness.compile.translation import translate
from harness.errors import InputError
from harness.model.hardware.gpus import choose_gpu, device_of
from harness.workload.finding import bundled_workloads
from harness.workload.loading import load_workload

ARCHITECTURES = {"sm_75": (7, 5), "sm_80": (8, 0), "sm_90": (9, 0), "sm_100": (10, 0), "sm_120": (12, 0)}


def build_for(architecture, file, variants=()):
    device = device_of(choose_gpu(architecture=architecture))
    return build(load_workload(file), device, variants)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("name", bundled_workloads())
def test_each_rung_compiles_or_declares_what_it_needs(name, architecture):
    loaded = load_workload(bundled_workloads()[name])
    wanted = []
    for variant in loaded.workload.variants.values():
        targets = [(launch, launch.architecture(ARCHITECTURES[architecture])) for launch in variant.launches]
        if all(target for _, target in targets):
            wanted += [(launch, unit_of(loaded.folder, launch, target)) for launch, target in targets]
        else:
            assert architecture != "sm_90", f"the H100 cannot run {variant.launches[0].kernel}"
    # A build's units, so that the cache has them, but not its disassembly, which takes longer than the compiler.
    for unit in with_kernels(wanted).values():
        assert set(unit.kernels) <= set(translate(unit).symbols)


def test_a_rung_for_a_later_gpu_is_skipped_with_the_reason():
    built = build_for("sm_75", bundled_workloads()["hgemm"], ["2_wmma", "3_mma", "4_wgmma"])
    assert [variant.skipped for variant in built.variants] == [None, "needs sm_80", "needs sm_90a"]


@pytest.mark.parametrize("name", bundled_workloads())
def test_each_size_describes_a_workload(name):
    file = bundled_workloads()[name]
    for size in load_workload(file).sizes:
        assert load_workload(file, size).workload.variants


@pytest.mark.parametrize(
    ("name", "size", "constraint"),
    [
        ("sgemm", "n=5", "multiples of 4"),
        ("splitk", "k=1001", "multiples of 4"),
        ("hgemm", "k=12", "multiples of 8"),
        ("conv", "channels=3", "multiples of 8"),
        ("fp8gemm", "k=24", "multiples of 16"),
        ("gemv4", "k=192", "multiple of 128"),
        ("decode", "step=4000", "needs a token"),
        ("rmsnorm", "columns=20000", "one block's registers"),
        ("spmv", "rows=10", "longest row"),
    ],
)
def test_a_size_that_the_kernels_cannot_handle_is_refused(name, size, constraint):
    with pytest.raises(InputError, match=constraint):
        load_workload(bundled_workloads()[name], size)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rung", "opcodes"),
    [
        ("sgemm", "6_double_buffered", ["FFMA", "LDS.128", "LDG.E.128"]),
        ("hgemm", "3_mma", ["HMMA", "LDSM", "LDGSTS"]),
        ("hgemm", "5_multicast", ["HGMMA", "UTMALDG.2D.MULTICAST", "UTMASTG"]),
        ("hgemm", "7_stream_k", ["HGMMA", "UTMALDG", "UTMASTG"]),
        ("fp8gemm", "1_promoted", ["QGMMA", "USETMAXREG"]),
        ("attention", "6_overlapped", ["HGMMA", "UTMALDG.4D", "USETMAXREG"]),
        ("conv", "4_wgmma", ["HGMMA", "UTMALDG.4D", "UTMASTG.4D"]),
        ("attention", "3_tensor_cores", ["HMMA", "LDSM", "LDGSTS"]),
    ],
)
def test_a_rung_near_the_register_limit_has_its_instructions_and_no_spills(name, rung, opcodes):
    (kernel,) = build_for("sm_90", bundled_workloads()[name], [rung]).launched(rung)
    assert [each for each in opcodes if not any(used.startswith(each) for used in kernel.code.opcodes)] == []
    assert kernel.resources.stack_bytes == 0


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("cutlass_library"), reason="nvidia-cutlass is not installed")
def test_a_cute_kernel_compiles_through_the_workloads_includes(fixtures):
    if tuple(map(int, version("nvidia-cuda-cccl").split(".")[:2])) >= (13, 2):
        pytest.skip("under NVRTC, CuTe 4.2 declares std::tuple_size in conflict with CCCL 13.2 and later")
    (kernel,) = build_for("sm_90", fixtures / "workloads" / "cute" / "workload.py").launched("cute")
    # 32 x 32 elements over 256 threads.
    assert (kernel.code.opcodes["LDG.E"], kernel.code.opcodes["STG.E"]) == (4, 4)
