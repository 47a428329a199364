"""The fixes of a PyTorch program that are one line each, and the programs that each can help."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.analysis.timeline.step.analysis import StepAnalysis
from harness.measure.injected import protocol

PRODUCTS = ("linear", "matmul", "mm", "addmm", "bmm", "baddbmm", "einsum", "scaled_dot_product_attention")
# Graphs only close the gaps between launches, and they cost a copy of the inputs.
BUSY_WITHOUT_GRAPHS = 0.95


@dataclass(frozen=True)
class Switch:
    name: str
    line: str
    place: str  # of the line, to go before a file and a line number; `{}` is the model's or optimizer's class
    needs: str  # what a step must have
    suits: Callable[[StepAnalysis], bool]
    includes: str | None = None  # another switch, which adds nothing to this one


def _names(step: StepAnalysis, dtype: str | None = None) -> set[str]:
    return {each.name.removeprefix("aten::") for each in step.operators if dtype in (None, each.dtype)}


def _has_float_products(step: StepAnalysis) -> bool:
    return not _names(step, "fp32").isdisjoint(PRODUCTS)


def _has_convolutions(step: StepAnalysis, dtype: str | None = None) -> bool:
    return any(name.startswith(("conv2d", "convolution", "conv_transpose2d")) for name in _names(step, dtype))


def _has_unfused_optimizer(step: StepAnalysis) -> bool:
    names = [each.name for each in step.operators if each.phase == "optimizer"]
    return bool(names) and not any(name.startswith("aten::_fused_") for name in names)


def _has_uncompiled_model(step: StepAnalysis) -> bool:
    return any(each.module is not None and "_orig_mod" not in each.module for each in step.operators)


# The quick ones first, in case the budget ends.
SWITCHES = (
    Switch(
        protocol.TF32,
        'torch.set_float32_matmul_precision("high")',
        "before {} is first called, at",
        "matrix products in fp32",
        _has_float_products,
    ),
    Switch(
        protocol.AUTOCAST,
        'with torch.autocast("cuda", torch.bfloat16):',
        "around the call of {}, at",
        "matrix products or convolutions in fp32",
        lambda step: _has_float_products(step) or _has_convolutions(step, "fp32"),
    ),
    Switch(
        protocol.FUSED_OPTIMIZER,
        "fused=True",
        "to the arguments of {}, in place of any `foreach`, at",
        "an optimizer that is not fused",
        _has_unfused_optimizer,
    ),
    Switch(
        protocol.CHANNELS_LAST,
        "model.to(memory_format=torch.channels_last); images = images.to(memory_format=torch.channels_last)",
        "where the model and its images are made, before {} is called at",
        "2D convolutions",
        _has_convolutions,
    ),
    Switch(
        protocol.CUDNN_BENCHMARK,
        "torch.backends.cudnn.benchmark = True",
        "before {} is first called, at",
        "convolutions",
        lambda step: any("conv" in name for name in _names(step)),
    ),
    Switch(
        protocol.CUDA_GRAPHS,
        'model = torch.compile(model, mode="reduce-overhead")',
        "before {} is first called, at",
        "a model that is not compiled, and a GPU that waits",
        lambda step: _has_uncompiled_model(step) and (step.busy_fraction or 0) < BUSY_WITHOUT_GRAPHS,
        includes=protocol.COMPILE,
    ),
    Switch(
        protocol.COMPILE,
        "model = torch.compile(model)",
        "before {} is first called, at",
        "a model that is not compiled",
        _has_uncompiled_model,
    ),
)
