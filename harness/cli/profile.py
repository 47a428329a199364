from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from harness.cli import options
from harness.errors import InputError

if TYPE_CHECKING:
    from harness.distribute.pool import GpuPool
    from harness.measure.machine import MachineOptions
    from harness.model.history import HistoryEntry


@click.command("profile")
@click.argument("workloads", metavar="[WORKLOAD]...", nargs=-1)
@click.option("--all", "every", is_flag=True, help="All workloads in ./kernels, else the bundled ones.")
@options.sizes
@click.option("--sweep", metavar="n=1024..8192", help="Time it over these sizes, and draw the curves.")
@options.variants
@options.cache
@click.option(
    "--interval",
    type=click.FloatRange(0, 50, min_open=True),
    default=0.5,
    show_default=True,
    metavar="PERCENT",
    help="Sample until each median's 95% interval is this narrow.",
)
@click.option("--no-counters", is_flag=True, help="Verify and time, without ncu.")
@click.option(
    "--recount", is_flag=True, help="Run ncu on unchanged variants too, instead of reusing their counters."
)
@click.option("--thorough", is_flag=True, help="Verify at every size and on all values, whatever it costs.")
@click.option("--sanitize", is_flag=True, help="Also run compute-sanitizer's memcheck and racecheck.")
@click.option("--compute-sanitizer", "sanitizer", type=click.Path(path_type=Path), help="The one to use.")
@click.option("--require-gpu", is_flag=True, help="Exit 3 without a GPU, instead of showing a recording.")
@click.option("--gpu", metavar="NAME", help="Without a GPU: the one to compile for. Default: h100.")
@click.option("--arch", metavar="sm_90", help="Without a GPU: the architecture to compile for.")
@options.machine
@options.pool
@options.shard
@click.option(
    "--html", type=click.Path(path_type=Path), help="Where the page goes. Default: reports/NAME.html."
)
@options.history
@options.as_json
@options.brief
def command(
    workloads: tuple[str, ...],
    every: bool,
    sizes: tuple[str, ...],
    sweep: str | None,
    variants: tuple[str, ...],
    cache: str,
    interval: float,
    no_counters: bool,
    recount: bool,
    thorough: bool,
    sanitize: bool,
    sanitizer: Path | None,
    require_gpu: bool,
    gpu: str | None,
    arch: str | None,
    machine: "MachineOptions",
    pool: "GpuPool",
    shard: str | None,
    html: Path | None,
    history: Path | None,
    as_json: bool,
) -> None:
    """Compile, verify, time, count and diagnose a workload.

    WORKLOAD is a name from `harness list`, or a folder with a workload.py.
    """
    options.start_ahead(machine, pool, None if no_counters or sweep else cache)
    from harness.cli.output import keep, loading_the_report, show, show_sweep, showing_anyway
    from harness.cli.progress import showing_progress
    from harness.distribute.shard import Shard
    from harness.features.profile.many import files_of, profile_one
    from harness.features.profile.profiling import ProfileRequest, exit_status_of, save
    from harness.features.profile.size_list import is_list, listed_sizes
    from harness.measure.measurement import Method
    from harness.measure.worker.protocol import Sampling
    from harness.model.conditions import CacheMode
    from harness.model.run import Origin
    from harness.model.verdict import Scrutiny
    from harness.workload.finding import find_workload, recording_of

    if every == bool(workloads):
        raise InputError("Give a WORKLOAD or --all, and not both. `harness list` shows the workloads.")
    many = len(workloads) != 1 or shard is not None
    if many and (sweep is not None or html):
        raise InputError("--sweep and --html take one workload at a time, and no --shard.")
    weights, size = None, next(iter(sizes), None)
    if is_list(sizes):
        if many or sweep is not None:
            raise InputError("A list of sizes takes one workload, and neither --sweep nor --shard.")
        weights, size = listed_sizes(find_workload(workloads[0]), sizes), None
    several = tuple(weights) if weights else sweep
    if history:
        from harness.features.gate.history_file import load_history

        load_history(history)  # a damaged one is refused before the GPU's time is spent
    method = Method(
        CacheMode(cache),
        Sampling(interval=interval / 100),
        not no_counters,
        sanitize,
        reuse_counters=not recount,
        scrutiny=Scrutiny.THOROUGH if thorough else Scrutiny.QUICK,
    )
    machine = replace(machine, sanitizer=sanitizer)
    request = ProfileRequest(
        "" if many else workloads[0], size, variants, method, machine, require_gpu, gpu, arch
    )
    if many:
        from harness.cli.profile_many import profile_and_show

        files = files_of(workloads) if shard is None else Shard.parse(shard).of(files_of(workloads))
        raise SystemExit(profile_and_show(files, request, pool, as_json=as_json, history=history))
    with showing_progress() as progress, loading_the_report():
        runs = profile_one(request, several, pool, progress)
    assert runs[0].problem is not None
    page = html or Path("reports", f"{runs[0].problem.name}{'' if several is None else '-sweep'}.html")
    entries: Sequence[HistoryEntry] = ()
    recorded = runs[0].origin is Origin.RECORDED
    folder = (
        recording_of(runs[0].problem.name, runs[0].problem.size, runs[0].device.name) if recorded else None
    )

    def shown() -> None:
        if several is None:
            show(runs[0], as_json=as_json, html_path=page, history=entries, folder=folder)
        else:
            show_sweep(runs, as_json=as_json, html_path=page, weights=weights)

    with showing_anyway(shown):
        for run in runs:
            saved = save(run)
            entries, folder = keep(run, saved, history), saved or folder
    if status := min(filter(None, map(exit_status_of, runs)), default=0):
        raise SystemExit(status)
