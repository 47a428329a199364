import json

import pytest
from click.testing import CliRunner

from harness.analysis.kernel.compiler_warnings import IGNORED, SERIALISED, compiler_warnings
from harness.cli.main import main
from harness.compile.ptxas import remarks_by_symbol
from harness.model.kernel import Code, Kernel, Resources

SOURCE = r"""
#define SUMS "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
#define PRODUCT asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 " \
                             "{%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;" : SUMS : "l"(tile));
#define MULTIPLIES(NAME, BETWEEN, AFTER)                                           \
  extern "C" __global__ void NAME(float* out, unsigned long long tile, int n) {    \
    float d[4] = {};                                                               \
    for (int i = 0; i < n; ++i) {                                                  \
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");                      \
      PRODUCT BETWEEN; PRODUCT                                                     \
      asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");               \
      asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS : : "memory");        \
    }                                                                              \
    AFTER;                                                                         \
    for (int i = 0; i < 4; ++i) out[4 * threadIdx.x + i] = d[i];                   \
  }
MULTIPLIES(clean, , )
MULTIPLIES(prints, , if (n == 3) printf("three"))
MULTIPLIES(reads, out[i] = d[0], )

#define ROLES(out)                                                                 \
  if (threadIdx.x < 128) { asm volatile("setmaxnreg.dec.sync.aligned.u32 40;"); out[0] = 1; } \
  else { asm volatile("setmaxnreg.inc.sync.aligned.u32 232;"); out[1] = 2; }
extern "C" __global__ void __launch_bounds__(384, 1) bounded(float* out) { ROLES(out) }
extern "C" __global__ void unbounded(float* out) { ROLES(out) }
"""
TOO_FEW = (
    "ptxas info    : (C7512) Potential Performance Loss: wgmma.mma_async instructions are serialized due to "
    "insufficient register resources for the function 'k'\n"
)


def inspect(tmp_path, *options):
    (tmp_path / "k.cu").write_text(SOURCE, encoding="utf-8")
    return CliRunner().invoke(main, ["inspect", str(tmp_path / "k.cu"), "--arch", "sm_90a", *options]).stdout


def test_each_warning_goes_to_its_own_kernel_with_its_remedy(tmp_path):
    kernels = json.loads(inspect(tmp_path, "--json"))["kernels"]
    found = {kernel["name"]: kernel["compiler_warnings"] for kernel in kernels}
    assert found["clean"] == found["bounded"] == []
    for name, cause, code, remedy in (
        ("prints", SERIALISED, "C7510", "printf"),
        ("reads", SERIALISED, "C7514", "only after wgmma.wait_group"),
        ("unbounded", IGNORED, "C7508", "__launch_bounds__"),
    ):
        (warning,) = found[name]
        assert warning["cause"] == cause
        assert code in warning["message"] and remedy in warning["change"]


def test_the_terminal_ends_on_the_remedy(tmp_path):
    text = " ".join(inspect(tmp_path, "--kernel", "unbounded").split())
    assert "1 slowed by ptxas" in text
    assert text.endswith("__launch_bounds__(THREADS, 1), with its block's size.")


@pytest.mark.parametrize(
    ("opcodes", "log", "spilled", "remedies"),
    [
        ("USETMAXREG.TRY_ALLOC BPT.TRAP", TOO_FEW, 200, ["__trap()", "Let setmaxnreg"]),
        ("USETMAXREG.TRY_ALLOC BPT.TRAP", "", 200, ["__trap()"]),
        ("USETMAXREG.TRY_ALLOC BPT.TRAP", "", 0, []),
        ("BPT.TRAP", TOO_FEW, 200, ["smaller tile"]),
    ],
)
def test_a_trap_is_blamed_only_where_setmaxnreg_left_too_few_registers(opcodes, log, spilled, remedies):
    code = Code("sm_90a", "k.cu", "", dict.fromkeys(opcodes.split(), 1), (), remarks_by_symbol(log).get("k"))
    resources = Resources(168, spill_store_bytes=spilled, spill_load_bytes=spilled)
    warnings = compiler_warnings(Kernel("k", resources=resources, code=code))
    assert len(warnings) == len(remedies)
    assert all(remedy in warning.change for remedy, warning in zip(remedies, warnings, strict=True))
