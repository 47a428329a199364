"""A cubin's instructions and their source lines, from nvdisasm."""

import hashlib
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import MachineError
from harness.importers.line_info import plain_path
from harness.model.kernel import SourceLine
from harness.store.cache import recall, remember
from harness.system import process
from harness.system.toolkit import find_program

TIMEOUT_SECONDS = 120  # it takes seconds, so this only ends one that hangs
# Following inlined calls in some code of NVRTC 12.4, nvdisasm takes memory without end. Past this limit, each
# instruction gets only its innermost line.
MOST_KIB = 1 << 20
SECTION = re.compile(r"\s*\.section\s+\.text\.([^,\s]+)")
LOCATION = re.compile(r'"((?:[^"\\]|\\.)*)", line (\d+)')
INSTRUCTION = re.compile(r"\s*/\*([0-9a-f]{4,})\*/\s+((?:@!?\w+\s+)?([A-Z][\w.]*)[^;]*)")
LABEL, TARGET = re.compile(r"([^\s:]+):"), re.compile(r"`\(([^)]+)\)")
HINT = re.compile(r'\.reuse\b|\(\*".*?"\*\)')  # which ncu does not print


@dataclass(frozen=True)
class Listed:
    offset: int
    opcode: str  # with its modifiers
    lines: tuple[SourceLine, ...]  # from the innermost inlined function outwards, by full path
    sass: str  # as ncu prints it, with offsets for targets


def disassemble(cubin: bytes) -> dict[str, list[Listed]]:
    program = find_program("nvdisasm")
    if program is None:
        raise MachineError("nvdisasm was not found. Run `pip install nvidia-cuda-nvdisasm`.")
    key = hashlib.sha256(cubin).hexdigest(), program, program.stat().st_mtime_ns
    if not (listing := recall(str, key)):
        remember(listing := _listing(program, cubin), key)
    return parse_listing(listing)


def _listing(program: Path, cubin: bytes) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.cubin")
        path.write_bytes(cubin)
        arguments = [str(program), "--print-code", str(path)]
        limited = ["sh", "-c", f'ulimit -v {MOST_KIB}; exec "$@"', "sh", *arguments]
        completed = process.run(process.Command([*limited, "--print-line-info-inline"], TIMEOUT_SECONDS))
        if completed.status != 0:
            completed = process.run(process.Command([*arguments, "--print-line-info"], TIMEOUT_SECONDS))
    if completed.status != 0:
        raise MachineError(
            f"{program} failed: {completed.stderr.strip()} It must be as new as NVRTC: "
            "run `pip install --upgrade nvidia-cuda-nvdisasm`."
        )
    return completed.stdout


def parse_listing(text: str) -> dict[str, list[Listed]]:
    functions: dict[str, list[Listed]] = {}
    targets: dict[str, dict[str, int]] = {}
    rows: list[Listed] = []
    offsets: dict[str, int] = {}
    lines: tuple[SourceLine, ...] = ()
    pending: list[SourceLine] = []
    labels: list[str] = []
    for row in text.splitlines():
        if section := SECTION.match(row):
            rows, offsets = functions.setdefault(section[1], []), targets.setdefault(section[1], {})
            lines, labels = (), []
        elif row.lstrip().startswith("//## File"):
            pending += (SourceLine(plain_path(file), int(line)) for file, line in LOCATION.findall(row))
        elif instruction := INSTRUCTION.match(row):
            offset = int(instruction[1], 16)
            offsets |= dict.fromkeys(labels, offset)
            lines, pending, labels = tuple(dict.fromkeys(pending)) or lines, [], []
            rows.append(Listed(offset, instruction[3], lines, " ".join(HINT.sub("", instruction[2]).split())))
        elif label := LABEL.match(row):
            labels.append(label[1])
    return {name: [_resolved(row, targets[name]) for row in own] for name, own in functions.items()}


def _resolved(row: Listed, offsets: Mapping[str, int]) -> Listed:
    if "`" not in row.sass:
        return row
    # nvdisasm leaves out the comma before a return's target.
    sass = re.sub(r"(R\d+) `", r"\1, `", row.sass)
    return replace(
        row, sass=TARGET.sub(lambda found: hex(offsets[found[1]]) if found[1] in offsets else found[0], sass)
    )
