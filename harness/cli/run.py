"""`harness run`."""

import re
from pathlib import Path

import click

from harness.cli import options


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("arguments", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
@click.option(
    "--kernels", "count", type=click.IntRange(1, 100), metavar="N", help="How many to count. Default: 5."
)
@click.option(
    "--match", "pattern", callback=options.pattern, metavar="REGEX", help="Count only kernels so named."
)
@click.option("--range", "nvtx_range", metavar="NAME", help="Count only kernels launched in this NVTX range.")
@click.option("--timeline-only", is_flag=True, help="Run the program once, without ncu.")
@click.option("--no-counters", is_flag=True, help="Leave out the run under ncu.")
@click.option("--no-forks", is_flag=True, help="Do not trace children that fork without exec.")
@click.option("--no-operators", is_flag=True, help="Load nothing into the program's Python.")
@click.option(
    "--timeout", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="The limit for each run."
)
@click.option("--nsys", type=click.Path(path_type=Path), help="The nsys to use.")
@click.option("--ncu", type=click.Path(path_type=Path), help="The ncu to use.")
@options.keep_raw
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where the page goes. Default: reports/NAME.html.",
)
@options.as_json
@options.brief
def command(
    arguments: tuple[str, ...],
    count: int | None,
    pattern: re.Pattern[str] | None,
    nvtx_range: str | None,
    timeline_only: bool,
    no_counters: bool,
    no_forks: bool,
    no_operators: bool,
    timeout: float | None,
    nsys: Path | None,
    ncu: Path | None,
    keep_raw: Path | None,
    html: Path | None,
    as_json: bool,
) -> None:
    """Profile and diagnose any CUDA program.

    The program runs twice: once under nsys for the timeline, and once under ncu, which counts a few launches
    of its longest kernels. A PyTorch step that waits for the host is timed in a third run, with no profiler.
    No shell reads COMMAND. With --json or --brief the program's output goes to standard error.
    """
    from harness.cli.output import keep, show, showing_anyway
    from harness.features.profile.profiling import RUNS_FOLDER
    from harness.features.program import program_name
    from harness.features.program.running import ProgramRequest, run_program
    from harness.features.program.selection import Selection
    from harness.measure.machine import MachineOptions
    from harness.measure.program import Program
    from harness.store.runs import new_run_folder, save_run

    uncounted = "--timeline-only" if timeline_only else "--no-counters" if no_counters else None
    if uncounted and (count or pattern or nvtx_range):
        raise click.UsageError(
            f"{uncounted} counts no kernels, so it takes no --kernels, --match or --range."
        )
    brief = click.get_current_context().meta[options.BRIEF]
    selection = None if uncounted else Selection(count or Selection.count, pattern, nvtx_range)
    request = ProgramRequest(
        Program(arguments, not no_forks, not no_operators),
        selection,
        MachineOptions(nsys=nsys, ncu=ncu, keep_raw=keep_raw),
        timeout,
        untraced=not timeline_only,
    )
    if selection:
        click.echo(
            "The program will run twice: under nsys, then under ncu. --timeline-only runs it once.", err=True
        )
    result = run_program(
        request,
        # Plain lines, since a spinner would draw over the program's output.
        progress=lambda step: click.echo(f"harness: {step}", err=True),
        echo=lambda stream, text: click.echo(text, nl=False, err=as_json or brief or stream == "stderr"),
    )
    name = program_name(arguments)
    folder = new_run_folder(RUNS_FOLDER, name, result.run.provenance.created_at or "")
    page = html or Path("reports", f"{name}.html")
    with showing_anyway(
        lambda: show(result.run, as_json=as_json, html_path=page, folder=folder if folder.exists() else None)
    ):
        keep(result.run, save_run(result.run, folder))
    if result.error:
        raise result.error
