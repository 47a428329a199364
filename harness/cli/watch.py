"""`harness watch`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from harness.cli import options
from harness.errors import HarnessError, InputError

if TYPE_CHECKING:
    from harness.features.watch.editing import WatchRequest
    from harness.features.watch.standing import Answer
    from harness.measure.machine import MachineOptions

REQUEST_FILE, ANSWER_FILE = "request", "answer.json"


@click.command("watch")
@click.argument("workload")
@options.size
@options.variants
@options.cache
@click.option("--no-counters", is_flag=True, help="Verify and time, without ncu.")
@click.option("--require-gpu", is_flag=True, help="Exit 3 without a GPU, instead of only compiling.")
@click.option(
    "--idle",
    type=click.FloatRange(5),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="Let go of the GPU after this long without a save.",
)
@click.option("--restore", metavar="best|N", help="Put an attempt's files back, and do not watch.")
@options.gathered("machine", options.machine_options, options.RESIDENT_MACHINE)
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where the page goes. Default: reports/NAME-attempts.html.",
)
@click.option("--json", "as_json", is_flag=True, help="Print each answer as a line of JSON.")
@options.brief
# For `harness mcp`: a folder in which it asks for each attempt, and gets the brief answer.
@click.option("--mailbox", type=click.Path(path_type=Path), hidden=True)
def command(
    workload: str,
    size: str | None,
    variants: tuple[str, ...],
    cache: str,
    no_counters: bool,
    require_gpu: bool,
    idle: float,
    restore: str | None,
    machine: "MachineOptions",
    html: Path | None,
    as_json: bool,
    mailbox: Path | None,
) -> None:
    """Verify, time and diagnose a workload again on every save.

    Only the variants that a save changes are measured. Every attempt is kept in profiles/attempts, with its
    files. Ctrl-C ends it.
    """
    from harness.cli.output import print_answer
    from harness.features.watch.editing import WatchRequest, edit_loop
    from harness.features.watch.output import answer_brief
    from harness.features.watch.page import attempts_html
    from harness.features.watch.watching import serve, watch
    from harness.measure.measurement import Method
    from harness.model.conditions import CacheMode
    from harness.report.brief.fitting import brief_json
    from harness.report.wording import printable
    from harness.system.files import write_whole

    method = Method(CacheMode(cache), counters=not no_counters)
    request = WatchRequest(workload, size, variants, method, machine, require_gpu, idle)
    if restore is not None:
        return _restore(request, restore, as_json)
    with edit_loop(request, _waiting) as loop:
        page = html or Path("reports", f"{loop.attempts.folder.name}-attempts.html")
        click.echo(printable(f"Watching {loop.file.parent}. The page is {page}. Ctrl-C ends it."), err=True)
        timed = set[int]()

        def show(answer: "Answer") -> None:
            folder = loop.attempts.run_folder(answer.number)
            if mailbox:
                write_whole(mailbox / ANSWER_FILE, brief_json(answer_brief(answer, folder)))
            elif not click.get_current_context().meta.get(options.BRIEF):
                _print(answer, as_json, timed=answer.number in timed)
            elif answer.final:
                print_answer(answer_brief(answer, folder), as_json)
            timed.add(answer.number)
            if answer.final:
                timed.clear()
                try:
                    write_whole(page, attempts_html(loop.attempts))
                except HarnessError as error:
                    click.echo(f"warning: {printable(str(error))}", err=True)

        return serve(loop, mailbox / REQUEST_FILE, show) if mailbox else watch(loop, show)


def _waiting(step: str) -> None:
    """An answer takes a second, so only what takes long is worth a line."""
    from harness.measure.worker.protocol import MEASURING_ROOFS
    from harness.system.gpu_lock import WAITING

    if step in (WAITING, MEASURING_ROOFS):
        click.echo(f"harness: {step}", err=True)


def _print(answer: "Answer", as_json: bool, *, timed: bool) -> None:
    from rich.console import Group

    from harness.cli.output import print_report
    from harness.features.watch.output import answer_json, answer_lines, diagnosis_lines
    from harness.report.terminal import STYLES, text

    if as_json:
        return click.echo(json.dumps(answer_json(answer)))
    lines = [] if timed and not answer.error else answer_lines(answer)
    lines += diagnosis_lines(answer) if answer.final else ()
    if lines:
        print_report(
            Group(*(text(f"{each.label}: ", STYLES[each.tone]) + text(each.value) for each in lines))
        )
    return None


def _restore(request: "WatchRequest", which: str, as_json: bool) -> None:
    from harness.report.json_output import SCHEMA
    from harness.report.wording import printable
    from harness.workload.finding import find_workload

    if len(request.variants) > 1 or not (which == "best" or which.isdecimal()):
        raise InputError("--restore takes `best` or an attempt's number, and at most one --variant.")
    attempts, variant = request.attempts(), next(iter(request.variants), None)
    number, variant = attempts.best(variant) if which == "best" else (int(which), variant)
    changed, kept = attempts.restore(find_workload(request.workload).parent, number, variant)
    if as_json:
        click.echo(json.dumps({"schema": SCHEMA, "attempt": number, "restored": changed, "kept_as": kept}))
    elif changed:
        click.echo(
            printable(
                f"Restored {', '.join(changed)} from attempt {number}. What was there is attempt {kept}."
            )
        )
    else:
        click.echo(f"The files already are those of attempt {number}.")
