"""What `profile` can show without a GPU: a recording that still fits the source, else the compiler's facts."""

import ast
from dataclasses import replace

from harness.compile.build import Build
from harness.compile.host.tokens import code_of
from harness.model.conditions import CacheMode
from harness.model.run import Run
from harness.store.runs import load_run
from harness.workload.finding import recording_of

DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def without_gpu(build: Build, cache: CacheMode, reason: str) -> Run:
    folder = recording_of(build.loaded.problem.name, build.loaded.problem.size, build.device.name)
    recorded = load_run(folder) if folder else None
    obstacle = mismatch(recorded, build, cache) if recorded else "This workload has no recording"
    if recorded is None or obstacle:
        note = f"No GPU: {reason}. {obstacle}, so this report is static."
        static = build.static_run()
        return replace(static, notes=(note, *static.notes))
    note = f"No GPU: {reason}. The source compiles, and is the one that was recorded."
    # By lines, since a checkout on Windows may have changed their endings.
    if edited := [
        name
        for name, text in build.sources.items()
        if recorded.sources[name].splitlines() != text.splitlines()
    ]:
        note += (
            f" Comments or layout have changed since in {', '.join(edited)}: line numbers are those of the "
            "recorded source, which the page shows."
        )
    chosen = recorded.with_variants([variant.name for variant in build.variants])
    return replace(chosen, notes=(note, *_compiler_notes(chosen, build), *chosen.notes))


def mismatch(recorded: Run, build: Build, cache: CacheMode) -> str | None:
    """Why a recording does not stand for this build. `workload.py`, and so every option, is among the sources."""
    changed = [
        name
        for name, text in build.sources.items()
        if name not in recorded.sources or _code(name, recorded.sources[name]) != _code(name, text)
    ]
    if changed:
        return f"The source no longer matches the recording ({', '.join(changed)} changed)"
    if recorded.problem and recorded.problem.parameters != build.loaded.problem.parameters:
        return f"The recording is of the size {recorded.problem.size}"
    if recorded.provenance.cache is not cache:
        return f"The recording has a {recorded.provenance.cache} cache"
    if recorded.device.name != build.device.name:
        return f"The recording is from an {recorded.device.name}"
    return None


def _compiler_notes(recorded: Run, build: Build) -> tuple[str, ...]:
    """The page shows the recording's resources, so say where this compiler gives others."""
    static = build.static_run()
    then = {(kernel.variant, kernel.symbol): kernel.resources for kernel in recorded.kernels}
    moved = [
        f"{kernel.variant} takes {now.registers} registers and spills {now.spill_bytes} bytes"
        for kernel in static.kernels
        if (now := kernel.resources) != then.get((kernel.variant, kernel.symbol))
    ]
    versions = [run.provenance.versions.get("nvrtc") for run in (recorded, static)]
    return (
        (f"Recorded with NVRTC {versions[0]}. With {versions[1]} here, {'; '.join(moved)}.",) if moved else ()
    )


def _code(name: str, text: str) -> object:
    """Without comments, docstrings and layout."""
    if not name.endswith(".py"):
        return code_of(text.replace("\r\n", "\n"))
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):  # a run folder can hold anything
        return text
    for node in ast.walk(tree):
        if isinstance(node, DOCUMENTED) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.dump(tree)
