"""What a compiler answers: the cubin, log and signatures of this source. `translation.py` lists them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from harness.compile.compilers.diagnostics import Diagnostic
from harness.compile.host.program import SourceTree
from harness.compile.signature import Parameter
from harness.compile.sources import FOLDER_OPTION
from harness.errors import InputError, MachineError


@dataclass(frozen=True)
class TranslationUnit:
    path: Path
    root: Path  # source files are named relative to it
    architecture: str
    kernels: tuple[str, ...] = ()  # C++ names; none means every kernel that the file instantiates
    defines: tuple[tuple[str, str], ...] = ()
    options: tuple[str, ...] = ()
    includes: tuple[Path, ...] = ()
    candidates: tuple[str, ...] = ()  # more names, each of which is passed over unless it names one kernel
    as_launched: bool = False  # with every instance that host code launches, however it chooses them

    # NVRTC's way to let device code call unmarked functions.
    DEFAULT_DEVICE: ClassVar = ("--device-as-default-execution-space", "-default-device")

    @property
    def folders(self) -> tuple[Path, ...]:
        """The include paths that the user gave, in either way."""
        given = (FOLDER_OPTION.fullmatch(option) for option in self.options)
        return (*(Path(match[1]) for match in given if match), *self.includes)

    def program(self) -> SourceTree:
        return SourceTree(self.path, self.folders, self.defines)


@dataclass(frozen=True)
class Translation:
    cubin: bytes
    log: str  # with ptxas's verbose lines, which give each kernel's resources
    symbols: Mapping[str, str]  # by C++ name: of the unit's kernels, and of the candidates that exist
    signatures: Mapping[str, tuple[Parameter, ...]]  # of the kernels, and of any of the candidates
    versions: Mapping[str, str]  # of the compiler that made it, by its name
    notes: tuple[str, ...] = ()


class CompileError(InputError):
    """This compiler refuses the source, and the next one may take it."""

    def __init__(self, message: str, errors: Sequence[Diagnostic] = ()) -> None:
        super().__init__(message)
        self.errors = errors


class MissingCompilerError(MachineError):
    """It is not installed, so the others' answers stand."""


class Compiler(Protocol):
    name: str  # the key of its version in a run

    def version(self) -> str: ...

    def translate(self, unit: TranslationUnit) -> Translation:
        """Raises `CompileError` to hand over to the next compiler."""
