"""Compiles a translation unit with the first compiler that takes it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from harness.compile.compilers.interface import (
    CompileError,
    Compiler,
    MissingCompilerError,
    Translation,
    TranslationUnit,
)
from harness.compile.compilers.nvcc_compiler import NvccCompiler
from harness.compile.compilers.nvrtc_compiler import NvrtcCompiler
from harness.version import VERSION

# In the order in which they are tried.
COMPILERS: Sequence[Compiler] = (NvrtcCompiler(), NvccCompiler())


def translate(unit: TranslationUnit) -> Translation:
    refusals: dict[str, CompileError] = {}
    for compiler in COMPILERS:
        try:
            translation = compiler.translate(unit)
        except MissingCompilerError as error:
            if unit.as_launched:
                raise CompileError(str(error)) from error
            continue
        except CompileError as error:
            refusals[compiler.name] = error
            continue
        if not refusals:
            return translation
        note = f"{unit.path.name} was compiled by {compiler.name}, since {' and '.join(refusals)} refused it."
        return replace(translation, notes=(note, *translation.notes))
    raise _combined([refusal for refusal in refusals.values() if str(refusal)])


def _combined(refusals: Sequence[CompileError]) -> CompileError:
    """A later compiler takes more, so what it refuses is nearer the cause. Where they agree, one is enough."""

    def said(refusal: CompileError) -> list[tuple[int, str]]:
        return [(error.line, error.message) for error in refusal.errors]

    last, *earlier = reversed(refusals)
    # Of equal errors the first is kept, since nvcc quotes a line with its macros expanded.
    last = next((each for each in earlier if each.errors and said(each) == said(last)), last)
    lines = {error.line for error in last.errors}
    distinct = [last, *(each for each in earlier if each.errors and each.errors[0].line not in lines)]
    return CompileError("\n\n".join(map(str, distinct)), last.errors)


def run_versions(made_by: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """For a run's provenance. The first compiler is always there, since it makes the harness's own kernels."""
    used = {name: version for versions in made_by for name, version in versions.items()}
    return {"harness": VERSION, COMPILERS[0].name: COMPILERS[0].version(), **used}
