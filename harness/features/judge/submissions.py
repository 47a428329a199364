"""Finds the candidates among the paths that were given, and the problem of each."""

import ast
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.distribute.sources import files_in, travelling_files
from harness.errors import InputError
from harness.workload.finding import WORKLOAD_FILE, find_workload, name_of
from harness.workload.loading import load_workload

# As KernelBench names what it generates.
GENERATED = re.compile(r"level_(?P<level>\d+)_problem_(?P<number>\d+)_")
NAMING = (
    "Begin its name, or its folder's, with its problem's name, or name it as KernelBench does: "
    "level_1_problem_19_sample_0_kernel.py."
)


@dataclass(frozen=True)
class Submission:
    name: str
    reference: Path  # a KernelBench problem, or a workload
    candidate: Path | None = None  # None for a workload, whose variant of this name is the candidate

    @property
    def problem(self) -> str:
        return name_of(self.reference)

    def files(self, size: str | None) -> list[Path]:
        """All that decides its verdict. Of the files near a candidate, those that it names."""
        if self.candidate is None:
            return travelling_files(self.reference, [size])
        words = set(re.findall(r"[\w-]+", self.candidate.read_text(encoding="utf-8", errors="replace")))
        folder = self.candidate.parent
        named = (each for each in folder.iterdir() if each.stem in words)
        near = (file for each in named for file in (files_in(each) if each.is_dir() else [each]))
        return sorted({self.reference, self.candidate, *filter(Path.is_file, near)})

    def digest(self, size: str | None, settings: object) -> str:
        contents = [(file.name, hashlib.sha256(file.read_bytes()).digest()) for file in self.files(size)]
        own = self.candidate.name if self.candidate else self.name
        return hashlib.sha256(repr((own, sorted(contents), size, settings)).encode()).hexdigest()[:16]


def find_submissions(reference: str, candidates: Sequence[str], size: str | None) -> list[Submission]:
    path = Path(reference).expanduser()
    if path.is_dir() and not (path / WORKLOAD_FILE).is_file():
        problems = [file.resolve() for file in _python_in(path) if _is_problem(file)]
        if not problems:
            raise InputError(f"{path} has no {WORKLOAD_FILE}, and no file that defines Model and get_inputs.")
    elif path.suffix == ".py" and "workload" not in (names := _names_in(path) or set()):
        if "ModelNew" in names and "get_inputs" not in names:
            raise InputError(
                f"{path} is a candidate. Name its problem first: harness judge PROBLEM.py {path}"
            )
        problems = [path.resolve()]
    else:
        return _variants(find_workload(reference), candidates, size)
    if size:
        raise InputError("--size is for workloads. A KernelBench problem has one size.")
    if not candidates and not path.is_dir():
        raise InputError(f"Name the candidates too: harness judge {reference} CANDIDATE.py")
    files = {
        file.resolve(): file for given in candidates or [reference] for file in _candidates_in(Path(given))
    }
    if not files:
        raise InputError(f"No file in {', '.join(candidates or [reference])} defines ModelNew.")
    return [Submission(str(given), _problem_of(file, problems), file) for file, given in files.items()]


def _variants(file: Path, chosen: Sequence[str], size: str | None) -> list[Submission]:
    loaded = load_workload(file, size)
    names = [
        name for name in loaded.variant_names(chosen) if chosen or not loaded.workload.variants[name].library
    ]
    if not names:
        raise InputError(f"{loaded.problem.name} has only library variants. Name those to judge.")
    return [Submission(name, file) for name in names]


def _candidates_in(path: Path) -> list[Path]:
    if path.is_dir():
        # A file that does not parse is a candidate that failed, and counts.
        return [
            file for file in _python_in(path) if (names := _names_in(file)) is None or "ModelNew" in names
        ]
    if not path.is_file() or path.suffix != ".py":
        raise InputError(
            f"{path} is no Python file and no folder. A candidate is a file that defines ModelNew."
        )
    return [path]


def _problem_of(candidate: Path, problems: Sequence[Path]) -> Path:
    if len(problems) == 1:
        return problems[0]
    if generated := GENERATED.match(candidate.name):
        fits = [each for each in problems if each.name.startswith(f"{generated['number']}_")]
        fits = [
            each
            for each in fits
            if each.parent.name == f"level{generated['level']}" or not each.parent.name.startswith("level")
        ]
    else:
        names = f"{candidate.stem}.", f"{candidate.parent.name}."
        fits = [
            each
            for each in problems
            if any(re.match(rf"{re.escape(each.stem.rstrip('_'))}[\W_]", name) for name in names)
        ]
        fits = [each for each in fits if len(each.stem) == max(len(other.stem) for other in fits)]
    if len(fits) != 1:
        fits = [each for each in fits or problems if each.parent.name == candidate.parent.name]
    if len(fits) != 1:
        raise InputError(f"It is not clear which problem {candidate} solves. {NAMING}")
    return fits[0]


def _python_in(folder: Path) -> list[Path]:
    return sorted(file for file in files_in(folder) if file.suffix == ".py")


def _is_problem(file: Path) -> bool:
    names = _names_in(file) or set()
    return {"Model", "get_inputs"} <= names and "ModelNew" not in names


def _names_in(file: Path) -> set[str] | None:
    """Those that it defines, read without running it. None where it is no Python."""
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (SyntaxError, ValueError, RecursionError):
        return None
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    return {
        *(node.name for node in nodes if isinstance(node, ast.ClassDef | ast.FunctionDef)),
        *(node.asname or node.name for node in nodes if isinstance(node, ast.alias)),
        *(node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)),
    }
