"""How every command shows a run."""

import contextlib
import gc
import importlib
import itertools
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import click

from harness.analysis.run import analyze_run
from harness.cli.options import BRIEF
from harness.errors import HarnessError, InputError
from harness.model.history import HistoryEntry
from harness.model.run import Run
from harness.report.brief.fitting import Brief, brief_json, brief_text
from harness.report.brief.runs import run_brief
from harness.report.json_output import analysis_json, json_text
from harness.report.perfetto import perfetto_json
from harness.report.views.metrics import metrics_csv
from harness.report.wording import printable
from harness.system.files import write_whole

# rich is imported where it is used, since JSON does without it.
if TYPE_CHECKING:
    from rich.console import RenderableType

REPORTS_FOLDER = "reports"
HEAD_LINES = 12  # of a page, which hold its entries for the index
COMPILING_SECONDS = 1.0  # the first job waits for the compiler, which needs the interpreter
# Prose is hard to read past this, however wide the window.
WIDEST_COLUMNS = 120
# What stands in for each sign where standard output cannot encode it.
ASCII_SIGNS = str.maketrans({"µ": "u", "×": "x", "–": "-", "±": "~", "→": ">", "…": ".", "†": "+"})


def print_brief(make: Callable[[], Brief], as_json: bool) -> bool:
    """Prints it if --brief was given, and says whether it was."""
    context = click.get_current_context(silent=True)
    if asked := bool(context and context.meta.get(BRIEF)):
        print_answer(make(), as_json)
    return asked


def print_answer(brief: Brief, as_json: bool) -> None:
    click.echo(brief_json(brief) if as_json else _encodable(brief_text(brief)))


def show(
    run: Run,
    *,
    as_json: bool,
    html_path: Path | None,
    history: Sequence[HistoryEntry] = (),
    folder: Path | None = None,
) -> None:
    """With `as_json`, standard output holds the JSON alone. `folder` holds the run."""
    analysis = analyze_run(run)
    try:
        if print_brief(lambda: run_brief(analysis, folder), as_json):
            return
        if as_json:
            click.echo(json_text(analysis_json(analysis)))
        else:
            from harness.report.terminal import terminal_report

            print_report(terminal_report(analysis))
    finally:  # `| head` closes the pipe, which must not cost the page
        if html_path:
            from harness.report.html import analysis_html

            write_page(html_path, analysis_html(analysis, history))


@contextlib.contextmanager
def loading_the_report() -> Iterator[None]:
    """Its libraries and templates take half a second, which can pass while the GPU works."""

    ended = threading.Event()

    def load() -> None:
        ended.wait(COMPILING_SECONDS)
        importlib.import_module("harness.report.terminal")
        importlib.import_module("harness.report.html")
        importlib.import_module("harness.report.page").load_templates()
        importlib.import_module("harness.report.highlight").highlighted("", ())  # compiles the lexer
        gc.freeze()  # or each collection during the analysis would walk all those libraries

    with ThreadPoolExecutor(1) as pool:
        pool.submit(load)  # what fails here fails again where it is needed
        try:
            yield
        finally:
            ended.set()


@contextlib.contextmanager
def showing_anyway(shown: Callable[[], None]) -> Iterator[None]:
    """Shows a result after it is stored, and also where it cannot be, since it may have been hard to get."""
    try:
        yield
    except HarnessError:
        with contextlib.suppress(HarnessError, SystemExit):
            shown()
        raise
    shown()


def keep(run: Run, folder: Path | None, history_path: Path | None = None) -> Sequence[HistoryEntry]:
    """`folder` is where the run was saved, if it was. Gives the whole history."""
    if folder:
        click.echo(f"Saved {printable(str(folder))}", err=True)
    return add_to_history(history_path, [run] if folder else [])


def add_to_history(path: Path | None, runs: Sequence[Run]) -> Sequence[HistoryEntry]:
    """Gives the whole history."""
    if path is None:
        return ()
    from harness.features.gate.history_file import append_history

    return append_history(path, runs)


def show_sweep(
    runs: Sequence[Run], *, as_json: bool, html_path: Path | None, weights: Mapping[str, float] | None = None
) -> None:
    """Runs of one workload at several sizes."""
    from harness.features.profile.sweep_page import sweep_brief, sweep_html, sweep_json, sweep_of

    sweep = sweep_of(runs, weights)
    try:
        if print_brief(lambda: sweep_brief(sweep), as_json):
            return
        if as_json:
            click.echo(json_text(sweep_json(sweep)))
        else:
            from harness.features.profile.sweep_page import terminal_sweep

            print_report(terminal_sweep(sweep))
    finally:
        if html_path:
            write_page(html_path, sweep_html(sweep))


def export(run: Run, *, perfetto_path: Path | None, csv_path: Path | None) -> None:
    if perfetto_path:
        if run.trace is None:
            raise InputError("--perfetto needs a timeline: give an nsys report, or a run that holds one.")
        _write(perfetto_path, perfetto_json(run.trace))
    if csv_path:
        analysis = analyze_run(run)
        counted = [kernel for kernel in analysis.kernels if kernel.kernel.counters]
        if not counted:
            raise InputError("--csv needs counters: give an ncu report, or a run that holds them.")
        _write(csv_path, metrics_csv(analysis, counted))


def write_page(path: Path, page: str) -> None:
    """A page in a folder named `reports` also enters that folder's index."""
    from harness.report.index import INDEX_PAGE, refreshed_index

    _write(path, page)
    if path.absolute().parent.name == REPORTS_FOLDER and path.name != INDEX_PAGE:
        heads = {other.name: _head(other) for other in path.parent.glob("*.html") if other.is_file()}
        if index := refreshed_index(heads):
            write_whole(path.with_name(INDEX_PAGE), index)


def _write(path: Path, content: str) -> None:
    write_whole(path, content)
    click.echo(f"Wrote {printable(str(path))}", err=True)


def _head(page: Path) -> str:
    try:
        with page.open(encoding="utf-8", errors="replace") as file:
            return "".join(itertools.islice(file, HEAD_LINES))
    except OSError:
        return ""


def print_report(report: "RenderableType") -> None:
    from rich.console import Console

    console = Console(highlight=False)
    console.width = min(console.width, WIDEST_COLUMNS)
    with console.capture() as capture:
        console.print(report, crop=False)
    lines = "\n".join(line.rstrip() for line in capture.get().splitlines())
    click.echo(_encodable(lines), color=console.is_terminal)


def _encodable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    if encoding.lower().startswith("utf"):
        return text
    return text.translate(ASCII_SIGNS).encode(encoding, "replace").decode(encoding)
