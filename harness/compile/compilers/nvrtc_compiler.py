"""Gets a file through NVRTC: as it is where that works, and otherwise without its host code."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from harness.compile import signature
from harness.compile.compilers import libraries, nvcc, nvrtc, reuse
from harness.compile.compilers.diagnostics import NAME_MAP, Diagnostic, errors_in
from harness.compile.compilers.interface import CompileError, Translation, TranslationUnit
from harness.compile.compilers.refusals import name_error, source_error
from harness.compile.host import advice, headers, predefined
from harness.compile.host.device_view import DeviceView
from harness.compile.sources import read_source, source_text
from harness.errors import InputError
from harness.system.toolkit import include_folders

HOST_CODE_ERROR = re.compile(r'JIT mode|cannot open source file|"std"|must be a (class or )?namespace name')
WITH_NVCC = (
    "nvcc takes host code and PyTorch's headers as they are, and is tried where it is installed: "
    "`pip install 'kernel-harness[nvcc]'`."
)


class NvrtcCompiler:
    name = "nvrtc"

    def version(self) -> str:
        return nvrtc.version()

    def translate(self, unit: TranslationUnit) -> Translation:
        if unit.as_launched:
            raise CompileError("")  # no fault of the file's, so there is nothing to show
        program = unit.program()
        device_view = functools.partial(
            DeviceView, program, unmarked_is_device=any(map(unit.DEFAULT_DEVICE.__contains__, unit.options))
        )
        # NVRTC reads a header from the disk, where UTF-16 looks empty to it.
        wide = any(b"\0" in read_source(path) for path in program.files if path != program.main.path)
        view = device_view() if wide or predefined.are_tested(program) else None
        candidates = list(unit.candidates)
        # Each round drops a candidate or a declaration, so the loop ends.
        while (compiled := _compile(unit, candidates, view)).cubin is None:
            errors = errors_in(compiled.log)
            in_source = [error for error in errors if error.file != NAME_MAP]
            if view is None and any(map(_may_be_host_code, in_source)):
                view = device_view()
            elif in_source or not errors:
                if view is None or not view.remove_causes(in_source):
                    raise _refusal(unit, compiled.log, view)
            elif failed := _at_fault(candidates, errors):
                candidates = [name for name in candidates if name not in failed]
            else:
                names = _at_fault(unit.kernels, errors) or unit.kernels
                error = name_error(unit, names, errors[0].message)
                # A template's argument may be a type that went with the host's headers, such as at::Half.
                raise CompileError(str(error)) if view and "<" in "".join(names) else error
        symbols = {name: compiled.symbols[name] for name in (*unit.kernels, *candidates)}
        signatures = {
            name: signature.parameters_from(compiled.symbols[signature.probe_expression(name)])
            for name in symbols
        }
        notes = predefined.notes(program, self.version()) + (advice.notes(program) if view else ())
        return Translation(
            compiled.cubin, compiled.log, symbols, signatures, {self.name: self.version()}, notes
        )


def _compile(unit: TranslationUnit, candidates: Sequence[str], view: DeviceView | None) -> nvrtc.Compiled:
    options = [f"--pre-include={signature.HEADER_NAME}", *unit.options]
    options += [f"--define-macro={name}={value}" for name, value in unit.defines]
    options += [f"--include-path={folder}" for folder in (unit.path.parent, *unit.includes)]
    texts: dict[str, bytes] = {}
    if view is None:
        text = source_text(unit.path).encode()
    else:
        text, texts = view.texts()
        options = [option for option in options if option not in unit.DEFAULT_DEVICE]
        options += [unit.DEFAULT_DEVICE[0], f"--pre-include={headers.PRELUDE_NAME}"]
    names = list(dict.fromkeys((*unit.kernels, *candidates)))
    expressions = [*names, *map(signature.probe_expression, names)]
    texts[signature.HEADER_NAME] = signature.HEADER
    return reuse.compile_text(text, str(unit.path), unit.architecture, options, expressions, texts)


def _may_be_host_code(error: Diagnostic) -> bool:
    undefined = re.fullmatch(r'identifier "(\w+)" is undefined', error.message)
    if undefined and headers.is_in_prelude(undefined[1]):
        return True
    in_toolkit = any(Path(error.file).is_relative_to(folder) for folder in include_folders())
    # A header's byte-order mark is an unrecognized token, and our copy of the header has none.
    return in_toolkit or error.message == "unrecognized token" or bool(HOST_CODE_ERROR.search(error.message))


def _at_fault(names: Sequence[str], errors: Sequence[Diagnostic]) -> list[str]:
    faulty = {error.expression for error in errors}
    return [name for name in names if name in faulty or signature.probe_expression(name) in faulty]


def _refusal(unit: TranslationUnit, log: str, view: DeviceView | None) -> InputError:
    errors = [error for error in errors_in(log) if error.file != NAME_MAP]
    remedies = advice.remedies(view, errors) if view else []
    # Ahead of the advice to do without PyTorch's types.
    if view and remedies and libraries.uses_torch(view.program) and nvcc.find() is None:
        return source_error(unit, f"NVRTC {nvrtc.version()}", log, [WITH_NVCC, *remedies])
    refusal = source_error(unit, f"NVRTC {nvrtc.version()}", log, remedies)
    # nvcc has the same ptxas and the same constants, and a search would ask it about hundreds of candidates.
    if view is None and all("static assertion failed" in error.message for error in errors):
        return InputError(str(refusal))
    if view and errors and nvcc.find() is None:
        return CompileError(f"{refusal}\n\n{WITH_NVCC}", refusal.errors)
    return refusal if errors else InputError(str(refusal))
