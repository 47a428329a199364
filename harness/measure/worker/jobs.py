"""What a worker does for each kind of job."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from cuda.bindings import driver

from harness.errors import HarnessError, MachineError, NoGpuError
from harness.measure.worker.bench import Bench
from harness.measure.worker.channel import Channel
from harness.measure.worker.driver import CudaError, check, synchronize
from harness.measure.worker.gpu import Gpu, open_gpu
from harness.measure.worker.monitor import Monitor
from harness.measure.worker.protocol import (
    MEASURING_ROOFS,
    Finished,
    Job,
    Measured,
    NoGpu,
    Probed,
    Refused,
    Sampled,
    Started,
    Task,
    job_in,
)
from harness.measure.worker.roofs.measuring import measure_roofs
from harness.measure.worker.roofs.microbenchmarks import l2_flush, shared_memory_filler
from harness.measure.worker.sampling import call_each, count, profiled, sample
from harness.measure.worker.torch_bridge import load_torch
from harness.measure.worker.turns import take_turn

LIBRARIES = ("torch", "triton")


def do_job(folder: Path) -> None:
    job = job_in(folder)
    answer(job, Channel(folder, job), _alone)


def _alone(job: Job, gpu: Gpu, channel: Channel) -> None:
    def turn() -> int:
        channel.rest()
        return take_turn(channel.folder)

    monitor = Monitor(gpu, 1 + job.parent_on_gpu, turn)
    # Verification can share the GPU with a worker that primes ncu, so sampling takes the turn itself.
    if job.task not in (Task.PROBE, Task.TIME, Task.UNTRACED):
        monitor.take_turn()
    work(job, gpu, channel, monitor)


def answer(job: Job, channel: Channel, do: Callable[[Job, Gpu, Channel], None]) -> None:
    # Else Triton's autotuner would choose anew in each process, and ncu count another kernel than was timed.
    os.environ.setdefault("TRITON_CACHE_AUTOTUNING", "1")
    try:
        # A probe does not wait for the lock, and a context would disturb the run that holds it.
        do(job, open_gpu(job.ordinal, context=job.task is not Task.PROBE), channel)
    except NoGpuError as error:
        channel.send(NoGpu(error.reason))
    except HarnessError as error:
        channel.send(Refused(error.exit_status, str(error)))
    except (CudaError, OSError) as error:
        remedy = "Check the room in TMPDIR." if isinstance(error, OSError) else "Run `harness doctor`."
        channel.send(Refused(MachineError.exit_status, f"The worker could not go on: {error}. {remedy}"))
    channel.send(
        Finished({name: str(sys.modules[name].__version__) for name in LIBRARIES if name in sys.modules})
    )


def work(job: Job, gpu: Gpu, channel: Channel, monitor: Monitor) -> None:
    if job.task is Task.PROBE:
        count_shown = check(driver.cuDeviceGetCount())
        version = monitor.driver_version() or "unknown"
        channel.send(Probed(gpu.device, version, gpu.identity, count_shown, monitor.users.address))
    elif job.task is Task.TORCH:
        load_torch(job.ordinal)
    elif job.task is Task.SMOKE:
        flush = l2_flush(gpu)
        with profiled():
            flush()
            synchronize()
    elif job.task is Task.ROOFS:
        channel.send(Started(MEASURING_ROOFS))
        channel.send(Measured(measure_roofs(gpu, monitor), monitor.conditions()))
    elif job.task is Task.COUNT:
        count(_reloaded(job, channel))
    elif job.task is Task.SANITIZE:
        call_each(_reloaded(job, channel))
    else:
        if job.task is Task.TIME:
            sampled = _verified(job, gpu, monitor, channel)
        else:
            sampled = sample(_reloaded(job, channel), job, gpu, monitor)
        channel.send(Started("finishing" if job.events else "writing the trace"))
        channel.send(sampled)


def _verified(job: Job, gpu: Gpu, monitor: Monitor, channel: Channel) -> Sampled:
    channel.send(Started("starting PyTorch"))
    load_torch(job.ordinal)
    from harness.measure.worker.verify.beyond import look_beyond
    from harness.measure.worker.verify.process_state import ProcessState
    from harness.measure.worker.verify.verification import Verifier

    state = ProcessState()  # before any of the workload's code
    bench = Bench(job, channel)
    verifier = Verifier(bench, state)
    # Before any variant runs, since the last of them may take the worker down.
    for buffer in bench.pool.values():
        if job.inputs and buffer.tensor.fill is not None:
            buffer.save(Path(job.inputs))
    verifier.before_timing()
    sampled = sample(bench, job, gpu, monitor, verifier)
    verifier.after_timing()
    look_beyond(verifier, shared_memory_filler(gpu))
    return sampled


def _reloaded(job: Job, channel: Channel) -> Bench:
    bench = Bench(job, channel)
    for buffer in bench.pool.values():
        if buffer.tensor.fill is not None:
            buffer.load(Path(job.inputs))
    return bench
