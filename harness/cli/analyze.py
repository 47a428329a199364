"""`harness analyze`."""

from pathlib import Path

import click

from harness.cli import options

OUTPUT = click.Path(dir_okay=False, path_type=Path)


@click.command("analyze")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the report.")
@options.brief
@click.option(
    "--kernel", metavar="NAME|N", help="Print only this kernel or variant, in detail and in under 4 KB."
)
@click.option("--html", "html_path", type=OUTPUT, help="Write the page.")
@click.option("--perfetto", "perfetto_path", type=OUTPUT, help="Write the timeline as JSON for Perfetto.")
@click.option("--csv", "csv_path", type=OUTPUT, help="Write every kernel's counters as CSV.")
@click.option("--gpu", metavar="NAME", help="The GPU of a file that does not name it, such as h100 or t4.")
@click.option("--device", type=click.IntRange(min=0), metavar="N", help="Keep one GPU of an ncu file.")
@click.option(
    "--source",
    "source_folders",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Where to find source that a .ncu-rep does not hold. May be repeated.",
)
@click.option(
    "--decimal-mark",
    type=click.Choice(["point", "comma"]),
    help="For a file whose numbers do not show whether 1.234 is above a thousand.",
)
@click.option("--base-units", is_flag=True, help="For a file without units: values are in ns, bytes and Hz.")
@click.option(
    "--nsys",
    type=click.Path(path_type=Path),
    help="The nsys that exports a .nsys-rep.",
)
def command(
    paths: tuple[Path, ...],
    as_json: bool,
    kernel: str | None,
    html_path: Path | None,
    perfetto_path: Path | None,
    csv_path: Path | None,
    gpu: str | None,
    device: int | None,
    source_folders: tuple[Path, ...],
    decimal_mark: str | None,
    base_units: bool,
    nsys: Path | None,
) -> None:
    """Diagnose a run folder, Nsight files or PyTorch traces, with no GPU.

    Reads .ncu-rep, ncu's CSV and text output, .nsys-rep, its SQLite export, what `nsys stats` prints, and the
    .json or .json.gz of PyTorch's profiler (one file a rank), each told by its content. ncu files and an nsys
    file given together are joined. Run folders of one workload at several sizes give curves over those sizes.
    """
    from harness.analysis.run import analyze_run
    from harness.cli.output import export, print_answer, show, show_sweep
    from harness.errors import InputError
    from harness.importers.loading import ImportOptions, load_runs, run_folder
    from harness.importers.ncu.printed import Notation
    from harness.importers.numbers import DecimalMark
    from harness.report.brief.runs import kernel_brief

    notation = Notation(DecimalMark(decimal_mark) if decimal_mark else None, base_units)
    runs = load_runs(paths, ImportOptions(gpu, device, source_folders, notation, nsys))
    for option, output in (("--html", html_path), ("--perfetto", perfetto_path), ("--csv", csv_path)):
        if output and output.exists() and any(map(output.samefile, paths)):
            raise InputError(f"{option} {output} is one of the files to read. Choose another name.")
    if kernel is not None:
        if len(runs) > 1 or html_path or perfetto_path or csv_path:
            raise InputError("--kernel takes one run, and no --html, --perfetto or --csv.")
        print_answer(kernel_brief(analyze_run(runs[0]), kernel), as_json)
    elif len(runs) == 1:
        export(runs[0], perfetto_path=perfetto_path, csv_path=csv_path)
        show(runs[0], as_json=as_json, html_path=html_path, folder=run_folder(paths[0]))
    elif perfetto_path or csv_path:
        raise InputError("--perfetto and --csv take one run at a time.")
    else:
        show_sweep(runs, as_json=as_json, html_path=html_path)
