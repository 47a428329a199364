"""Device memory for a workload's tensors, through the driver alone."""

import ctypes
import functools
import hashlib
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from cuda.bindings import driver

from harness.measure.worker.driver import STREAM, allocate, check
from harness.measure.worker.torch_bridge import device_bytes
from harness.measure.worker.verify.guards import GUARD_BYTES, guarded_bytes
from harness.workload.tensors import Input, Tensor
from harness.workload.values import TENSOR_MAP_BYTES, TensorMap

if TYPE_CHECKING:
    import torch

# Enough to move any checksum, and too little to move a time that depends on the data.
STIRRED_SHARE = 1 / 256
PART_BYTES, SAVING_THREADS = 8 << 20, 4  # small, since fresh host memory costs more than the copy into it
# TMA moves bits, so types that it does not know go as integers of their width.
TMA_TYPES = {"fp16": "FLOAT16", "bf16": "BFLOAT16", "fp32": "FLOAT32", "fp64": "FLOAT64"}
TMA_TYPES_BY_SIZE = {1: "UINT8", 2: "UINT16", 4: "UINT32", 8: "UINT64"}


class Buffer:
    """A guarded allocation, and a pristine copy of it to restore from and compare with."""

    def __init__(self, name: str, tensor: Tensor) -> None:
        self.name, self.tensor = name, tensor
        self.size_bytes = guarded_bytes(tensor)
        self.base, self.pristine = allocate(self.size_bytes), allocate(self.size_bytes)
        self.address = self.base + GUARD_BYTES
        self._stirred = 0

    @functools.cached_property
    def current_bytes(self) -> "torch.Tensor":
        return device_bytes(self.base, self.size_bytes)

    @functools.cached_property
    def pristine_bytes(self) -> "torch.Tensor":
        return device_bytes(self.pristine, self.size_bytes)

    @property
    def needs_restoring(self) -> bool:
        return self.tensor.fill is not None and not isinstance(self.tensor, Input)

    def restore(self) -> None:
        check(driver.cuMemcpyDtoDAsync(self.base, self.pristine, self.size_bytes, STREAM))

    def stir(self, chance: random.Random) -> None:
        """Puts a stretch of its values in another place, so that no two calls get the same input."""
        size, elements = self.tensor.dtype.size_bytes, self.tensor.storage_elements
        if length := int(STIRRED_SHARE * elements):
            source, target = (GUARD_BYTES + size * chance.randrange(elements - length) for _ in range(2))
            for to, origin in ((self._stirred, self._stirred), (target, source)):
                check(driver.cuMemcpyDtoDAsync(self.base + to, self.pristine + origin, size * length, STREAM))
            self._stirred = target

    def zero(self) -> None:
        check(driver.cuMemsetD8Async(self.address, 0, self.tensor.storage_bytes, STREAM))

    def save(self, folder: Path) -> None:
        def write(file: Path, start: int, size_bytes: int) -> None:
            # A resident worker meets the same inputs again.
            if not (file.exists() and file.stat().st_size == size_bytes):
                host = np.empty(size_bytes, np.uint8)
                check(driver.cuMemcpyDtoH(host.ctypes.data, self.pristine + start, size_bytes))
                file.write_bytes(host.data)

        self._each_part(folder, write)

    def load(self, folder: Path) -> None:
        def read(file: Path, start: int, size_bytes: int) -> None:
            host = np.memmap(file, np.uint8, "r", shape=size_bytes)
            check(driver.cuMemcpyHtoD(self.pristine + start, host.ctypes.data, size_bytes))

        self._each_part(folder, read)
        self.restore()

    def _each_part(self, folder: Path, move: Callable[[Path, int, int], None]) -> None:
        """A file for each part, since writes to one file wait for each other."""
        stem = hashlib.sha256(f"{self.name} {self.tensor.layout}".encode()).hexdigest()[:16]
        context = check(driver.cuCtxGetCurrent())
        with ThreadPoolExecutor(
            SAVING_THREADS, initializer=driver.cuCtxSetCurrent, initargs=(context,)
        ) as pool:
            parts = [
                pool.submit(move, folder / f"{stem}-{start}", start, min(PART_BYTES, self.size_bytes - start))
                for start in range(0, self.size_bytes, PART_BYTES)
            ]
        for part in parts:
            part.result()


def tensor_map(descriptor: TensorMap, tensor: Tensor, address: int) -> bytes:
    kind = TMA_TYPES.get(tensor.dtype.name) or TMA_TYPES_BY_SIZE[tensor.dtype.size_bytes]
    swizzle = f"{descriptor.swizzle_bytes}B" if descriptor.swizzle_bytes else "NONE"
    # The driver lists axes from the innermost, and leaves out that one's stride.
    strides = [stride * tensor.dtype.size_bytes for stride in reversed(tensor.strides[:-1])] or [0]
    encoded = check(
        driver.cuTensorMapEncodeTiled(
            getattr(driver.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_{kind}"),
            len(tensor.shape),
            address,
            [driver.cuuint64_t(size) for size in reversed(tensor.shape)],
            [driver.cuuint64_t(stride) for stride in strides],
            [driver.cuuint32_t(size) for size in reversed(descriptor.box)],
            [driver.cuuint32_t(1) for _ in tensor.shape],
            driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
            getattr(driver.CUtensorMapSwizzle, f"CU_TENSOR_MAP_SWIZZLE_{swizzle}"),
            driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    )
    return ctypes.string_at(encoded.getPtr(), TENSOR_MAP_BYTES)
