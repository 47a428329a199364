"""`harness doctor`: tries each thing that a profile needs."""

import functools
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from harness.compile.compilers import nvcc, nvrtc
from harness.compile.unit import TranslationUnit, compile_unit
from harness.errors import HarnessError, InputError, MachineError
from harness.importers.ncu.report import read_launches
from harness.importers.ncu.values import kernel_from
from harness.measure.backends.ncu import BETWEEN_START_AND_STOP, REPORT_FILE, ncu_arguments
from harness.measure.backends.nsys import nsys_arguments, read_trace
from harness.measure.machine import Machine, MachineOptions, open_machine
from harness.measure.worker.protocol import Finished, Job, Task
from harness.measure.workers import Progress
from harness.model.conditions import CacheMode
from harness.model.hardware.gpus import choose_gpu
from harness.system.tool_failures import tool_failure
from harness.system.tools import find_tool

TRIAL_SOURCE = """
#include <cuda/std/cstdint>
#include <cuda_fp16.h>
#include <mma.h>
__global__ void trial(__half* x) { *x = 1; }
"""
NEED_GPU = ("torch", "tracing", "counter access")


class CheckStatus(StrEnum):
    OK = "ok"
    FAILED = "failed"
    NOT_TRIED = "not tried"


@dataclass(frozen=True)
class Check:
    name: str
    status: CheckStatus
    detail: str  # what was found, or the cause and the remedy


def examine(options: MachineOptions, progress: Progress) -> list[Check]:
    def check(name: str, trial: Callable[[], str]) -> Check:
        progress(f"trying {name}")
        try:
            return Check(name, CheckStatus.OK, trial())
        except HarnessError as error:
            return Check(name, CheckStatus.FAILED, str(error))

    tools = [
        check("nsys", lambda: _tool("nsys", options.nsys, options)),
        check("ncu", lambda: _tool("ncu", options.ncu, options)),
    ]
    try:
        with open_machine(options, progress) as machine:
            gpu = machine.gpu
            architecture = "sm_{}{}".format(*gpu.device.compute_capability or ())
            driver = Check("driver", CheckStatus.OK, f"{gpu.driver}, {gpu.device.name} ({architecture})")
            on_gpu = [check("torch", lambda: _torch(machine))]
            for name, tool, trial in zip(NEED_GPU[1:], tools, (_tracing, _counters), strict=True):
                if tool.status is CheckStatus.OK:
                    on_gpu.append(check(name, functools.partial(trial, machine)))
                else:
                    on_gpu.append(Check(name, CheckStatus.NOT_TRIED, f"It needs {tool.name}."))
    except MachineError as error:
        architecture = "sm_{}{}".format(*choose_gpu().capability)
        driver = Check("driver", CheckStatus.FAILED, str(error))
        on_gpu = [Check(name, CheckStatus.NOT_TRIED, "It needs a working GPU.") for name in NEED_GPU]
    return [driver, check("nvrtc", lambda: _compiler(architecture)), *tools, *on_gpu]


def _tool(name: str, given: Path | None, options: MachineOptions) -> str:
    tool = find_tool(name, given, options.ncu)
    return f"{tool.version()} at {tool.path}"


def _compiler(architecture: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "trial.cu")
        source.write_text(TRIAL_SOURCE, encoding="utf-8")
        try:
            compile_unit(TranslationUnit(source, Path(folder), architecture, ("trial",)))
        except InputError as error:
            raise MachineError(
                f"{error}\nRun `pip install nvidia-cuda-runtime nvidia-cuda-cccl nvidia-cuda-crt` for the headers."
            ) from error
    found = nvcc.find()
    second = f"nvcc {found.release} gets what it refuses" if found else "no nvcc, which extensions need"
    return f"{nvrtc.version()} compiles for {architecture}; headers and nvdisasm work; {second}"


def _torch(machine: Machine) -> str:
    (finished,) = machine.work(Job(Task.TORCH)).all(Finished)
    return f"{finished.versions['torch']} can use the GPU"


def _tracing(machine: Machine) -> str:
    read_trace(machine.work(Job(Task.SMOKE), functools.partial(nsys_arguments, machine.nsys())))
    return "nsys timed a kernel"


def _counters(machine: Machine) -> str:
    profiler = functools.partial(
        ncu_arguments, machine.ncu(), cache=CacheMode.COLD, filters=BETWEEN_START_AND_STOP
    )
    outcome = machine.work(Job(Task.SMOKE), profiler)
    report = outcome.folder / REPORT_FILE
    if not report.is_file() or not any(
        kernel_from(launch).timing for launch in read_launches(report).launches
    ):
        raise tool_failure("ncu", outcome.output)
    return "ncu read a kernel's counters"
