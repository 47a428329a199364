"""Reads a `.ncu-rep` with NVIDIA's library, in a child process: a damaged file can crash native code."""

import functools
import importlib
import itertools
import json
import multiprocessing
import os
import re
import sys
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.importers.line_info import plain_path
from harness.importers.ncu import metrics
from harness.importers.ncu.container import DamageError, count_kernel_results
from harness.importers.ncu.metric_aliases import OLD_STALL_SAMPLES_PREFIX, current_name
from harness.importers.ncu.units import scale_of
from harness.importers.ncu.values import CountedLaunch, NcuReport, by_kernel, representative
from harness.model.codec import encode
from harness.model.kernel import Instruction, SourceLine

INSTRUCTION_BYTES = 16
ADDRESS = re.compile(r"\b0x[0-9a-f]{9,}\b")
STALL_SAMPLES = re.compile(
    f"(?:{metrics.STALL_SAMPLES_PREFIX}|{OLD_STALL_SAMPLES_PREFIX})(\\w+)(?<!_not_issued)"
)
EVERY_LAUNCH, WITHOUT_SASS, MEDIAN_LAUNCHES = "every-launch", "every-launch-without-sass", "median-launches"
NO_LIBRARY_STATUS = 3
SKIPPED_FILE = "skipped"  # beside the report: how many of its launches to leave out
POLL_SECONDS = 0.005
WHOLE = slice(None)
MOST_READERS = 8  # each holds the whole report in memory


def read_shared_out(path: Path, listings: str, skipped: int) -> NcuReport:
    """Every launch with its instructions. NVIDIA's library takes a tenth of a second for each."""
    ways = min(len(os.sched_getaffinity(0)), (count_kernel_results(path) or 0) - skipped, MOST_READERS)
    if ways < 2:
        return read(path, listings, slice(skipped, None))
    shares = [slice(skipped + way, None, ways) for way in range(ways)]
    with ProcessPoolExecutor(ways, multiprocessing.get_context("fork")) as pool:
        parts = list(pool.map(functools.partial(read, path, listings), shares))
    in_turn = itertools.zip_longest(*(part.launches for part in parts))
    return NcuReport(
        tuple(launch for turn in in_turn for launch in turn if launch),
        {file: text for part in parts for file, text in part.sources.items()},
        tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def read(path: Path, listings: str, share: slice = WHOLE) -> NcuReport:
    """`listings` says which launches get their instructions, the slow part."""
    import ncu_report

    promised = count_kernel_results(path)
    # Named, because the actions point into it.
    report = ncu_report.load_report(str(path))
    places = [(group, index) for group in report for index in range(len(group))]
    actions = [group[index] for group, index in places[share]]
    if promised is None and not actions:
        raise DamageError("no result in it can be read")
    if any(action.name() is None for action in actions):
        raise DamageError("one of its results is cut short or garbled")
    is_kernel = [action.workload_type() == action.WorkloadType_KERNEL for action in actions]
    if promised is not None and sum(is_kernel) + len(places) - len(actions) < promised:
        raise DamageError(f"only {sum(is_kernel)} of its {promised} launches can be read")
    launches = [
        _launch(action) if kernel else _span(action, place)
        for place, action, kernel in zip(range(len(places))[share], actions, is_kernel, strict=True)
    ]
    listed = map(representative, by_kernel(launches)) if listings == MEDIAN_LAUNCHES else launches
    chosen = set(map(id, listed))
    sources: dict[str, str] = {}
    for place in [
        place for place, launch in enumerate(launches) if id(launch) in chosen and is_kernel[place]
    ]:
        instructions = _instructions(actions[place], sass=listings != WITHOUT_SASS)
        launches[place] = replace(launches[place], instructions=instructions)
        if any(row.line and row.line.file not in sources for row in instructions):
            embedded = dict(actions[place].source_files())
            sources = {plain_path(_text(file)): _text(text) for file, text in embedded.items()} | sources
    spans = is_kernel.count(False)
    note = (
        f"{spans} of the results cover a whole range or graph, so their counters mix all its kernels. "
        "Profile with `--replay-mode kernel --graph-profiling node` to see each kernel."
    )
    return NcuReport(
        tuple(launches), {file: text for file, text in sources.items() if text}, (note,) if spans else ()
    )


def _launch(action: Any) -> CountedLaunch:
    names = action.metric_names()
    return CountedLaunch(
        name=_text(action.name()),
        symbol=_text(action.name(action.NameBase_MANGLED)) or None,
        values=_values(action, names),
        device_name=_text(action[metrics.DEVICE_NAME].as_string()) or None
        if metrics.DEVICE_NAME in names
        else None,
        ranges=_ranges(action),
        signature=_text(action.name(action.NameBase_DEMANGLED)) or None,
    )


def _span(action: Any, place: int) -> CountedLaunch:
    """ncu calls every range "range" and every graph "graph", so each gets its own name."""
    launch = _launch(action)
    name = f"{launch.name or 'range'} {launch.ranges[-1] if launch.ranges else place}"
    return replace(launch, name=name, symbol=None, signature=None)


def _known(names: Iterable[str]) -> dict[str, str]:
    """The file's own name for each metric that is read, by its name of today."""
    known: dict[str, str] = {}
    for name in names:
        if (current := current_name(name)) and (current == name or current not in known):
            known[current] = name
    return known


def _values(action: Any, names: Iterable[str]) -> dict[str, float]:
    values = {}
    for current, name in _known(names).items():
        metric = action[name]
        if isinstance(value := metric.value(), int | float):
            scale = scale_of(metric.unit() or "")
            values[current] = value * scale.factor if scale and scale.factor != 1 else value
    return values


def _ranges(action: Any) -> tuple[str, ...]:
    state = action.nvtx_state()
    if state is None:
        return ()
    domains = map(state.domain_by_id, state.domains())
    return tuple(
        _text(name) for domain in domains for name in (*domain.start_end_ranges(), *domain.push_pop_ranges())
    )


def _by_address(metric: Any, keep_zeros: bool = False) -> dict[int, int]:
    if not metric.has_correlation_ids():
        return {}
    addresses = metric.correlation_ids()
    counts = map(metric.as_uint64, range(metric.num_instances()))
    return {addresses.as_uint64(index): count for index, count in enumerate(counts) if count or keep_zeros}


def _stall_samples(action: Any, names: Iterable[str]) -> Mapping[str, Mapping[int, int]]:
    matches = filter(None, map(STALL_SAMPLES.fullmatch, sorted(names)))
    found = ((match[1], action[match[0]]) for match in matches)
    return {
        metrics.STALL_ALIASES.get(reason, reason): _by_address(metric) if metric.value() else {}
        for reason, metric in found
    }


def _instructions(action: Any, *, sass: bool) -> tuple[Instruction, ...]:
    names = action.metric_names()
    known = _known(names)
    columns = {
        field: _by_address(action[known[name]], keep_zeros=field == "executed")
        for field, name in metrics.INSTRUCTION_METRICS.items()
        if name in known
    }
    if not columns.get("executed"):
        return ()
    stalls = _stall_samples(action, names)
    addresses = sorted(columns["executed"])
    entry = addresses[0]

    def as_offset(match: re.Match[str]) -> str:
        address = int(match[0], 16)
        return hex(address - entry) if entry <= address <= addresses[-1] + INSTRUCTION_BYTES else match[0]

    instructions = []
    for address in addresses:
        source = action.source_info(address)
        samples = {reason: counts[address] for reason, counts in stalls.items() if address in counts}
        counts: dict[str, Any] = {field: column.get(address, 0) for field, column in columns.items()}
        instructions.append(
            Instruction(
                offset=address - entry,
                sass=ADDRESS.sub(as_offset, " ".join(_text(action.sass_by_pc(address)).split()))
                if sass
                else "",
                line=SourceLine(plain_path(_text(source.file_name())), source.line()) if source else None,
                stall_samples=samples if stalls else None,
                **counts,
            )
        )
    return tuple(instructions)


def _text(text: str | None) -> str:
    """The library hands over bytes that are not UTF-8 as lone surrogates, which nothing can write."""
    return (text or "").encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def main(report_path: str, result_path: str, listings: str) -> None:
    """The report is a link, which may come later."""
    try:
        importlib.import_module("ncu_report")
        while not (path := Path(report_path)).is_symlink():
            time.sleep(POLL_SECONDS)
        skipped = path.with_name(SKIPPED_FILE).read_bytes()
        result = (
            read(path, listings)
            if listings == MEDIAN_LAUNCHES
            else read_shared_out(path, listings, int(skipped))
        )
    except DamageError as damage:
        sys.exit(str(damage))
    except ImportError as error:
        print(error, file=sys.stderr)
        sys.exit(NO_LIBRARY_STATUS)
    Path(result_path).write_text(json.dumps(encode(result)), encoding="utf-8")


if __name__ == "__main__":
    # By its own name, which is how the pool's processes find its functions.
    from harness.importers.ncu import report_child

    report_child.main(*sys.argv[1:])
    os._exit(0)  # taking NVIDIA's library apart would only delay the answer
