"""Gets a file through nvcc, host code and all, so that it has every kernel that the host code launches."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from harness.compile import signature
from harness.compile.compilers import libraries, nvcc
from harness.compile.compilers.diagnostics import errors_in
from harness.compile.compilers.interface import MissingCompilerError, Translation, TranslationUnit
from harness.compile.compilers.refusals import name_error, source_error
from harness.compile.host import advice
from harness.compile.ptxas import ENTRY
from harness.compile.sources import FOLDER_OPTION
from harness.compile.symbols import demangled, name_of, plain_name, split_declaration

# What PyTorch, CUTLASS and most builds of kernels turn on. Neither changes the code of a file that does without.
FLAGS = ("--expt-relaxed-constexpr", "--extended-lambda")
TORCH_STANDARD = "--std=c++20"  # recent releases need it, and earlier ones take it
# pip gives the newest nvcc beside the runtime that PyTorch pins, and libcu++ would refuse the pair.
MACROS = {"CCCL_DISABLE_CTK_COMPATIBILITY_CHECK": "1"}
HALF_ERROR = re.compile(r'"(const )?(__)?(half2?|nv_bfloat162?)\b')
# Empty kernels, whose symbols tell which function a name means and what its parameters are.
PROBES = f"""
namespace c10 {{ struct Half; struct BFloat16; struct Float8_e4m3fn; struct Float8_e5m2; }}
namespace {signature.NAMESPACE} {{
template <> struct element<c10::Half> : element<__half> {{}};
template <> struct element<c10::BFloat16> : element<__nv_bfloat16> {{}};
template <> struct element<c10::Float8_e4m3fn> : element<__nv_fp8_e4m3> {{}};
template <> struct element<c10::Float8_e5m2> : element<__nv_fp8_e5m2> {{}};
template <int, auto> __global__ void named() {{}}
template <int, class> __global__ void typed() {{}}
template <int I, auto K> void ask(void** out) {{
  out[0] = (void*)&named<I, K>;
  out[1] = (void*)&typed<I, typename of<decltype(K)>::type>;
}}
}}
"""


class NvccCompiler:
    name = "nvcc"

    def version(self) -> str:
        return _program().release

    def translate(self, unit: TranslationUnit) -> Translation:
        program, tree = _program(), unit.program()
        torch = libraries.uses_torch(tree)
        macros = MACROS | (libraries.TORCH_MACROS if torch else {})
        result = _compile(program, unit, macros | (libraries.NO_HALF_OPERATORS if torch else {}), torch)
        if torch and any(HALF_ERROR.search(error.message) for error in errors_in(result.log)):
            result = _compile(program, unit, macros, torch)
        if result.cubin is None:
            errors = errors_in(result.log)
            if errors and unit.kernels and all(error.file == nvcc.MAIN_FILE for error in errors):
                raise name_error(unit, unit.kernels, errors[0].message)
            raise source_error(unit, f"nvcc {program.release}", result.log, list(_remedies(result.log)))
        entries = ENTRY.findall(result.log)
        by_name = {plain_name(name_of(symbol)): symbol for symbol in entries}
        names = [plain_name(name_of(symbol)) for symbol in entries]
        symbols = {
            name: by_name[key] for name in unit.candidates if names.count(key := plain_name(name)) == 1
        }
        symbols |= {name: _meant(index, entries) for index, name in enumerate(unit.kernels)}
        signatures = {
            name: signature.parameters_from(_probe("typed", index, entries))
            for index, name in enumerate(unit.kernels)
        }
        versions = {self.name: program.release}
        return Translation(result.cubin, result.log, symbols, signatures, versions, advice.notes(tree))


def _program() -> nvcc.Nvcc:
    if found := nvcc.find():
        return found
    raise MissingCompilerError("nvcc was not found. Run `pip install 'kernel-harness[nvcc]'`.")


def _compile(
    program: nvcc.Nvcc, unit: TranslationUnit, macros: Mapping[str, str], torch: bool
) -> nvcc.NvccResult:
    """nvcc hands its arguments to a shell and splits them at commas, so macros and paths go another way."""
    defined = {**macros, **dict(unit.defines)}
    files = {
        nvcc.MAIN_FILE: "\n".join(_main_lines(unit)) + "\n",
        "harness_macros.h": "".join(f"#define {name} {value}\n" for name, value in defined.items()),
        **(libraries.TORCH_STAND_INS if torch else {}),
    }
    own = [unit.path.parent, *(folder.resolve() for folder in unit.folders)]
    folders: dict[str, Sequence[object]] = {
        "CPATH": own,
        "CPLUS_INCLUDE_PATH": [*libraries.library_folders(), libraries.STAND_IN_FOLDER],
    }
    environment = {
        variable: os.pathsep.join(filter(None, (os.environ.get(variable), *map(str, paths))))
        for variable, paths in folders.items()
    }
    options = [
        option
        for option in unit.options
        if not FOLDER_OPTION.fullmatch(option) and option not in unit.DEFAULT_DEVICE
    ]
    if torch and not any(option.lstrip("-").startswith("std") for option in options):
        options.append(TORCH_STANDARD)
    # Plain --gpu-architecture=sm_90a also makes PTX for sm_90, where its instructions do not exist.
    target = f"--generate-code=arch={unit.architecture.replace('sm', 'compute')},code={unit.architecture}"
    # The host compiler reads this one before the runtime's header, which nvcc puts ahead of its own --pre-include.
    flags = [target, "--compiler-options=-includeharness_macros.h", *FLAGS, *options]
    return nvcc.compile_files(program, files, flags, environment)


def _main_lines(unit: TranslationUnit) -> Iterator[str]:
    yield f'#include "{unit.path}"'
    if unit.kernels:
        yield signature.HEADER.decode() + PROBES
    for index, name in enumerate(unit.kernels):
        yield f"void harness_ask_{index}(void** out) {{ {signature.NAMESPACE}::ask<{index}, &{name}>(out); }}"


def _probe(kind: str, index: int, entries: list[str]) -> str:
    return next(symbol for symbol in entries if f"{signature.NAMESPACE}5{kind}ILi{index}E" in symbol)


def _meant(index: int, entries: list[str]) -> str:
    """The probe spells it as `named<0, &(void scale<float>(float*))>`. An extern "C" symbol is a bare name."""
    declaration = demangled(_probe("named", index, entries)).partition("&")[2].rpartition(">")[0].strip()
    declaration = (
        declaration[1:-1] if declaration.startswith("(") and declaration.endswith(")") else declaration
    )
    name = split_declaration(declaration)[0]
    exact = (symbol for symbol in entries if demangled(symbol) == declaration)
    return next(exact, None) or next((symbol for symbol in entries if name_of(symbol) == name), name)


def _remedies(log: str) -> Iterator[str]:
    if "host compiler" in log or "unsupported GNU version" in log:
        yield "nvcc needs a g++ that it supports. Install one, and name it with NVCC_CCBIN if it is not on PATH."
    if library := re.search(r'identifier "(?i:(cublas|cusparse|cusolver))\w*" is undefined', log):
        yield f"Its host code needs a library's headers: run `pip install nvidia-{library[1].lower()}`."
