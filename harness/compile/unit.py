"""Compiles one translation unit and gathers all that the compiler can tell about its kernels."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from harness.compile import signature
from harness.compile.compilers.interface import Translation, TranslationUnit
from harness.compile.cubin import Cubin
from harness.compile.ptxas import remarks_by_symbol, resources_by_symbol
from harness.compile.sass import Listed, disassemble
from harness.compile.signature import Parameter
from harness.compile.sources import own_sources, source_name
from harness.compile.translation import translate
from harness.errors import InputError
from harness.model.kernel import Code, Resources, SourceLine

__all__ = ["Function", "Module", "TranslationUnit", "compile_unit", "module_of"]

# Parts of symbols: our probes, and what the headers of CUB and Thrust define.
NOT_THE_USERS = (signature.NAMESPACE, "EmptyKernel", "_ZN3cub", "_ZN6thrust")


@dataclass(frozen=True)
class Function:
    symbol: str
    resources: Resources
    code: Code
    parameters: tuple[Parameter, ...] | None  # known for the kernels that were asked for by name
    lines: Mapping[int, SourceLine]  # by offset: the innermost line in the user's own files
    sass: Mapping[int, str]  # by offset


@dataclass(frozen=True)
class Module:
    cubin: bytes
    functions: Mapping[str, Function]  # by the names asked for, else by symbol
    sources: Mapping[str, str]
    versions: Mapping[str, str]  # of the compiler that made it
    notes: tuple[str, ...] = ()  # such as what the host code that was set aside would have done


def compile_unit(unit: TranslationUnit, *, listed: bool = True) -> Module:
    """Unless `listed`, the code has no opcodes or lines: nvdisasm takes longer than NVRTC."""
    return module_of(unit, translate(unit), listed=listed)


def module_of(unit: TranslationUnit, compiled: Translation, *, listed: bool = True) -> Module:
    sources = own_sources(unit.path, unit.root, unit.includes)
    resources = resources_by_symbol(compiled.log)
    listings, cubin = disassemble(compiled.cubin) if listed else {}, Cubin(compiled.cubin)
    remarks = remarks_by_symbol(compiled.log)
    symbols = {name: compiled.symbols[name] for name in unit.kernels}
    symbols |= {
        name: symbol for name in unit.candidates if (symbol := compiled.symbols.get(name, "")) in resources
    }
    if not unit.kernels:
        unnamed = (symbol for symbol in resources if symbol not in symbols.values())
        symbols |= {symbol: symbol for symbol in unnamed if not any(part in symbol for part in NOT_THE_USERS)}

    def function(name: str, symbol: str) -> Function:
        if symbol not in resources:
            raise InputError(f"{name} in {unit.path} is not a __global__ function.")
        rows = listings[symbol] if listed else []
        lines = _own_lines(rows, {path: source_name(path, unit.root) for path in sources})
        local = Counter(
            lines[row.offset] for row in rows if row.opcode[:3] in ("LDL", "STL") and row.offset in lines
        )
        own = remarks.get(symbol, ())
        if None in remarks and not any(row.opcode.startswith("USETMAXREG") for row in rows):
            own += remarks[None] if symbol in (cubin.kernels_with("setmaxnreg") or resources) else ()
        code = Code(
            architecture=unit.architecture,
            file=source_name(unit.path, unit.root),
            digest=cubin.digest(symbol),
            opcodes=dict(Counter(row.opcode for row in rows if row.opcode != "NOP").most_common()),
            spill_lines=tuple(line for line, _ in local.most_common()),
            remarks=own or None,
        )
        parameters = compiled.signatures.get(name)
        bounded = replace(resources[symbol], max_threads_per_block=cubin.max_threads(symbol))
        return Function(symbol, bounded, code, parameters, lines, {row.offset: row.sass for row in rows})

    return Module(
        compiled.cubin,
        {name: function(name, symbol) for name, symbol in symbols.items()},
        {source_name(path, unit.root): text for path, text in sources.items()},
        compiled.versions,
        compiled.notes,
    )


def _own_lines(rows: list[Listed], names: Mapping[Path, str]) -> dict[int, SourceLine]:
    # A name that is not UTF-8 cannot be read back from its escapes, so it is escaped in the same way.
    escaped = {
        "".join(chr(byte) if byte < 128 else f"/{byte:o}" for byte in bytes(path)): name
        for path, name in names.items()
    }
    files = {
        file: names.get(Path(file).resolve()) or escaped.get(file.replace("\\", "/"))
        for file in {line.file for row in rows for line in row.lines}
    }
    lines = {}
    for row in rows:
        for line in reversed(row.lines):
            if name := files[line.file]:
                lines[row.offset] = SourceLine(name, line.line)
    return lines
