"""Finding a GPU in the table, and what its data sheet promises at a given clock."""

import dataclasses
import functools
import re
from collections.abc import Mapping

from harness.errors import InputError
from harness.model.device import BandwidthRoof, ComputeRoof, Device, Level, Precision
from harness.model.hardware.architectures import (
    REGISTERS_PER_SM,
    Architecture,
    Capability,
    architecture_named,
    find_architecture,
)
from harness.model.hardware.gpu_table import GPUS, DataSheet

DATA_SHEET = "data sheet"  # the `method` of the roofs made here
DEFAULT_GPU = "h100"

# GeForce parts run these at half their architecture's rate when they accumulate in FP32, as libraries do.
HALVED_ON_GEFORCE = (
    Precision.TENSOR_TF32,
    Precision.TENSOR_FP16,
    Precision.TENSOR_BF16,
    Precision.TENSOR_FP8,
)
GEFORCE_CAPABILITIES = ((7, 5), (8, 6), (8, 9), (12, 0))
# Turing parts sold without tensor cores.
NO_TENSOR_CORES = re.compile(r"\b(GTX|MX\d+|T\d{3,4})\b")
# A data-centre product, whatever its board: "H800" in "NVIDIA H800 NVL", and "B200" in "NVIDIA GB200".
# Cards for mining ("CMP 170HX") and for export ("RTX 5090 D") are cut down too.
PRODUCT = re.compile(r"(?<!RTX )\bG?([ABHL]\d{1,3}[A-Z]?|\d+HX)\b|\b(\d{4} ?D)\b")


@functools.cache
def find_gpu(name: str | None) -> DataSheet | None:
    """By short name or a driver's name. Only whole names match: an "RTX 4090 Laptop GPU" is another chip."""
    wanted = _plain(name or "")
    return next((gpu for gpu in GPUS if wanted in map(_plain, (gpu.key, *gpu.names))), None)


def gpu_named(name: str) -> DataSheet:
    """From what a user typed."""
    gpu = find_gpu(name)
    if gpu is None:
        raise InputError(f"Unknown GPU {name!r}. Choose from {', '.join(gpu.key for gpu in GPUS)}.")
    return gpu


def default_gpu(capability: Capability) -> DataSheet:
    """The best-known GPU of an architecture in `ARCHITECTURES`."""
    return next(gpu for gpu in GPUS if gpu.capability == capability)


def choose_gpu(name: str | None = None, architecture: str | None = None) -> DataSheet:
    """The GPU that `--gpu` and `--arch` mean together."""
    if architecture is None:
        return gpu_named(name or DEFAULT_GPU)
    capability = architecture_named(architecture).capability
    gpu = gpu_named(name) if name else default_gpu(capability)
    if gpu.capability != capability:
        own = "sm_{}{}".format(*gpu.capability)
        raise InputError(f"--gpu {name} is {own}, but --arch is {architecture}. Give only one of them.")
    return gpu


def device_of(gpu: DataSheet) -> Device:
    return complete_device(Device(name=gpu.names[0]))


def table_entry(device: Device) -> DataSheet | None:
    """None also where the device contradicts the entry of its name, as a MIG slice does."""
    gpu = find_gpu(device.name)
    if (
        gpu
        and device.sm_count in (None, gpu.sm_count)
        and device.compute_capability in (None, gpu.capability)
    ):
        return gpu
    return None


def architecture_of(device: Device) -> Architecture | None:
    gpu = table_entry(device)
    return find_architecture(gpu.capability if gpu else device.compute_capability)


def complete_device(device: Device) -> Device:
    """Fill the gaps from the table. What was observed always stands."""
    known: dict[str, object] = {}
    if gpu := table_entry(device):
        known |= {
            "sm_count": gpu.sm_count,
            "max_sm_clock_hz": gpu.boost_mhz and gpu.boost_mhz * 1e6,
            "l2_bytes": gpu.l2_mib and int(gpu.l2_mib * 2**20),
        }
    if architecture := architecture_of(device):
        known |= {
            "compute_capability": architecture.capability,
            "max_warps_per_sm": architecture.max_warps_per_sm,
            "max_blocks_per_sm": architecture.max_blocks_per_sm,
            "registers_per_sm": REGISTERS_PER_SM,
            "shared_bytes_per_sm": architecture.shared_bytes_per_sm,
        }
    gaps = {name: value for name, value in known.items() if getattr(device, name) is None}
    return dataclasses.replace(device, **gaps)  # type: ignore[arg-type]


def operations_per_clock(device: Device) -> Mapping[Precision, int]:
    """Dense operations of one SM in one clock, with FP32 accumulation. What is unknown is left out."""
    architecture = architecture_of(device)
    if architecture is None:
        return {}
    rates = dict(architecture.operations_per_clock)
    if architecture.capability in GEFORCE_CAPABILITIES:
        if device.name is None:
            # It may be a GeForce or not, and a roof that is wrong by two is worse than none.
            return {
                precision: rate for precision, rate in rates.items() if precision not in HALVED_ON_GEFORCE
            }
        if NO_TENSOR_CORES.search(device.name):
            return {precision: rate for precision, rate in rates.items() if not precision.is_tensor}
        if "geforce" in device.name.lower():
            rates |= {
                precision: rates[precision] // 2 for precision in HALVED_ON_GEFORCE if precision in rates
            }
    limited = rates | _product_rates(device.name, architecture.capability)
    return {precision: rate for precision, rate in limited.items() if rate}


@functools.cache
def _product_rates(name: str | None, capability: Capability) -> dict[Precision, int | None]:
    """One chip is sold with its tensor cores or FP64 cut down, so a product outside the table has no such rate."""
    if gpu := find_gpu(name):
        return dict(gpu.capped)
    if (product := _product(name)) is None:
        return {}
    for gpu in GPUS:
        if (gpu.capability, _product(gpu.names[0])) == (capability, product):
            return dict(gpu.capped)
    return dict.fromkeys(each for each in Precision if each.is_tensor or each is Precision.FP64)


def _product(name: str | None) -> str | None:
    return match[1] or match[2] if (match := PRODUCT.search(name or "")) else None


def _in_doubt(device: Device) -> set[Precision]:
    """The peaks that depend on which product a GPU is, where its name does not say, as "Graphics Device" does not."""
    alike = (
        gpu for gpu in GPUS if (gpu.capability, gpu.sm_count) == (device.compute_capability, device.sm_count)
    )
    told = find_gpu(device.name) or _product(device.name)
    return set() if told else {precision for gpu in alike for precision in gpu.capped}


def data_sheet_compute(device: Device, sm_clock_hz: float | None = None) -> tuple[ComputeRoof, ...]:
    """Dense peaks at this clock; without one, at the clock that the data sheet assumes for each."""
    sm_count, doubtful = complete_device(device).sm_count, _in_doubt(device)
    roofs = []
    for precision, rate in operations_per_clock(device).items():
        clock_hz = sm_clock_hz or _data_sheet_clock_hz(device, precision)
        if sm_count and clock_hz and precision not in doubtful:
            roofs.append(ComputeRoof(precision, DATA_SHEET, rate * sm_count * clock_hz, clock_hz))
    return tuple(roofs)


def data_sheet_bandwidth(device: Device, sm_clock_hz: float | None = None) -> tuple[BandwidthRoof, ...]:
    """DRAM, and L1 at this clock or the data sheet's. NVIDIA publishes no figure for L2."""
    roofs = []
    if dram := dram_bytes_per_second(device):
        roofs.append(BandwidthRoof(Level.DRAM, DATA_SHEET, dram, None))
    architecture, sm_count = architecture_of(device), complete_device(device).sm_count
    clock_hz = sm_clock_hz or _data_sheet_clock_hz(device, Precision.FP32)
    if architecture and sm_count and clock_hz:
        l1 = architecture.l1_bytes_per_clock * sm_count * clock_hz
        roofs.append(BandwidthRoof(Level.L1, DATA_SHEET, l1, clock_hz))
    return tuple(roofs)


def dram_bytes_per_second(device: Device) -> float | None:
    """From the device's own bus and clock where it has them, since one name can cover two memories."""
    architecture = architecture_of(device)
    # An integrated GPU's driver does not report the clock of the memory that it shares.
    if device.memory_clock_hz and device.memory_bus_bits and not (architecture and architecture.integrated):
        transfers_per_clock = 2
        return device.memory_clock_hz * transfers_per_clock * device.memory_bus_bits / 8
    gpu = table_entry(device)
    return gpu.dram_gb_per_second * 1e9 if gpu else None


def unwritten_bytes(device: Device) -> float:
    """The most that L2 holds of writes which have not reached DRAM."""
    architecture = architecture_of(device)
    return (device.l2_bytes or 0) / (architecture.l2_parts if architecture else 1)


def _data_sheet_clock_hz(device: Device, precision: Precision) -> float | None:
    gpu = table_entry(device)
    if gpu is None or gpu.boost_mhz is None:
        return device.max_sm_clock_hz
    slowed = precision.is_tensor and precision != Precision.TENSOR_FP64
    return (gpu.tensor_mhz if slowed and gpu.tensor_mhz else gpu.boost_mhz) * 1e6


def _plain(name: str) -> str:
    return re.sub(r"nvidia|geforce|tesla|[^a-z0-9]", "", name.lower())
