"""Common GPUs as their makers describe them. The first of each compute capability is its default."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.model.device import Precision
from harness.model.hardware.architectures import Capability


@dataclass(frozen=True)
class DataSheet:
    key: str  # what `--gpu` takes
    names: tuple[str, ...]  # as drivers spell it
    capability: Capability
    sm_count: int
    boost_mhz: int | None  # the clock that the data sheet's peaks assume
    dram_gb_per_second: int
    l2_mib: float | None
    source: str
    # Where the data sheet assumes a lower clock for tensor cores below FP64: its peak over the rate per clock.
    tensor_mhz: int | None = None
    # Operations per SM per clock, where the product is held below its architecture. None for a rate that
    # its data sheet gives too roughly. They hold for every GPU of that product's name, such as its MIG slices.
    capped: Mapping[Precision, int | None] = field(default_factory=dict)


_VOLTA = "NVIDIA Tesla V100 GPU Architecture whitepaper"
_TURING = "NVIDIA Turing GPU Architecture whitepaper"
_A100 = "NVIDIA A100 data sheet and architecture whitepaper"
_GA102 = "NVIDIA Ampere GA102 GPU Architecture whitepaper"
_ADA = "NVIDIA Ada GPU Architecture whitepaper"
_H100 = "NVIDIA H100 data sheet and architecture whitepaper"
_RTX_50 = "NVIDIA RTX Blackwell GPU Architecture whitepaper"
_SHEET = "NVIDIA's data sheet for the product"
_QUOTED = "NVIDIA's figures as third parties quote them"
_DRIVER = "NVIDIA's data sheet for the product, and the attributes that its driver reports"

_HALF_TENSOR = {Precision.TENSOR_TF32: 256, Precision.TENSOR_FP16: 512, Precision.TENSOR_BF16: 512}
_A10G = {**_HALF_TENSOR, Precision.TENSOR_INT8: 1024}
_L40 = {**_A10G, Precision.TENSOR_FP8: 1024}
_H800 = {Precision.FP64: 4, Precision.TENSOR_FP64: 4}
_H20 = {
    **dict.fromkeys((Precision.FP64, Precision.TENSOR_FP64)),
    **{precision: 2 * rate for precision, rate in _L40.items()},
}

# fmt: off
GPUS: tuple[DataSheet, ...] = (
    DataSheet("v100", ("Tesla V100-SXM2-16GB", "Tesla V100-SXM2-32GB"), (7, 0), 80, 1530, 900, 6, _VOLTA),
    DataSheet("v100-pcie", ("Tesla V100-PCIE-16GB", "Tesla V100-PCIE-32GB"), (7, 0), 80, 1380, 900, 6, _SHEET),

    DataSheet("t4", ("Tesla T4",), (7, 5), 40, 1590, 320, 4, _TURING),
    DataSheet("rtx2070", ("NVIDIA GeForce RTX 2070",), (7, 5), 36, 1620, 448, 4, _TURING),
    DataSheet("rtx2080", ("NVIDIA GeForce RTX 2080",), (7, 5), 46, 1710, 448, 4, _TURING),
    DataSheet("rtx2080ti", ("NVIDIA GeForce RTX 2080 Ti",), (7, 5), 68, 1545, 616, 5.5, _TURING),
    DataSheet("quadro-rtx6000", ("Quadro RTX 6000",), (7, 5), 72, 1770, 672, 6, _TURING),

    DataSheet("a100", ("NVIDIA A100-SXM4-80GB",), (8, 0), 108, 1410, 2039, 40, _A100),
    DataSheet("a100-40gb", ("NVIDIA A100-SXM4-40GB",), (8, 0), 108, 1410, 1555, 40, _A100),
    DataSheet("a100-pcie", ("NVIDIA A100 80GB PCIe",), (8, 0), 108, 1410, 1935, 40, _A100),
    DataSheet("a100-pcie-40gb", ("NVIDIA A100-PCIE-40GB",), (8, 0), 108, 1410, 1555, 40, _A100),
    DataSheet("a30", ("NVIDIA A30",), (8, 0), 56, 1440, 933, 24, _SHEET),

    DataSheet("rtx3090", ("NVIDIA GeForce RTX 3090",), (8, 6), 82, 1695, 936, 6, _GA102),
    DataSheet("rtx3080", ("NVIDIA GeForce RTX 3080",), (8, 6), 68, 1710, 760, 5, _GA102),
    DataSheet("rtx3070", ("NVIDIA GeForce RTX 3070",), (8, 6), 46, 1725, 448, 4, _GA102),
    DataSheet("rtx3060", ("NVIDIA GeForce RTX 3060",), (8, 6), 28, 1777, 360, 2.25, _DRIVER),
    DataSheet("a10", ("NVIDIA A10",), (8, 6), 72, 1695, 600, 6, _SHEET),
    DataSheet("a10g", ("NVIDIA A10G",), (8, 6), 80, 1710, 600, 6, _SHEET, capped=_A10G),
    DataSheet("a40", ("NVIDIA A40",), (8, 6), 84, 1740, 696, 6, _GA102),
    DataSheet("rtx-a6000", ("NVIDIA RTX A6000",), (8, 6), 84, 1800, 768, 6, _GA102),

    # Every Orin module calls itself "Orin", so this one, the 64 GB AGX, is never matched by a driver's name.
    DataSheet("orin", ("Jetson AGX Orin 64GB",), (8, 7), 16, 1300, 205, 4, "NVIDIA Jetson AGX Orin technical brief"),

    DataSheet("rtx4090", ("NVIDIA GeForce RTX 4090",), (8, 9), 128, 2520, 1008, 72, _ADA),
    DataSheet("rtx4080", ("NVIDIA GeForce RTX 4080",), (8, 9), 76, 2505, 717, 64, _ADA),
    DataSheet("rtx4070", ("NVIDIA GeForce RTX 4070",), (8, 9), 46, 2475, 504, 36, _RTX_50),
    DataSheet("l4", ("NVIDIA L4",), (8, 9), 58, 2040, 300, 48, _ADA),
    DataSheet("l20", ("NVIDIA L20",), (8, 9), 92, 2520, 864, None, _QUOTED, capped=_L40),
    DataSheet("l40", ("NVIDIA L40",), (8, 9), 142, 2490, 864, 96, _ADA, capped=_L40),
    DataSheet("l40s", ("NVIDIA L40S",), (8, 9), 142, 2520, 864, 96, _SHEET),
    DataSheet("rtx6000-ada", ("NVIDIA RTX 6000 Ada Generation",), (8, 9), 142, 2505, 960, 96, _SHEET),

    DataSheet("h100", ("NVIDIA H100 80GB HBM3",), (9, 0), 132, 1980, 3352, 50, _H100, tensor_mhz=1830),
    DataSheet("h100-pcie", ("NVIDIA H100 PCIe",), (9, 0), 114, 1755, 2039, 50, _H100, tensor_mhz=1620),
    DataSheet("h100-nvl", ("NVIDIA H100 NVL",), (9, 0), 132, 1785, 3938, None, _SHEET, tensor_mhz=1545),
    DataSheet("h800", ("NVIDIA H800",), (9, 0), 132, 1980, 3352, 50, _DRIVER, tensor_mhz=1830, capped=_H800),
    DataSheet("h800-pcie", ("NVIDIA H800 PCIe",), (9, 0), 114, 1755, 2039, 50, _QUOTED, tensor_mhz=1620, capped=_H800),
    DataSheet("h20", ("NVIDIA H20",), (9, 0), 78, 1980, 4000, None, _QUOTED, tensor_mhz=1853, capped=_H20),
    DataSheet("h200", ("NVIDIA H200",), (9, 0), 132, 1980, 4800, None, _SHEET, tensor_mhz=1830),
    DataSheet("gh200", ("NVIDIA GH200 480GB", "NVIDIA GH200 120GB"), (9, 0), 132, 1980, 4023, 60, _DRIVER, tensor_mhz=1830),

    DataSheet("b200", ("NVIDIA B200",), (10, 0), 148, 1965, 7672, 126.5, _DRIVER, tensor_mhz=1856),
    DataSheet("b300", ("NVIDIA B300 SXM6 AC",), (10, 3), 148, None, 7700, None, _SHEET),
    DataSheet("thor", ("Jetson T5000",), (11, 0), 20, 1575, 273, None, _SHEET),

    DataSheet("rtx5090", ("NVIDIA GeForce RTX 5090",), (12, 0), 170, 2407, 1792, 96, _RTX_50),
    DataSheet("rtx5080", ("NVIDIA GeForce RTX 5080",), (12, 0), 84, 2617, 960, 64, _RTX_50),
    DataSheet("rtx5070ti", ("NVIDIA GeForce RTX 5070 Ti",), (12, 0), 70, 2452, 896, 48, _RTX_50),
    DataSheet("rtx5070", ("NVIDIA GeForce RTX 5070",), (12, 0), 48, 2512, 672, 48, _RTX_50),
    DataSheet("rtx-pro6000", ("NVIDIA RTX PRO 6000 Blackwell Workstation Edition",), (12, 0), 188, 2617, 1792, 128, _SHEET),
    DataSheet("gb10", ("NVIDIA GB10",), (12, 1), 48, None, 273, None, _SHEET),
)
# fmt: on
