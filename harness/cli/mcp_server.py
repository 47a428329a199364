"""The tools of `harness mcp`. Their docstrings are what an agent reads.

Each runs a command in a process of its own, so that a workload's code can neither write into the protocol nor
take the server down.
"""

import contextlib
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, TypeVar

import anyio.to_thread
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from harness.cli.main import ERROR_PREFIX
from harness.cli.mcp_watch import KeptWatch
from harness.report.brief.fitting import MOST_BYTES
from harness.system import process
from harness.version import VERSION

INSTRUCTIONS = (
    "Verifies, times and diagnoses CUDA kernels. Every answer is JSON of under 4 KB: read `verdict`, `ok`, "
    "`problems` and `warnings` first. `left_out` counts what did not fit, and `kernel_detail` tells more. "
    "Only the origin `measured` was taken on this machine's GPU. A workload is a folder with a workload.py."
)
MEASURING = ("profile", "judge")  # they would find the GPU shared with the resident workers

T = TypeVar("T")
_watch = KeptWatch()


async def profile(
    workload: str,
    size: str | None = None,
    variants: Sequence[str] = (),
    cache: Literal["cold", "warm"] = "cold",
    counters: bool = True,
    sanitize: bool = False,
) -> str:
    """Compile, verify, time and diagnose a workload: a folder with a workload.py, or a bundled one's name.

    `size` is a named size or values such as n=4096. `variants` chooses some. `sanitize` adds memcheck and
    racecheck. It runs the workload's code, saves the run in the folder `run` of the answer, and writes a page.
    """
    options = {
        "size": size,
        "variant": variants,
        "cache": cache,
        "no-counters": not counters,
        "sanitize": sanitize,
    }
    return await _answer("profile", options, [workload])


async def attempt(
    workload: str,
    size: str | None = None,
    variants: Sequence[str] = (),
    cache: Literal["cold", "warm"] = "cold",
    counters: bool = True,
) -> str:
    """After an edit: verify, time and diagnose the variants that have changed, or all where none has.

    Use it to optimise. The workers stay up, so each further call with the same arguments takes about a second.
    Each time is compared with that variant's `last` and `best` attempt. A compile error is an answer. Every
    attempt is kept with its files, and `harness watch WORKLOAD --restore best` puts the fastest back.
    """
    options = {"size": size, "variant": variants, "cache": cache, "no-counters": not counters}
    words = [*_words(options), "--", workload]
    answer = await _in_thread(lambda cancelled: _watch.attempt(words, cancelled))
    if isinstance(answer, process.Completed):
        raise ToolError(_complaint(answer))
    return answer


async def analyze(paths: Sequence[str], gpu: str | None = None, source: Sequence[str] = ()) -> str:
    """Diagnose a run folder, or files from Nsight Compute, Nsight Systems or PyTorch's profiler. It needs no GPU.

    `gpu` names the GPU of a file that does not. `source` has folders with source that a report lacks.
    """
    return await _answer("analyze", {"gpu": gpu, "source": source}, paths)


async def kernel_detail(paths: Sequence[str], kernel: str, gpu: str | None = None) -> str:
    """One kernel's launch, resources, stalls, counters, and findings with their evidence.

    `paths` is the `run` of an earlier answer, or what `analyze` was given. `kernel` is a variant's name, or the
    kernel's number or name from that answer.
    """
    return await _answer("analyze", {"kernel": kernel, "gpu": gpu}, paths)


async def compare(base: str, head: str, band_percent: float | None = None, gpu: str | None = None) -> str:
    """Say whether `head` is slower than `base`, and why. Each is a run folder, a baseline or a profiler's file.

    `band_percent` is the change in time that counts as noise. Nothing is measured.
    """
    return await _answer("compare", {"band": band_percent, "gpu": gpu}, [base, head])


async def inspect(
    target: str,
    gpu: str | None = None,
    arch: str | None = None,
    kernels: Sequence[str] = (),
    block: str | None = None,
    includes: Sequence[str] = (),
    defines: Sequence[str] = (),
) -> str:
    """Compile a .cu file or a workload, and give registers, spills and occupancy. It needs no GPU.

    `gpu` is a name such as a100, `arch` one such as sm_90a, `block` a shape such as 32x8, and each of `defines`
    is NAME or NAME=VALUE.
    """
    options = {"gpu": gpu, "arch": arch, "kernel": kernels, "block": block, "I": includes, "D": defines}
    return await _answer("inspect", options, [target])


async def judge(reference: str, candidates: Sequence[str] = (), quick: bool = False) -> str:
    """Accept or reject kernels, with their speedups over eager PyTorch and torch.compile.

    `reference` is a KernelBench problem, and `candidates` are files that define ModelNew; either may be a folder.
    Or they are a workload and its variants. `quick` leaves out torch.compile, the sanitizer and the counters.
    It runs the candidates' code, and is no sandbox.
    """
    options = dict.fromkeys(("no-compile", "no-sanitize", "no-counters"), quick)
    return await _answer("judge", options, [reference, *candidates])


def serve() -> None:
    made = MCPServer("kernel-harness", instructions=INSTRUCTIONS, version=VERSION, log_level="WARNING")
    reading = (analyze, kernel_detail, compare)
    for tool in (profile, attempt, *reading, inspect, judge):
        made.add_tool(
            tool, annotations=ToolAnnotations(read_only_hint=tool in reading), structured_output=False
        )
    with contextlib.closing(_watch):
        made.run("stdio")


async def _answer(command: str, options: Mapping[str, object], arguments: Sequence[str]) -> str:
    """A wrong result or a regression is an answer. Only a command that gives none is an error."""
    words = [command, "--brief", "--json", *_words(options), "--", *arguments]

    def run(cancelled: threading.Event) -> process.Completed:
        if command in MEASURING:
            _watch.close()
        arguments = process.python_module("harness", *words)
        return process.run(process.Command(arguments, watch=cancelled.is_set, contained=True))

    done = await _in_thread(run)
    if done.stdout.strip():
        return done.stdout.splitlines()[-1]
    raise ToolError(_complaint(done))


async def _in_thread(work: Callable[[threading.Event], T]) -> T:
    """`work` is given an event that is set if the call is cancelled."""
    cancelled = threading.Event()
    try:
        return await anyio.to_thread.run_sync(work, cancelled, abandon_on_cancel=True)
    finally:
        cancelled.set()


def _words(options: Mapping[str, object]) -> list[str]:
    words = []
    for name, given in options.items():
        flag = f"-{name}" if len(name) == 1 else f"--{name}"
        for value in given if isinstance(given, list | tuple) else [given]:
            words += (
                [] if value is None or value is False else [flag] if value is True else [flag, str(value)]
            )
    return words


def _complaint(done: process.Completed) -> str:
    """From its start, where a compiler's first error is. The lines of progress before it are left out."""
    lines = done.stderr.splitlines()
    first = next((place for place, line in enumerate(lines) if line.startswith(ERROR_PREFIX)), 0)
    text = "\n".join(lines[first:]).encode()
    room = MOST_BYTES - 200  # for the words that are added here and by the SDK
    more = f"\n{len(text) - room:,} more bytes are left out." * (len(text) > room)
    return f"Exit status {done.status}. {text[:room].decode(errors='ignore')}{more}"
