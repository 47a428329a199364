"""The few calls of the CUDA driver API that the worker needs, with errors as exceptions."""

import contextlib
import ctypes
from collections.abc import Iterator, Sequence
from typing import Any

from cuda.bindings import driver

from harness.model.hardware.architectures import PORTABLE_CLUSTER_BLOCKS
from harness.model.kernel import Shape

STREAM = 0  # the legacy default stream, which is PyTorch's default too

# Buffers stay for the next job while this share of the memory is free: the counting worker needs as much again.
FREE_SHARE_TO_KEEP = 0.75

_modules: list[Any] = []
_allocations: list[tuple[int, int]] = []  # sizes in bytes, with their addresses
_kept: list[tuple[int, int]] = []  # those of the job before that this one has not taken


class CudaError(Exception):
    def __init__(self, status: Any) -> None:
        self.name: str = status.name
        _, text = driver.cuGetErrorString(status)
        super().__init__(f"{text.decode()} ({self.name})" if text else self.name)


def check(result: tuple[Any, ...]) -> Any:
    if result[0] != driver.CUresult.CUDA_SUCCESS:
        raise CudaError(result[0])
    return result[-1]


def synchronize() -> None:
    check(driver.cuCtxSynchronize())


@contextlib.contextmanager
def releasing() -> Iterator[None]:
    """Ends a job of a resident worker. A process with one job leaves this to its exit."""
    try:
        yield
    finally:
        _free(_kept)
        if _allocations:
            _, free_bytes, total_bytes = driver.cuMemGetInfo()
            if total_bytes and free_bytes > FREE_SHARE_TO_KEEP * total_bytes:
                _kept.extend(_allocations)
                _allocations.clear()
            _free(_allocations)
        while _modules:
            driver.cuModuleUnload(_modules.pop())


def allocate(size_bytes: int) -> int:
    """As from the driver, what it holds is undefined."""
    if _kept and _kept[0][0] == size_bytes:
        _allocations.append(_kept.pop(0))
    else:
        _free(_kept)  # this is another problem
        _allocations.append((size_bytes, int(check(driver.cuMemAlloc(size_bytes)))))
    return _allocations[-1][1]


def _free(allocations: list[tuple[int, int]]) -> None:
    while allocations:
        driver.cuMemFree(allocations.pop()[1])


def fill(address: int, byte: int, size_bytes: int) -> None:
    check(driver.cuMemsetD8Async(address, byte, size_bytes, STREAM))


def load_module(cubin: bytes) -> Any:
    _modules.append(check(driver.cuModuleLoadData(cubin)))
    return _modules[-1]


def load_function(module: Any, symbol: str) -> Any:
    return check(driver.cuModuleGetFunction(module, symbol.encode()))


def set_variable(module: Any, symbol: str, data: bytes) -> None:
    found = driver.cuModuleGetGlobal(module, symbol.encode())
    check(found)
    check(driver.cuMemcpyHtoD(found[1], data, len(data)))


class PreparedLaunch:
    """All is built beforehand, so that a call costs the host as little as it can."""

    def __init__(
        self,
        function: Any,
        shape: Shape,
        arguments: Sequence[bytes],
        cooperative: bool = False,
        carveout: int | None = None,
        stream: int = STREAM,
    ) -> None:
        assert shape.grid and shape.block
        self._function = function
        self._buffers = [ctypes.create_string_buffer(data, len(data)) for data in arguments]
        self._pointers = (ctypes.c_void_p * len(arguments))(*map(ctypes.addressof, self._buffers))
        self._address = ctypes.addressof(self._pointers) if arguments else 0
        config = self._config = driver.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = shape.grid
        config.blockDimX, config.blockDimY, config.blockDimZ = shape.block
        config.hStream = driver.CUstream(stream)
        config.sharedMemBytes = shape.dynamic_shared_bytes or 0
        if config.sharedMemBytes > self._get("MAX_DYNAMIC_SHARED_SIZE_BYTES"):
            self._set("MAX_DYNAMIC_SHARED_SIZE_BYTES", config.sharedMemBytes)
        if carveout is not None:
            self._set("PREFERRED_SHARED_MEMORY_CARVEOUT", carveout)
        attributes = []
        if shape.cluster:
            attributes.append(cluster := self._attribute("CLUSTER_DIMENSION"))
            cluster.value.clusterDim.x, cluster.value.clusterDim.y, cluster.value.clusterDim.z = shape.cluster
            if shape.cluster[0] * shape.cluster[1] * shape.cluster[2] > PORTABLE_CLUSTER_BLOCKS:
                self._set("NON_PORTABLE_CLUSTER_SIZE_ALLOWED", 1)
        if cooperative:
            attributes.append(together := self._attribute("COOPERATIVE"))
            together.value.cooperative = 1
        config.attrs, config.numAttrs = attributes, len(attributes)

    def __call__(self) -> None:
        check(driver.cuLaunchKernelEx(self._config, self._function, self._address, 0))

    def _get(self, name: str) -> int:
        return int(check(driver.cuFuncGetAttribute(_function_attribute(name), self._function)))

    def _set(self, name: str, value: int) -> None:
        check(driver.cuFuncSetAttribute(self._function, _function_attribute(name), value))

    @staticmethod
    def _attribute(name: str) -> Any:
        launch_attribute = driver.CUlaunchAttribute()
        launch_attribute.id = getattr(driver.CUlaunchAttributeID, f"CU_LAUNCH_ATTRIBUTE_{name}")
        return launch_attribute


def _function_attribute(name: str) -> Any:
    return getattr(driver.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
