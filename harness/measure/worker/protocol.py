"""What the worker is told in `job.json`, and what it answers, line by line, in `events.jsonl`.

Events are written as they happen, so all that came before a crash is kept.
"""

import json
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import get_args

from harness.compile.signature import Parameter
from harness.model.codec import decode, encode
from harness.model.conditions import CacheMode, Conditions
from harness.model.device import Device, Roofs
from harness.model.kernel import Shape
from harness.model.verdict import CheckKind, Fault, Scrutiny, VariantWarning

JOB_FILE, EVENTS_FILE = "job.json", "events.jsonl"
POLL_SECONDS = 0.005  # a job waits this long at most for a worker that is ready
# A resident worker is also told its turn. It leaves its own trace, and the label of each call in that.
TURN_FILE, ACTIVITY_FILE, CALLS_FILE = "turn.json", "activity.json", "calls.json"
# The first asks for a resident worker to be replaced. The second has its status, and holds back the next one.
RENEW_FILE, ENDED_FILE = "renew", "ended"
# The first asks a worker that waits under ncu to prime it, on the GPU that it names. It makes the second if it does.
PRIME_FILE, PRIMED_FILE = "prime", "primed"
STAND_IN_FILE = "stand-in.json"  # among the inputs: an earlier attempt's entry, to stand as the reference
MARK_KERNEL = "harness_mark"  # launched before and after each of those calls
RENEWED = "--renewed"  # tells a resident worker to leave the jobs to its forks
TIMING = "timing"  # what a worker is doing while it samples
MEASURING_ROOFS = "measuring the roofs"
RANGE_PREFIX = "variant:"  # of the NVTX range around each call


class Task(StrEnum):
    PROBE = "probe"  # is there a GPU, and which
    TORCH = "torch"  # can PyTorch use it
    SMOKE = "smoke"  # one small launch, to try a profiler
    ROOFS = "roofs"
    TIME = "time"  # make the inputs, verify, then sample; run under nsys
    UNTRACED = "untraced"  # sample again with no profiler
    COUNT = "count"  # one call of each variant; run under ncu
    SANITIZE = "sanitize"  # the same, under compute-sanitizer


@dataclass(frozen=True)
class CompiledLaunch:
    cubin: str  # a path
    symbol: str
    parameters: tuple[Parameter, ...]
    shape: Shape


@dataclass(frozen=True)
class VariantEntry:
    """A variant to run. Entries share the buffers of tensors that have one name and layout."""

    label: str
    file: str
    size: str
    variant: str
    launches: tuple[CompiledLaunch, ...]
    problem: int = 0  # the first entry with this number gives the reference for all that have it
    other_sizes: Mapping[str, tuple[CompiledLaunch, ...]] = field(default_factory=dict)  # to verify it at


@dataclass(frozen=True)
class Sampling:
    """Rounds go on until every median's 95% interval is within `interval` of it, or a limit is met."""

    interval: float = 0.005
    least_samples: int = 40
    most_samples: int = 400
    # A slow variant stops once it has had this long, with at least `fewest_samples`.
    seconds_per_variant: float = 1.0
    fewest_samples: int = 10


@dataclass(frozen=True)
class Ventured:
    """What follows is beyond the declared inputs. Should it end the worker, the next one goes without it."""

    check: CheckKind
    label: str | None  # None for the reference
    where: str
    ending: str = ""  # the parent adds how it ended the worker


@dataclass(frozen=True)
class Job:
    task: Task
    parent: int = 0  # the worker ends if this process does
    ordinal: int = 0
    timeout_seconds: float = 60.0  # for one call of one variant
    inputs: str = ""  # the folder in which the first worker leaves the input tensors for the later ones
    entries: tuple[VariantEntry, ...] = ()  # the first one that has a buffer gives its contents
    cache: CacheMode = CacheMode.COLD
    sampling: Sampling = Sampling()
    events: bool = False  # sample with CUDA events instead of the host's clock
    parent_on_gpu: bool = False  # it only waits, so it does not count as sharing the GPU
    scrutiny: Scrutiny = Scrutiny.QUICK
    fatal: tuple[Ventured, ...] = ()  # to earlier workers

    def only(self, labels: Container[str]) -> "Job":
        return replace(self, entries=tuple(entry for entry in self.entries if entry.label in labels))


def job_in(folder: Path) -> Job:
    return decode(Job, json.loads((folder / JOB_FILE).read_text(encoding="utf-8")))


@dataclass(frozen=True)
class Turn:
    waiting: int = 0  # other resident workers on the GPU


@dataclass(frozen=True)
class Started:
    doing: str
    label: str | None = None


@dataclass(frozen=True)
class Probed:
    device: Device
    driver: str
    identity: str  # a digest that tells this GPU from another of its model
    count: int = 1  # of the GPUs that CUDA shows
    address: str = ""  # by which NVML finds it


@dataclass(frozen=True)
class NoGpu:
    reason: str


@dataclass(frozen=True)
class Verified:
    """Sent again as more is found, and the last one holds."""

    label: str
    faults: tuple[Fault, ...]
    worst_error: float | None
    warnings: tuple[VariantWarning, ...] | None = None
    checks: tuple[CheckKind, ...] | None = None


@dataclass(frozen=True)
class Failed:
    label: str
    reason: str


@dataclass(frozen=True)
class Sampled:
    conditions: Conditions
    host_samples_ns: Mapping[str, tuple[float, ...]]
    event_samples_ns: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    # Until a variant's Python steps had returned, without the wait for the GPU.
    return_samples_ns: Mapping[str, tuple[float, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Measured:
    roofs: Roofs
    conditions: Conditions


@dataclass(frozen=True)
class Refused:
    """No variant is to blame, and trying again would not help."""

    exit_status: int
    message: str


@dataclass(frozen=True)
class Finished:
    versions: Mapping[str, str]


Event = Started | Probed | NoGpu | Verified | Ventured | Failed | Sampled | Measured | Refused | Finished
_EVENTS = {kind.__name__: kind for kind in get_args(Event)}


def event_line(event: Event) -> str:
    return json.dumps([type(event).__name__, encode(event)]) + "\n"


class EventReader:
    def __init__(self, folder: Path) -> None:
        self._path = folder / EVENTS_FILE
        self._position = 0

    def new_events(self) -> list[Event]:
        if not self._path.exists():
            return []
        with self._path.open("rb") as file:
            file.seek(self._position)
            whole, newline, _ = file.read().rpartition(b"\n")
        self._position += len(whole + newline)
        return [decode(_EVENTS[name], data) for name, data in map(json.loads, whole.splitlines())]
