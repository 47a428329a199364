"""One call of nvcc. It needs no GPU, but a host compiler."""

import functools
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.compile.compilers import nvrtc
from harness.compile.compilers.diagnostics import errors_in
from harness.errors import InputError
from harness.store.cache import recall, remember
from harness.system import process
from harness.system.toolkit import OLDEST, roots, wheel_roots

VARIABLE, OFF = "HARNESS_NVCC", "off"
MAIN_FILE, CUBIN_FILE = "harness_unit.cu", "harness_unit.cubin"
TIMEOUT_SECONDS = 1800  # a file of CUTLASS kernels takes minutes


@dataclass(frozen=True)
class Nvcc:
    path: Path
    release: str  # as "13.0"
    build: str  # all that it says of its version


@dataclass(frozen=True)
class NvccResult:
    cubin: bytes | None  # None where it failed
    log: str


def find() -> Nvcc | None:
    """The user's toolkit before the wheel, since only a toolkit has the headers of all of CUDA's libraries."""
    if (named := os.environ.get(VARIABLE)) == OFF:
        return None
    if named:
        if found := _asked(named):
            return found
        raise InputError(f"{VARIABLE}: {named} does not answer as nvcc does. Give its path, or `{OFF}`.")
    places = sorted(roots(), key=lambda root: root in wheel_roots())
    paths = [shutil.which("nvcc"), *(str(root / "bin" / "nvcc") for root in places)]
    installed = [found for path in paths if path and (found := _asked(path))]
    # NVRTC was chosen to suit the driver, which cannot load the code of a later major release.
    for major in range(int(nvrtc.version().partition(".")[0]), OLDEST - 1, -1):
        if suited := [each for each in installed if each.release.startswith(f"{major}.")]:
            return suited[0]
    return None


@functools.cache
def _asked(path: str) -> Nvcc | None:
    if not (program := shutil.which(path)):
        return None
    text = process.run(process.Command([program, "--version"], TIMEOUT_SECONDS)).stdout
    release = re.search(r"release (\d+\.\d+)", text)
    return Nvcc(Path(program).absolute(), release[1], text) if release else None


def compile_files(
    nvcc: Nvcc, files: Mapping[str, str], flags: Sequence[str], environment: Mapping[str, str]
) -> NvccResult:
    """`files` are written to the folder in which it runs, and MAIN_FILE is among them."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in files.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_bytes(os.fsencode(text))

        def run(*stage: str) -> process.Completed:
            arguments = [str(nvcc.path), *stage, *flags, MAIN_FILE]
            return process.run(process.Command(arguments, TIMEOUT_SECONDS, environment, folder))

        def key() -> tuple[object, ...]:
            """The preprocessor's output holds all that is read, and takes a twentieth of the time."""
            read = run("--preprocess")
            return nvcc.build, flags, hashlib.sha256(read.output.encode()).hexdigest()

        if kept := recall(NvccResult, before := key()):
            return kept
        done = run("--cubin", "--generate-line-info", "--ptxas-options=-v", f"--output-file={CUBIN_FILE}")
        made = done.status == 0 and (folder / CUBIN_FILE).is_file()
        if not made and not errors_in(done.output):
            late = f"It did not finish in {TIMEOUT_SECONDS} s." * done.timed_out
            return NvccResult(None, done.output + late or f"It ended with status {done.status}.")
        # Errors in the source are kept too: a file that needs a second try would pay for the first each time.
        result = NvccResult((folder / CUBIN_FILE).read_bytes() if made else None, done.output)
        # A header may have been saved while it compiled.
        if key() == before:
            remember(result, before)
        return result
